/* Opening, polling and closing a loop. */
#include <errno.h>

#include "base/fd.h"
#include "base/rank.h"
#include "progress/progress.h"

/* Polls between looks at the clock and the quiet sockets, by what a poll costs anyway. */
enum { SWEEP_WITH_RINGS = 2048, SWEEP_WITH_SOCKETS = 32, EAGER_SWEEPS = 4 };

enum { SENDS_PER_LOOK = 16 };

enum { POLLS_BEFORE_SKIPPING = 32, POLLS_PER_READ = 4 };
#define SKIPPING_TIME RS_MICROSECOND

/* About the time of two sends by the peer. */
#define OFFER_PATIENCE (10 * RS_MICROSECOND)

/* How long the keeper keeps the lock at a stretch. */
#define SERVING_SLICE (2 * RS_MILLISECOND)

static rs_time host_now(RS_UNUSED struct rs_site *site)
{
    return rs_now();
}

static void host_random(RS_UNUSED struct rs_site *site, void *bytes, size_t size)
{
    rs_random(bytes, size);
}

static void host_say(RS_UNUSED struct rs_site *site, const char *line)
{
    rs_say("%s", line);
}

static const struct rs_site_host site_host = {host_now, host_random, host_say};

static void destroy(struct rs_loop *loop)
{
    rs_site_destroy(&loop->site);
    rs_reactor_destroy(&loop->reactor);
    rs_lock_destroy(&loop->lock);
}

int rs_loop_open(struct rs_loop *loop, const struct rs_settings *settings,
                 struct rs_loop_options options)
{
    char label[RS_LABEL_SIZE];

    if (!rs_random(label, 1)) {
        rs_say("the system gives no random numbers, which endpoints need for their secrets");
        return -ENOSYS;
    }
    *loop = (struct rs_loop){
        .kept.automatic = options.automatic,
        .settings = *settings,
        .fork_generation = rs_fork_generation(),
        .until_sweep = 1,
    };
    loop->settings.links = rs_link_kinds_chosen(settings);

    int result = rs_reactor_open(&loop->reactor);
    if (result)
        return result;
    rs_process_label(label);
    rs_label_add_rank(label, rs_launcher_rank());
    rs_lock_init(&loop->lock, options.serialized);
    rs_site_init(&loop->site, &site_host, &loop->settings, label);
    loop->site.gathering = true;
    result = rs_keeper_add(loop);
    if (result)
        destroy(loop);
    return result;
}

void rs_loop_close(struct rs_loop *loop)
{
    rs_keeper_remove(loop);
    destroy(loop);
}

bool rs_loop_inherited(const struct rs_loop *loop)
{
    return loop->fork_generation != rs_fork_generation();
}

int rs_loop_fd(const struct rs_loop *loop)
{
    return loop->reactor.epoll;
}

rs_time rs_loop_deadline(const struct rs_loop *loop)
{
    return rs_min(loop->site.deadline, loop->reactor.next_tick);
}

RS_INLINE enum rs_attention attention_of(struct rs_loop *loop)
{
    return atomic_load_explicit(&loop->kept.attention, memory_order_relaxed);
}

/* There is work that must go on if the application now leaves for long. */
RS_INLINE void urge_keeper(struct rs_loop *loop)
{
    atomic_store_explicit(&loop->kept.settled, false, memory_order_relaxed);
    atomic_store_explicit(&loop->kept.urgent, true, memory_order_relaxed);
    if (rs_unlikely(attention_of(loop) != RS_ATTENTION_CLOSE))
        rs_keeper_alert(&loop->kept, RS_ATTENTION_CLOSE);
}

/* The same for transfers, which lose less by a late start than held sends do. */
RS_INLINE void remind_keeper(struct rs_loop *loop)
{
    atomic_store_explicit(&loop->kept.settled, false, memory_order_relaxed);
    if (rs_unlikely(attention_of(loop) < RS_ATTENTION_STEADY))
        urge_keeper(loop);
    else
        atomic_store_explicit(&loop->kept.moving, true, memory_order_relaxed);
}

/* Time spent writing is ours, and must not be taken for the application's computing. */
static void dispatch_in_burst(struct rs_loop *loop)
{
    struct rs_site *site = &loop->site;

    if (!rs_site_unsettled(site) && rs_gather_untimed(&loop->gather))
        return;
    if (rs_gather_sent(&loop->gather, rs_now(), !rs_list_empty(&site->held)))
        rs_site_release(site);
    site->gathering = rs_gather_allowed(&loop->gather);
    if (rs_site_unsettled(site)) {
        rs_site_settle(site);
        rs_gather_wrote(&loop->gather, rs_now(), !rs_list_empty(&site->held));
    }
}

void rs_loop_urge(struct rs_loop *loop)
{
    urge_keeper(loop);
}

RS_INLINE void send_output(struct rs_loop *loop)
{
    struct rs_site *site = &loop->site;

    /* A long run of sends would otherwise leave a ring that was once full empty until its end. */
    if (loop->reactor.blocked_rings > 0 && ++loop->blocked_sends % SENDS_PER_LOOK == 0)
        rs_reactor_poll_hot(&loop->reactor);
    if (!rs_list_empty(&site->held) || loop->gather.held_since || !site->gathering)
        dispatch_in_burst(loop);
    else
        rs_site_settle(site);
}

RS_INLINE bool has_urgent_work(const struct rs_site *site)
{
    return !rs_list_empty(&site->held) || site->transfers > 0;
}

void rs_loop_dispatch(struct rs_loop *loop)
{
    send_output(loop);
    if (!rs_list_empty(&loop->site.held) || attention_of(loop) == RS_ATTENTION_SERVING)
        urge_keeper(loop);
    else if (loop->site.transfers > 0)
        remind_keeper(loop);
}

/* Whether the keeper sleeps, and neither the loop's descriptor nor its deadline will wake it in
 * time. */
static bool keeper_would_oversleep(struct rs_loop *loop)
{
    return attention_of(loop) == RS_ATTENTION_SERVING &&
           (loop->reactor.hot_count > 0 || loop->after_poll ||
            rs_loop_deadline(loop) < loop->kept.serving_until);
}

void rs_loop_enter_control(struct rs_loop *loop)
{
    rs_lock_seize(&loop->lock);
}

void rs_loop_leave_control(struct rs_loop *loop)
{
    send_output(loop);
    if (has_urgent_work(&loop->site) || keeper_would_oversleep(loop))
        urge_keeper(loop);
    rs_reactor_reap(&loop->reactor);
    rs_lock_give_back(&loop->lock);
}

static RS_NOINLINE void end_burst(struct rs_loop *loop)
{
    if (loop->gather.last_send)
        rs_gather_polled(&loop->gather, rs_now());
    loop->site.gathering = rs_gather_allowed(&loop->gather);
    rs_site_release(&loop->site);
    rs_site_settle(&loop->site);
}

static RS_NOINLINE void await_offer(struct rs_loop *loop)
{
    rs_time end = rs_now() + OFFER_PATIENCE;

    while (loop->site.awaits_offer && rs_now() < end)
        rs_reactor_poll_hot(&loop->reactor);
    loop->site.awaits_offer = false;
}

static RS_NOINLINE bool sweep(struct rs_loop *loop)
{
    struct rs_reactor *reactor = &loop->reactor;
    bool moved = rs_reactor_poll_quiet(reactor);
    rs_time now = rs_now();

    if (now >= reactor->next_tick)
        moved |= rs_reactor_tick(reactor, now);
    if (now >= loop->site.deadline)
        rs_site_tick(&loop->site);
    if (loop->site.awaits_offer)
        await_offer(loop);
    rs_site_settle(&loop->site);
    rs_reactor_reap(reactor);
    /* One event, such as a step of a handshake, is often followed by more. */
    loop->eager_sweeps = moved ? EAGER_SWEEPS : loop->eager_sweeps - (loop->eager_sweeps > 0);
    if (reactor->swamped || reactor->blocked_sockets > 0 || loop->eager_sweeps > 0)
        loop->until_sweep = 1;
    else if (reactor->hot_sockets > 0 || reactor->hot_count == 0)
        loop->until_sweep = SWEEP_WITH_SOCKETS;
    else
        loop->until_sweep = SWEEP_WITH_RINGS;
    return moved;
}

static RS_NOINLINE void run_hook(struct rs_loop *loop)
{
    loop->after_poll(loop);
    /* What the hook starts leaves at once, and no later poll is to wait on its account. */
    loop->site.awaits_offer = false;
    rs_site_release(&loop->site);
    rs_site_settle(&loop->site);
}

/* A program that polls between small pieces of work would spend its time in empty reads. One that
 * only waits loses no more than these few cheap polls take. */
static RS_NOINLINE bool may_skip_links(struct rs_loop *loop)
{
    rs_time now = rs_now();

    if (loop->idle_polls % POLLS_PER_READ != 0 && now - loop->read_at < SKIPPING_TIME)
        return true;
    loop->read_at = now;
    return false;
}

RS_INLINE bool move_everything(struct rs_loop *loop)
{
    struct rs_site *site = &loop->site;

    site->round++;
    site->polling = true;
    if (rs_unlikely(loop->gather.last_send || rs_site_has_output(site)))
        end_burst(loop);

    bool skips = loop->reactor.hot_sockets > 0 && loop->idle_polls >= POLLS_BEFORE_SKIPPING &&
                 may_skip_links(loop);
    bool moved = !skips && rs_reactor_poll_hot(&loop->reactor);
    if (rs_unlikely(--loop->until_sweep == 0))
        moved |= sweep(loop);
    if (rs_site_has_output(site)) {
        if (rs_unlikely(site->awaits_offer))
            await_offer(loop);
        rs_site_release(site);
        rs_site_settle(site);
        moved = true;
    }
    if (rs_unlikely(loop->after_poll))
        run_hook(loop);
    /* Answers made in this round are no part of the application's next burst. */
    site->round++;
    site->polling = false;
    return moved;
}

static RS_COLD void come_back(struct rs_loop *loop)
{
    loop->site.sleepers -= loop->app_asleep;
    loop->app_asleep = false;
    loop->until_sweep = 1;
    atomic_store_explicit(&loop->kept.sweep_due, false, memory_order_relaxed);
    if (attention_of(loop) == RS_ATTENTION_SERVING)
        rs_keeper_alert(&loop->kept, RS_ATTENTION_LOOSE);
}

bool rs_loop_poll(struct rs_loop *loop)
{
    unsigned polls = atomic_load_explicit(&loop->kept.polls, memory_order_relaxed);

    atomic_store_explicit(&loop->kept.polls, polls + 1, memory_order_relaxed);
    if (rs_unlikely(atomic_load_explicit(&loop->kept.sweep_due, memory_order_relaxed)))
        come_back(loop);

    bool moved = move_everything(loop);
    atomic_store_explicit(&loop->kept.settled, loop->site.transfers == 0, memory_order_relaxed);
    if (!moved)
        return false;
    loop->idle_polls = 0;
    if (rs_unlikely(loop->site.transfers > 0))
        remind_keeper(loop);
    return true;
}

void rs_loop_poll_all(struct rs_loop *loop)
{
    loop->until_sweep = 1;
    rs_loop_poll(loop);
}

bool rs_loop_quiesce(struct rs_loop *loop)
{
    loop->until_sweep = 1;
    end_burst(loop);
    return !rs_reactor_cool_all(&loop->reactor);
}

bool rs_loop_serve(struct rs_loop *loop)
{
    rs_time end = rs_now() + SERVING_SLICE;

    do {
        loop->until_sweep = 1;
        if (!move_everything(loop) && rs_loop_quiesce(loop))
            return true;
    } while (!rs_lock_contended(&loop->lock) && rs_now() < end);
    rs_site_release(&loop->site);
    rs_site_settle(&loop->site);
    return false;
}
