/* Progress: the poll loop that joins channels to drivers, and the keeper that stands in for an
 * application that is away. A domain has one loop, whose lock covers all of the domain's objects.
 */
#ifndef RS_PROGRESS_PROGRESS_H
#define RS_PROGRESS_PROGRESS_H

#include <poll.h>

#include "base/ifaces.h"
#include "base/place.h"
#include "channel/channel.h"
#include "link/reactor.h"
#include "progress/gather.h"
#include "progress/keeper.h"
#include "progress/lock.h"

struct rs_loop {
    struct rs_lock lock;
    struct rs_site site;
    struct rs_reactor reactor;
    struct rs_gather gather;
    struct rs_kept kept;
    struct rs_settings settings;

    /* Optional, and set under the lock: runs after the links have been served, on any thread. It
     * may post operations. */
    void (*after_poll)(struct rs_loop *loop);

    unsigned fork_generation;
    unsigned until_sweep; /* polls before the next look at the clock and the quiet sockets */
    unsigned eager_sweeps, blocked_sends;
    unsigned idle_polls;  /* empty polls since the processor was last offered to others */
    atomic_uint crowding; /* how sure we are that others want the processor */
    rs_time next_yield, read_at;
    bool key_fixed;  /* a station has opened, under the key in the settings */
    bool app_asleep; /* it has been counted as a sleeper until its next poll */
};

struct rs_loop_options {
    bool serialized; /* the application never calls from two threads at once */
    bool automatic;  /* FI_PROGRESS_AUTO */
};

/* Called without the lock. Opening returns 0 or a negative errno. */
int rs_loop_open(struct rs_loop *loop, const struct rs_settings *settings,
                 struct rs_loop_options options);
/* Its stations and engines are gone by now. */
void rs_loop_close(struct rs_loop *loop);
/* True in a forked child, where the loop has no descriptors or rings and must not be touched. */
bool rs_loop_inherited(const struct rs_loop *loop);
/* Sends what open loops still owe, within a bounded time, and ends the keeper. Call it before the
 * library unloads. */
void rs_progress_shut_down(void);
/* Makes exit do that too. */
void rs_progress_watch_exit(void);

static inline bool rs_site_has_output(const struct rs_site *site)
{
    return rs_site_unsettled(site) || !rs_list_empty(&site->held);
}

void rs_loop_dispatch(struct rs_loop *loop);

/* Every call by the application into a domain goes between these two. */
RS_INLINE void rs_loop_enter(struct rs_loop *loop)
{
    rs_lock_enter(&loop->lock);
}

RS_INLINE void rs_loop_leave(struct rs_loop *loop)
{
    if (rs_site_has_output(&loop->site))
        rs_loop_dispatch(loop);
    rs_lock_leave(&loop->lock);
}

/* For output that the caller holds back until the next poll: if the application does not make one
 * within a millisecond, the keeper will. */
void rs_loop_urge(struct rs_loop *loop);

/* In place of those two for control calls, which libfabric lets any thread make at any time. */
void rs_loop_enter_control(struct rs_loop *loop);
void rs_loop_leave_control(struct rs_loop *loop);

/* Moves what can be moved without waiting, and returns whether anything did. */
bool rs_loop_poll(struct rs_loop *loop);

/* The same for a caller that comes seldom: it looks at the quiet sockets and the clock too. */
void rs_loop_poll_all(struct rs_loop *loop);

/* Use in place of rs_loop_leave when a poll moved nothing and the caller leaves empty-handed: it
 * also offers the processor to others, as the settings say. */
void rs_loop_leave_idle(struct rs_loop *loop);

/* Gives up the lock and blocks until a poll may be worth while, `wake_fd` (unless -1) is readable,
 * a signal arrives or the deadline passes; then takes the lock again. Another thread may serve the
 * loop meanwhile, so whatever the caller waits for must signal `wake_fd`, or the deadline be near.
 */
void rs_loop_sleep(struct rs_loop *loop, int wake_fd, rs_time deadline);

/* For an application that blocks by itself, on a set that holds rs_loop_fd. False if there is work
 * to poll first. Otherwise new work will make that descriptor readable, and the application counts
 * as waiting until its next poll. */
bool rs_loop_prepare_sleep(struct rs_loop *loop);
int rs_loop_fd(const struct rs_loop *loop);

/* Makes the loop's descriptor report all new work. False if it found some first. */
bool rs_loop_quiesce(struct rs_loop *loop);
/* The keeper's visit, with the lock borrowed. True if the loop is left ready for sleep. */
bool rs_loop_serve(struct rs_loop *loop);
/* When its timers are next due. */
rs_time rs_loop_deadline(const struct rs_loop *loop);

rs_time rs_now(void);
/* Returns whether a descriptor became readable before the deadline or a signal. -1 is none. */
bool rs_block(int fd, int other_fd, rs_time deadline);
bool rs_block_on(struct pollfd *fds, size_t count, rs_time deadline);
/* At most 256 bytes. A loop does not open unless this works. */
bool rs_random(void *bytes, size_t size);

/* A station is the listeners of one port, and the drivers behind them. */
struct rs_station {
    struct rs_dialer dialer;
    struct rs_driver_host host;
    struct rs_loop *loop;
    struct rs_driver *drivers[RS_LINK_KINDS];
    struct rs_tls_filter *filter; /* NULL without a job key */
    struct rs_ifaces ifaces;
    struct rs_ip ip; /* to which it is bound; all zero unless it was opened at a place */
    bool placed;
    struct rs_card card; /* where it listens, with no secret */
};

/* These need the lock. Opening takes a port as the settings allow, and returns 0 or a negative
 * errno, having told the user why. */
int rs_station_open(struct rs_station *station, struct rs_loop *loop);
/* The same at one address, or at any of a family. Its port may be 0. */
int rs_station_open_at(struct rs_station *station, struct rs_loop *loop,
                       const struct rs_place *place);
/* The same at the address of a station that has no channel and may be of another loop, whose lock
 * is held too. It takes the sockets that can move and binds the others anew. In any case `old` can
 * only be closed afterwards. */
int rs_station_succeed(struct rs_station *station, struct rs_loop *loop, struct rs_station *old);
/* The socket address that peers can dial. */
struct rs_place rs_station_name(const struct rs_station *station);
/* Makes a node that has no channel reachable here, in place of where it was. */
void rs_station_take_node(struct rs_station *station, struct rs_node *node);
/* The engines that use it are destroyed by now. */
void rs_station_close(struct rs_station *station);
/* A card with a fresh secret, for an endpoint that is reached through this station. */
void rs_station_new_card(const struct rs_station *station, struct rs_card *card);

#endif
