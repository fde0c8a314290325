#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/os/fd.h"
#include "base/os/thread.h"
#include "core/status.h"
#include "core/worker.h"

/* Two looks without a poll between them show that the application is away. */
#define CLOSE_LOOK (450 * RS_MICROSECOND)
#define AUTOMATIC_LOOK RS_MILLISECOND
/* A look takes the core from a polling application for some 20 microseconds. */
#define STEADY_LOOK (2500 * RS_MICROSECOND)
#define LOOSE_LOOK (10 * RS_MILLISECOND)
#define INSISTENCE RS_MILLISECOND

enum {
    CALM_LOOKS = 8,
    /* An application that is always inside, and never polls, is made to wait in the end. */
    MISSED_LOOKS_MOST = 64,
    EVENTS_AT_ONCE = 16,
};

/* `life` orders starting and stopping, and comes before `visits`, which comes before any worker's
 * lock. The thread holds `visits` except while it sleeps. */
static pthread_mutex_t life = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t visits = PTHREAD_MUTEX_INITIALIZER;
static struct rs_list workers = {&workers, &workers};
static size_t worker_count;
static pthread_t thread;
static bool running, stopping;
static int epoll = -1;
static int alarm_fd = -1;
static struct rs_status status = {.listener = -1};

/* The thread's own: its epoll set, and then the workers that it listens to. To nest those in the
 * set would make the kernel walk all their sockets each time, under a lock for the whole system. */
static struct {
    struct pollfd *fds;
    size_t count, room;
} watched;

static struct rs_worker *worker_entry(struct rs_list *member)
{
    return rs_container_of(member, struct rs_worker, progress.in_thread);
}

static void set_attention(struct rs_progress *progress, enum rs_attention attention)
{
    atomic_store_explicit(&progress->attention, attention, memory_order_relaxed);
}

static void plan(struct rs_progress *progress, enum rs_attention attention, rs_time next_look)
{
    set_attention(progress, attention);
    progress->planned = attention;
    progress->next_look = next_look;
}

void rs_progress_alert(struct rs_progress *progress, enum rs_attention attention)
{
    set_attention(progress, attention);
    rs_fd_signal(alarm_fd);
}

static bool make_room_to_watch(void)
{
    size_t room = worker_count + 1;
    struct pollfd *fds =
        room > watched.room ? reallocarray(watched.fds, room, sizeof *fds) : watched.fds;

    if (!fds)
        return false;
    watched.fds = fds;
    watched.room = rs_max(watched.room, room);
    return true;
}

/* While the application polls, its packets must not wake us, nor pay for trying. */
static bool listen_to(struct rs_worker *worker, bool wanted)
{
    worker->progress.listening = wanted && make_room_to_watch();
    return worker->progress.listening;
}

static bool take_lock(struct rs_worker *worker)
{
    bool insists = ++worker->progress.missed_looks % MISSED_LOOKS_MOST == 0;

    if (!rs_lock_borrow(&worker->lock, insists ? rs_now() + INSISTENCE : 0))
        return false;
    worker->progress.missed_looks = 0;
    return true;
}

static void stand_in(struct rs_worker *worker)
{
    struct rs_progress *progress = &worker->progress;

    atomic_store_explicit(&progress->settled, false, memory_order_relaxed);
    if (!take_lock(worker)) {
        listen_to(worker, false);
        plan(progress, RS_ATTENTION_CLOSE, rs_now() + CLOSE_LOOK);
        return;
    }

    bool quiet = rs_worker_serve(worker);
    if (listen_to(worker, quiet)) {
        progress->serving_until = rs_worker_deadline(worker);
        plan(progress, RS_ATTENTION_SERVING, progress->serving_until);
    } else {
        plan(progress, RS_ATTENTION_CLOSE,
             rs_now() + (quiet || rs_lock_contended(&worker->lock) ? CLOSE_LOOK : 0));
    }
    atomic_store_explicit(&progress->sweep_due, true, memory_order_relaxed);
    rs_lock_give_back(&worker->lock);
}

/* Unless the application has just raised it. The next look still comes as soon as before, for work
 * that raced with this. */
static void relax(struct rs_progress *progress, unsigned from, enum rs_attention to)
{
    atomic_compare_exchange_strong_explicit(&progress->attention, &from, to, memory_order_relaxed,
                                            memory_order_relaxed);
}

static rs_time look_period(const struct rs_progress *progress, enum rs_attention attention)
{
    if (attention == RS_ATTENTION_CLOSE)
        return CLOSE_LOOK;
    if (progress->automatic)
        return AUTOMATIC_LOOK;
    return attention == RS_ATTENTION_STEADY ? STEADY_LOOK : LOOSE_LOOK;
}

static void plan_next_look(struct rs_progress *progress, enum rs_attention attention, bool settled,
                           rs_time now)
{
    bool urgent = atomic_exchange_explicit(&progress->urgent, false, memory_order_relaxed);
    bool moving = atomic_exchange_explicit(&progress->moving, false, memory_order_relaxed);

    if (urgent || (moving && attention < RS_ATTENTION_STEADY)) {
        progress->calm_looks = 0;
        attention = RS_ATTENTION_CLOSE;
        set_attention(progress, attention);
    } else if (attention == RS_ATTENTION_STEADY && moving) {
        progress->calm_looks = 0;
    } else if (attention == RS_ATTENTION_CLOSE &&
               (settled || ++progress->calm_looks >= CALM_LOOKS)) {
        progress->calm_looks = 0;
        relax(progress, attention, RS_ATTENTION_STEADY);
    } else if (attention == RS_ATTENTION_STEADY && ++progress->calm_looks >= CALM_LOOKS) {
        relax(progress, attention, RS_ATTENTION_LOOSE);
    }
    progress->polls_seen = atomic_load_explicit(&progress->polls, memory_order_relaxed);
    progress->next_look = now + look_period(progress, attention);
    progress->planned = attention;
}

static void look_at(struct rs_worker *worker, bool readable)
{
    struct rs_progress *progress = &worker->progress;
    enum rs_attention attention = atomic_load_explicit(&progress->attention, memory_order_relaxed);
    bool polled =
        atomic_load_explicit(&progress->polls, memory_order_relaxed) != progress->polls_seen;
    bool alerted = attention > progress->planned;
    /* To step in for a short sample of computing, with nothing pending, costs more than it gains.
     */
    bool settled = progress->planned == RS_ATTENTION_CLOSE && !progress->automatic &&
                   atomic_load_explicit(&progress->settled, memory_order_relaxed);
    rs_time now = rs_now();

    if (!alerted && !readable && now < progress->next_look)
        return;
    if (attention != RS_ATTENTION_SERVING && (alerted || polled || settled)) {
        listen_to(worker, false);
        progress->missed_looks = 0;
        atomic_store_explicit(&progress->sweep_due, true, memory_order_relaxed);
        plan_next_look(progress, attention, settled, now);
    } else {
        stand_in(worker);
    }
}

static bool is_among(const struct epoll_event *events, int count, int fd)
{
    for (int i = 0; i < count; i++)
        if (events[i].data.fd == fd)
            return true;
    return false;
}

static bool was_readable(int fd)
{
    for (size_t i = 0; i < watched.count; i++)
        if (watched.fds[i].fd == fd)
            return watched.fds[i].revents != 0;
    return false;
}

static void forget_watched(void)
{
    free(watched.fds);
    watched.fds = NULL;
    watched.count = watched.room = 0;
}

static void choose_what_to_watch(void)
{
    watched.count = 0;
    if (!watched.fds)
        return;
    watched.fds[watched.count++] = (struct pollfd){epoll, POLLIN, 0};
    rs_list_each(member, &workers)
        if (worker_entry(member)->progress.listening)
            watched.fds[watched.count++] =
                (struct pollfd){rs_worker_fd(worker_entry(member)), POLLIN, 0};
}

/* Returns the events of the thread's own set. */
static int wait_until(rs_time deadline, struct epoll_event events[EVENTS_AT_ONCE])
{
    bool own = watched.count == 0
                   ? rs_block(epoll, -1, deadline)
                   : rs_block_on(watched.fds, watched.count, deadline) && was_readable(epoll);

    return own ? epoll_wait(epoll, events, EVENTS_AT_ONCE, 0) : 0;
}

static void *keep(RS_UNUSED void *unused)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = 0;

    prctl(PR_SET_NAME, "ripstop");
    pthread_mutex_lock(&visits);
    while (!stopping) {
        rs_time deadline = RS_NEVER;
        if (is_among(events, count, status.listener))
            rs_status_serve(&status, &workers);
        rs_list_each(member, &workers) {
            struct rs_worker *worker = worker_entry(member);
            look_at(worker, was_readable(rs_worker_fd(worker)));
            deadline = rs_min(deadline, worker->progress.next_look);
        }
        choose_what_to_watch();
        pthread_mutex_unlock(&visits);
        count = wait_until(deadline, events);
        if (is_among(events, count, alarm_fd))
            rs_fd_drain(alarm_fd);
        pthread_mutex_lock(&visits);
    }
    forget_watched();
    pthread_mutex_unlock(&visits);
    return NULL;
}

static void close_descriptors(void)
{
    rs_status_close(&status);
    rs_fd_close(&alarm_fd);
    rs_fd_close(&epoll);
}

static int open_descriptors(void)
{
    epoll = rs_fd_epoll();
    alarm_fd = epoll < 0 ? epoll : rs_fd_event();

    struct epoll_event event = {.events = EPOLLIN, .data.fd = alarm_fd};
    if (alarm_fd < 0)
        return alarm_fd;
    rs_status_open(&status, epoll);
    return epoll_ctl(epoll, EPOLL_CTL_ADD, alarm_fd, &event) == 0 ? 0 : -errno;
}

static int start(void)
{
    int result = alarm_fd < 0 ? open_descriptors() : 0;

    if (result)
        return result;
    rs_fd_grow_table(epoll);
    stopping = false;
    result = rs_thread_start(&thread, keep, NULL);
    running = result == 0;
    return result;
}

static void stop(void)
{
    if (!running)
        return;
    pthread_mutex_lock(&visits);
    stopping = true;
    pthread_mutex_unlock(&visits);
    rs_fd_signal(alarm_fd);
    pthread_join(thread, NULL);
    running = false;
}

/* The child has no progress thread, and its copies of the workers are not to be served. */
static void forget_in_child(void)
{
    life = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    visits = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    rs_list_init(&workers);
    worker_count = 0;
    /* Not freed: the parent's progress thread may have been moving it. */
    watched.fds = NULL;
    watched.count = watched.room = 0;
    running = false;
    epoll = -1;
    alarm_fd = -1;
    status = (struct rs_status){.listener = -1};
}

static void prepare_process(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
    rs_progress_watch_exit();
}

int rs_progress_add(struct rs_worker *worker)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare_process);
    pthread_mutex_lock(&life);
    int result = running ? 0 : start();
    if (result == 0) {
        pthread_mutex_lock(&visits);
        rs_list_append(&workers, &worker->progress.in_thread);
        worker_count++;
        pthread_mutex_unlock(&visits);
        rs_progress_alert(&worker->progress, RS_ATTENTION_LOOSE);
    } else if (rs_list_empty(&workers)) {
        close_descriptors();
    }
    pthread_mutex_unlock(&life);
    return result;
}

void rs_progress_remove(struct rs_worker *worker)
{
    pthread_mutex_lock(&life);
    pthread_mutex_lock(&visits);
    /* So that the thread lets go of the worker's descriptor. */
    if (worker->progress.listening)
        rs_fd_signal(alarm_fd);
    rs_list_remove(&worker->progress.in_thread);
    worker_count--;
    pthread_mutex_unlock(&visits);
    if (rs_list_empty(&workers)) {
        stop();
        close_descriptors();
    }
    pthread_mutex_unlock(&life);
}

void rs_progress_stop(void (*last_visit)(struct rs_worker *worker))
{
    pthread_mutex_lock(&life);
    stop();
    rs_list_each(member, &workers)
        last_visit(worker_entry(member));
    pthread_mutex_unlock(&life);
}
