/* Polling, for Open MPI's loop and for our own. Only a caller that is known to be blocked may nap:
 * one that tests may have other work. */
#include <unistd.h>

#include "base/guard.h"
#include "front/ompi/pml/request.h"

/* Nonblocking collectives and one-sided calls move only in Open MPI's loop, which costs a third
 * more than a poll of our own. */
enum { POLLS_PER_LOOP = 16, CALLS_PER_LOOP = 64 };

/* A program that tests between the smallest pieces of work would spend its time in empty polls, so
 * most of its tests then make none. See hpcc's RandomAccess. */
enum { TESTS_PER_POLL = 4, TESTS_PER_CLOCK = 32 };
#define TIGHT_TEST_TIME (RS_MICROSECOND / 5)

static _Thread_local struct rs_patience *blocked;
/* Spares a program that tests in a tight loop the look at its thread's own variables. */
static atomic_int blocked_threads;

struct rs_patience *rs_pml_block(struct rs_patience *patience)
{
    struct rs_patience *before = blocked;
    int change = (patience != NULL) - (before != NULL);

    blocked = patience;
    if (rs_rank.threaded)
        atomic_fetch_add_explicit(&blocked_threads, change, memory_order_relaxed);
    else
        atomic_store_explicit(&blocked_threads,
                              atomic_load_explicit(&blocked_threads, memory_order_relaxed) + change,
                              memory_order_relaxed);
    return before;
}

static RS_NOINLINE void take_with_care(const struct rs_completion *completion)
{
    struct rs_callback *callback = completion->entry.op_context;

    /* The user has been told which. Some rank would wait for ever. */
    if (!callback) {
        rs_worker_leave(rs_rank.worker);
        rs_ompi.abort(EXIT_FAILURE, "Ripstop has lost messages whose sends had completed");
        _exit(EXIT_FAILURE);
    }
    callback->done(callback, completion);
    if (completion->error)
        free(completion->text);
}

RS_INLINE void take(const struct rs_completion *completion)
{
    struct rs_pml_request *request =
        rs_container_of(completion->entry.op_context, struct rs_pml_request, callback);

    if (rs_unlikely(completion->error || rs_rank.threaded || request->base.callback ||
                    request->marks & RS_FREED ||
                    atomic_load_explicit(&request->base.complete, memory_order_relaxed))) {
        take_with_care(completion);
        return;
    }
    rs_pml_request_note_message(request, &completion->entry);
    request->in_flight = false;
    atomic_store_explicit(&request->base.complete, RS_OMPI_COMPLETED, memory_order_relaxed);
}

/* Returns whether anything has happened. The lock is held before and after. */
RS_INLINE bool poll_and_take(struct rs_worker *worker)
{
    bool moved = rs_worker_poll(worker);

    rs_rank.has_sent = false;
    for (const struct rs_completion *first; (first = rs_queue_first(&rs_rank.queue));) {
        take(first);
        rs_queue_remove_first(&rs_rank.queue);
        moved = true;
    }
    if (rs_likely(rs_list_empty(&rs_rank.finished)))
        return moved;
    rs_pml_deliver();
    return true;
}

/* The guard knows of blocking calls that never come to a wait of ours. */
static RS_NOINLINE struct rs_patience *patience_of_this_thread(void)
{
    static _Thread_local struct rs_patience patience;
    static _Thread_local unsigned last_call;
    unsigned call = !blocked && &ripstop_guard ? ripstop_guard.blocking_call() : 0;

    if (!call)
        return blocked;
    if (call != last_call)
        patience = (struct rs_patience){0};
    last_call = call;
    return &patience;
}

RS_INLINE bool is_any_thread_blocked(void)
{
    return atomic_load_explicit(&blocked_threads, memory_order_relaxed) ||
           (&ripstop_guard &&
            atomic_load_explicit(&ripstop_guard.blocked_threads, memory_order_relaxed));
}

static void note_empty_test(struct rs_testing *testing)
{
    unsigned before = testing->empty++;

    if (before == 0) {
        testing->tight = false;
    } else if (before % TESTS_PER_CLOCK == 0) {
        rs_time now = rs_now();

        testing->tight =
            before > TESTS_PER_CLOCK && now - testing->timed_at < TESTS_PER_CLOCK * TIGHT_TEST_TIME;
        testing->timed_at = now;
    }
}

static RS_NOINLINE int poll_for_open_mpi(void)
{
    struct rs_worker *worker = rs_rank.worker;

    rs_worker_enter(worker);
    if (rs_rank.has_sent)
        rs_rank.testing.empty = 0;
    if (poll_and_take(worker)) {
        rs_rank.testing.empty = 0;
        rs_worker_leave(worker);
        return 1;
    }

    struct rs_patience *patience = is_any_thread_blocked() ? patience_of_this_thread() : NULL;
    if (patience) {
        rs_rank.testing.empty = 0;
        rs_worker_leave_blocked(worker, &rs_rank.bell, patience);
        return 0;
    }
    note_empty_test(&rs_rank.testing);
    rs_worker_leave_yielding(worker);
    return 0;
}

int rs_pml_progress(void)
{
    struct rs_testing *testing = &rs_rank.testing;

    if (rs_rank.threaded || testing->empty % TESTS_PER_POLL == 0 || !testing->tight ||
        rs_rank.has_sent)
        return poll_for_open_mpi();
    testing->empty++;
    return 0;
}

void rs_pml_flush(void)
{
    struct rs_worker *worker = rs_rank.worker;

    rs_worker_enter(worker);
    rs_rank.has_sent = false;
    /* Among threads, the one that polls for all may be napping. */
    if (rs_worker_holds_output(worker) || rs_queue_first(&rs_rank.queue) ||
        !rs_list_empty(&rs_rank.finished))
        poll_and_take(worker);
    rs_worker_leave(worker);
}

RS_HOT void rs_pml_keep_up(void)
{
    static _Atomic unsigned calls;
    unsigned count = atomic_load_explicit(&calls, memory_order_relaxed) + 1;

    atomic_store_explicit(&calls, count, memory_order_relaxed);
    if (!rs_rank.threaded)
        rs_rank.testing.empty = 0;
    if (rs_unlikely(count % CALLS_PER_LOOP == 0))
        rs_ompi.progress();
    else if (rs_unlikely(rs_rank.threaded || rs_rank.has_sent))
        rs_pml_flush();
}

static RS_NOINLINE void loop_once(struct rs_patience *patience)
{
    struct rs_patience *before = rs_pml_block(patience);

    rs_ompi.progress();
    rs_pml_block(before);
}

void rs_pml_wait_step(struct rs_patience *patience)
{
    struct rs_worker *worker = rs_rank.worker;

    if (rs_unlikely(rs_rank.threaded || patience->waited ||
                    ++rs_rank.polls % POLLS_PER_LOOP == 0)) {
        loop_once(patience);
        return;
    }
    rs_worker_enter(worker);
    if (poll_and_take(worker))
        rs_worker_leave(worker);
    else
        rs_worker_leave_blocked(worker, &rs_rank.bell, patience);
}
