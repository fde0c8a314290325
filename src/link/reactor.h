/* What drivers share: one epoll set for quiet descriptors, and a short list of busy links that are
 * polled directly. A worker runs it. */
#ifndef RS_LINK_REACTOR_H
#define RS_LINK_REACTOR_H

#include <sys/epoll.h>

#include "base/list.h"

enum { RS_SCRATCH_SIZE = 128 * 1024, RS_HOT_MOST = 256 };

struct rs_reactor {
    unsigned hot_count, hot_sockets;
    unsigned blocked_sockets, blocked_rings; /* kept by drivers: those that wait for room */
    bool swamped;                            /* more sockets are busy than are polled directly */
    bool fence_wanted;                       /* see rs_poller_ops.cool */
    int epoll;
    struct rs_list paused;  /* of rs_watch */
    struct rs_list closed;  /* of rs_watch */
    struct rs_list dormant; /* of rs_poller: cold, and still holding memory */
    struct rs_list timers;  /* of rs_timer */
    rs_time next_tick;      /* 0 for as soon as may be */
    rs_time next_shrink;
    void *scratch; /* RS_SCRATCH_SIZE bytes that a driver may use within one callback */
    struct rs_poller *hot[RS_HOT_MOST];
};

/* A descriptor in the set. */
struct rs_watch {
    int fd;
    uint32_t events; /* what it is registered for; 0 if it is not */
    void (*ready)(struct rs_watch *watch, uint32_t events);
    void (*release)(void *memory);
    void *memory;
    bool rested;
    struct rs_list in_reactor;
};

struct rs_poller;

struct rs_poller_ops {
    /* Delivers what is there, and returns whether there was anything. */
    bool (*poll)(struct rs_poller *poller);
    /* From now on its watch must report new work; NULL if it always does. Work that raced with this
     * is found by one more poll. If that needs a memory fence in the peer, set `fence_wanted`. */
    void (*cool)(struct rs_poller *poller);
    /* Optional: it has been cold for long, and should give back memory. */
    void (*shrink)(struct rs_poller *poller);
    bool is_socket; /* a poll costs a system call */
};

struct rs_poller {
    const struct rs_poller_ops *ops;
    struct rs_list in_dormant;
    unsigned slot;
    bool hot, stirred;
    rs_time last_stirred;
};

/* A call at a tick. A tick looks at every pending one, so they should be few. */
struct rs_timer {
    /* It may raise events, and returns whether it found work. */
    bool (*fire)(struct rs_timer *timer, rs_time now);
    rs_time when;
    struct rs_list in_reactor;
};

/* The drivers' side. */

void rs_watch_init(struct rs_watch *watch, int fd,
                   void (*ready)(struct rs_watch *watch, uint32_t events));
/* Level-triggered; 0 takes it out of the set. Returns 0 or a negative errno. */
int rs_reactor_watch(struct rs_reactor *reactor, struct rs_watch *watch, uint32_t events);
/* Ignores a listener until the next tick, when it cannot accept for now. */
void rs_reactor_pause(struct rs_reactor *reactor, struct rs_watch *watch);
/* Closes the descriptor now, and frees `memory`, which holds the watch, when no event can name it.
 */
void rs_reactor_close(struct rs_reactor *reactor, struct rs_watch *watch,
                      void (*release)(void *memory), void *memory);

void rs_poller_init(struct rs_poller *poller, const struct rs_poller_ops *ops);
/* Asks for direct polling, which may be denied. Returns whether it is hot. */
bool rs_reactor_heat(struct rs_reactor *reactor, struct rs_poller *poller);
/* It has used memory that `shrink` can give back. */
void rs_reactor_note_memory(struct rs_reactor *reactor, struct rs_poller *poller);
void rs_reactor_forget(struct rs_reactor *reactor, struct rs_poller *poller);

void rs_timer_init(struct rs_timer *timer, bool (*fire)(struct rs_timer *timer, rs_time now));
/* It fires once, at this time or at an earlier one that is pending. 0 is as soon as may be. */
void rs_reactor_call_by(struct rs_reactor *reactor, struct rs_timer *timer, rs_time when);

static inline bool rs_timer_pending(const struct rs_timer *timer)
{
    return !rs_list_empty(&timer->in_reactor);
}

static inline void rs_timer_stop(struct rs_timer *timer)
{
    rs_list_remove(&timer->in_reactor);
}

/* The worker's side. Those that return bool say whether they found work. */

int rs_reactor_open(struct rs_reactor *reactor);
void rs_reactor_destroy(struct rs_reactor *reactor);
bool rs_reactor_poll_hot(struct rs_reactor *reactor);
/* The same but for the sockets that rs_reactor_poll_quiet finds as well. */
bool rs_reactor_poll_unwatched(struct rs_reactor *reactor);
bool rs_reactor_poll_quiet(struct rs_reactor *reactor);
/* Makes the epoll descriptor report all new work, unless it finds work first. */
bool rs_reactor_cool_all(struct rs_reactor *reactor);
/* Frees what was closed. Not from within a callback. */
void rs_reactor_reap(struct rs_reactor *reactor);
/* Housekeeping, when `next_tick` has come. */
bool rs_reactor_tick(struct rs_reactor *reactor, rs_time now);

#endif
