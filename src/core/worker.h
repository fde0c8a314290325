/* Progress: the poll loop that joins channels to drivers, and the progress thread that stands in
 * for an application that is away. A domain has one worker, whose lock covers all of the domain's
 * objects.
 */
#ifndef RS_CORE_WORKER_H
#define RS_CORE_WORKER_H

#include <poll.h>

#include "base/net/ifaces.h"
#include "base/net/ip_port.h"
#include "base/os/clock.h"
#include "channel/channel.h"
#include "core/gather.h"
#include "core/liaison.h"
#include "core/lock.h"
#include "core/thread.h"
#include "engine/rma/region.h"
#include "link/reactor.h"

struct rs_worker {
    struct rs_lock lock;
    struct rs_scheduler scheduler;
    struct rs_reactor reactor;
    struct rs_gather gather;
    struct rs_progress progress;
    struct rs_settings settings;
    struct rs_regions regions; /* the memory that its engines let peers reach */
    struct rs_list listeners;  /* those that its endpoints have in common */

    /* Optional, and set under the lock: runs after the links have been served, on any thread. It
     * may post operations. */
    void (*after_poll)(struct rs_worker *worker);

    struct rs_bell *nappers; /* rung when anything moves; set while a thread naps */

    struct rs_liaison liaison;
    unsigned fork_generation;
    unsigned until_sweep; /* polls before the next look at the clock and the quiet sockets */
    unsigned eager_sweeps, blocked_sends;
    unsigned moves;       /* counts the polls that have moved something */
    unsigned idle_polls;  /* empty polls since the processor was last offered to others */
    atomic_uint crowding; /* how sure we are that others want the processor */
    rs_time next_yield, read_at;
    bool yields_elsewhere;  /* Open MPI's PML sets it: each poll of the btl's has one of its own */
    bool key_fixed;         /* a listener has opened, under the key in the settings */
    bool app_asleep;        /* it has been counted as a sleeper until its next poll */
    uint64_t naps;          /* in place of an empty poll, under --idle sleep */
    uint64_t blocked_looks; /* at the clock, by callers that are known to be blocked */
};

struct rs_worker_options {
    bool serialized; /* the application never calls from two threads at once */
    bool automatic;  /* FI_PROGRESS_AUTO */
    /* Its one thread polls and sleeps on it until the process ends, so it gets no progress thread,
     * and `ripstop status` does not see it. It is never closed. */
    bool alone;
};

/* Called without the lock. Opening returns 0 or a negative errno. */
int rs_worker_open(struct rs_worker *worker, const struct rs_settings *settings,
                   struct rs_worker_options options);
/* Its listeners and engines are gone by now. */
void rs_worker_close(struct rs_worker *worker);
/* True in a forked child, where the worker has no descriptors or rings and must not be touched. */
bool rs_worker_inherited(const struct rs_worker *worker);
/* Sends what open workers still owe, within a bounded time, and ends the progress thread. Call it
 * before the library unloads. */
void rs_progress_shut_down(void);
/* Makes exit do that too. */
void rs_progress_watch_exit(void);

static inline bool rs_scheduler_has_output(const struct rs_scheduler *scheduler)
{
    return rs_scheduler_unsettled(scheduler) || !rs_list_empty(&scheduler->held);
}

void rs_worker_dispatch(struct rs_worker *worker);

/* Every call by the application into a domain goes between these two. */
RS_INLINE void rs_worker_enter(struct rs_worker *worker)
{
    rs_lock_enter(&worker->lock);
}

RS_INLINE void rs_worker_leave(struct rs_worker *worker)
{
    if (rs_scheduler_has_output(&worker->scheduler))
        rs_worker_dispatch(worker);
    rs_lock_leave(&worker->lock);
}

/* Whether sends wait for the next poll, to be gathered. */
RS_INLINE bool rs_worker_holds_output(const struct rs_worker *worker)
{
    return worker->gather.last_send || rs_scheduler_has_output(&worker->scheduler);
}

/* From now on the application may call from several threads at once. It is in no call now. */
void rs_worker_take_threads(struct rs_worker *worker);

/* For output that the caller holds back until the next poll: if the application does not make one
 * within a millisecond, the progress thread will. */
void rs_worker_urge(struct rs_worker *worker);

/* In place of those two for control calls, which libfabric lets any thread make at any time. */
void rs_worker_enter_control(struct rs_worker *worker);
void rs_worker_leave_control(struct rs_worker *worker);

/* Enters as a control call does, unless someone is inside. */
bool rs_worker_try_enter_control(struct rs_worker *worker);
/* Sends at once what has been posted, and reports what that completes. For `after_poll`. */
void rs_worker_settle(struct rs_worker *worker);
/* Not 0 once completed sends of an MPI job are lost: the FI_E* code that must end that job. */
int rs_worker_job_error(const struct rs_worker *worker);

/* Gives it this key, unless a listener has opened under another, and says whether it has it now. */
bool rs_worker_use_key(struct rs_worker *worker, const struct rs_key *key);

/* Moves what can be moved without waiting, and returns whether anything did. */
bool rs_worker_poll(struct rs_worker *worker);

/* The same for a caller that comes seldom: it looks at the quiet sockets and the clock too. */
void rs_worker_poll_all(struct rs_worker *worker);

/* Use in place of rs_worker_leave when a poll moved nothing and the caller leaves empty-handed: it
 * also offers the processor to others, as the settings say. */
void rs_worker_leave_idle(struct rs_worker *worker);

/* Leaves after a call that polled. `idle`: nothing moved, and the caller got nothing. */
RS_INLINE void rs_worker_leave_polled(struct rs_worker *worker, bool idle)
{
    if (idle)
        rs_worker_leave_idle(worker);
    else
        rs_worker_leave(worker);
}

/* The same for a caller that holds no lock of its own, so that it may yield among threads too. */
void rs_worker_leave_yielding(struct rs_worker *worker);

/* Whether other threads have lately wanted the processor. It needs no lock. */
bool rs_worker_is_crowded(struct rs_worker *worker);

/* For a caller that polls without leaving idle: it shows that the application is waiting. */
void rs_worker_count_empty_poll(struct rs_worker *worker);

/* Gives up the lock and blocks until a poll may be worth while, `wake_fd` (unless -1) is readable,
 * a signal arrives or the deadline passes; then takes the lock again. Another thread may serve the
 * worker meanwhile, so whatever the caller waits for must signal `wake_fd`, or the deadline be
 * near.
 */
void rs_worker_sleep(struct rs_worker *worker, int wake_fd, rs_time deadline);

/* For an application that blocks by itself, on a set that holds rs_worker_fd. False if there is
 * work to poll first. Otherwise new work will make that descriptor readable, and the application
 * counts as waiting until its next poll. */
bool rs_worker_prepare_sleep(struct rs_worker *worker);
int rs_worker_fd(const struct rs_worker *worker);

/* Makes the worker's descriptor report all new work. False if it found some first. */
bool rs_worker_quiesce(struct rs_worker *worker);
/* The progress thread's visit, with the lock borrowed. True if the worker is left ready for sleep.
 */
bool rs_worker_serve(struct rs_worker *worker);
/* When its timers are next due. */
rs_time rs_worker_deadline(const struct rs_worker *worker);

/* Returns whether a descriptor became readable before the deadline or a signal. -1 is none. */
bool rs_block(int fd, int other_fd, rs_time deadline);
bool rs_block_on(struct pollfd *fds, size_t count, rs_time deadline);
/* At most 256 bytes. A worker does not open unless this works. */
bool rs_random(void *bytes, size_t size);

/* A listener is the listeners of one port, and the drivers behind them. */
struct rs_listener {
    struct rs_dialer dialer;
    struct rs_driver_host host;
    struct rs_worker *worker;
    struct rs_driver *drivers[RS_LINK_KINDS];
    struct rs_tls_filter *filter; /* NULL without a job key */
    struct rs_ifaces ifaces;
    struct rs_ip ip; /* to which it is bound; all zero unless it was opened at an address */
    bool bound;
    struct rs_card card; /* where it listens, with no secret */
};

/* These need the lock. Opening takes a port as the settings allow, and returns 0 or a negative
 * errno, having told the user why. */
int rs_listener_open(struct rs_listener *listener, struct rs_worker *worker);
/* The same at one address, or at any of a family. Its port may be 0. */
int rs_listener_open_at(struct rs_listener *listener, struct rs_worker *worker,
                        const struct rs_ip_port *ip_port);
/* The same at the address of a listener that has no channel and may be of another worker, whose
 * lock is held too. It takes the sockets that can move and binds the others anew. In any case `old`
 * can only be closed afterwards. */
int rs_listener_succeed(struct rs_listener *listener, struct rs_worker *worker,
                        struct rs_listener *old);
/* The one that Open MPI's btl has opened, or NULL. Our PML shares it and its worker, so that a rank
 * has one port, and one poll serves one-sided calls too. It needs no lock. */
struct rs_listener *rs_listener_of_open_mpi(void);
/* The socket address that peers can dial. */
struct rs_ip_port rs_listener_name(const struct rs_listener *listener);
/* Makes a node that has no channel reachable here, in place of where it was. */
void rs_listener_take_node(struct rs_listener *listener, struct rs_node *node);
/* The engines that use it are destroyed by now. */
void rs_listener_close(struct rs_listener *listener);
/* A card with a fresh secret, for an endpoint that is reached through this listener. */
void rs_listener_new_card(const struct rs_listener *listener, struct rs_card *card);

/* Listeners on the heap, which have no links but those of strangers. Errors are FI_E* codes. */

/* Replaces one, or NULL, by one that listens at this address. After an error it is as it was. */
int rs_listener_move(struct rs_listener **listener, struct rs_worker *worker,
                     const struct rs_ip_port *ip_port);
/* Makes its successor, as rs_listener_succeed does. */
int rs_listener_hand_over(struct rs_listener *listener, struct rs_worker *worker,
                          struct rs_listener **heir);
void rs_listener_drop(struct rs_listener **listener);
/* The worker's own at this address. It opens on first use, and closes with the worker. */
int rs_worker_listener(struct rs_worker *worker, const struct rs_ip *ip,
                       struct rs_listener **listener);
void rs_worker_close_listeners(struct rs_worker *worker);

#endif
