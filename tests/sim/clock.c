/* Virtual time: a binary heap of timers. Slots count from 1. */
#include "sim.h"

enum { TIMERS_MOST = 1 << 16, FIRINGS_MOST = 2000000 };

rs_time sim_now;

static struct sim_timer *heap[TIMERS_MOST];
static size_t count, firings;

void sim_clock_reset(void)
{
    count = firings = 0;
    sim_now = 1000 * RS_SECOND;
}

static void put(struct sim_timer *timer, size_t slot)
{
    heap[slot] = timer;
    timer->slot = slot;
}

static void sift(struct sim_timer *timer, size_t slot)
{
    for (; slot > 1 && heap[slot / 2]->due > timer->due; slot /= 2)
        put(heap[slot / 2], slot);
    for (size_t child; (child = 2 * slot) <= count; slot = child) {
        if (child < count && heap[child + 1]->due < heap[child]->due)
            child++;
        if (heap[child]->due >= timer->due)
            break;
        put(heap[child], slot);
    }
    put(timer, slot);
}

void sim_timer_set(struct sim_timer *timer, rs_time due)
{
    if (due == RS_NEVER || (timer->slot && timer->due <= due))
        return;
    sim_check(count + 1 < TIMERS_MOST, "too many timers");
    timer->due = rs_max(due, sim_now);
    sift(timer, timer->slot ? timer->slot : ++count);
}

void sim_timer_cancel(struct sim_timer *timer)
{
    if (!timer->slot)
        return;

    struct sim_timer *last = heap[count--];
    if (last != timer)
        sift(last, timer->slot);
    timer->slot = 0;
}

void sim_pass(rs_time span)
{
    rs_time end = sim_now + span;

    while (count > 0 && heap[1]->due <= end) {
        struct sim_timer *timer = heap[1];

        sim_check(++firings < FIRINGS_MOST, "something spins");
        sim_now = timer->due;
        sim_timer_cancel(timer);
        timer->fire(timer);
    }
    sim_now = end;
}
