/* Where operations report their end: completion queues and counters. */
#ifndef RS_ENGINE_QUEUE_H
#define RS_ENGINE_QUEUE_H

#include <rdma/fi_eq.h>

#include "base/util.h"

/* Tells the owner of a queue or counter that it has changed. It runs deep inside the engine, so it
 * may signal a sleeper or leave a note, and must not call the engine. */
struct rs_notifier {
    void (*changed)(struct rs_notifier *notifier);
};

struct rs_completion {
    struct fi_cq_tagged_entry entry;
    fi_addr_t source;
    /* 0, or an FI_E* code, and only then are the next two set. A negative one belongs to no
     * operation: the read that comes to it returns it. */
    int error;
    size_t overflow;
    char *text; /* may be NULL; whoever removes the entry frees it */
};

/* It grows when an operation is posted, so that an entry never lacks room. All zeros is empty. */
struct rs_queue {
    struct rs_completion *entries;
    size_t capacity; /* a power of two */
    size_t first, end;
    size_t spare; /* room that is neither filled nor reserved */
    struct rs_notifier *notifier;
};

struct rs_counter {
    uint64_t successes, errors;
    struct rs_notifier *notifier;
};

/* Frees the entries. Nothing is reserved any more. */
void rs_queue_destroy(struct rs_queue *queue);
bool rs_queue_grow(struct rs_queue *queue);

static inline bool rs_queue_reserve(struct rs_queue *queue)
{
    if (rs_unlikely(queue->spare == 0) && !rs_queue_grow(queue))
        return false;
    queue->spare--;
    return true;
}

static inline void rs_queue_unreserve(struct rs_queue *queue)
{
    queue->spare++;
}

/* As rs_queue_add, for a queue that has no notifier. */
static inline struct rs_completion *rs_queue_add_unheard(struct rs_queue *queue)
{
    return &queue->entries[queue->end++ & (queue->capacity - 1)];
}

/* Uses up a reservation. The caller fills the entry in before it gives up the lock. */
static inline struct rs_completion *rs_queue_add(struct rs_queue *queue)
{
    if (rs_unlikely(queue->notifier))
        queue->notifier->changed(queue->notifier);
    return rs_queue_add_unheard(queue);
}

/* The oldest entry, or NULL. */
static inline struct rs_completion *rs_queue_first(const struct rs_queue *queue)
{
    return queue->first == queue->end ? NULL
                                      : &queue->entries[queue->first & (queue->capacity - 1)];
}

static inline void rs_queue_remove_first(struct rs_queue *queue)
{
    queue->first++;
    queue->spare++;
}

/* The counter may be NULL. */
static inline void rs_counter_count(struct rs_counter *counter, int error)
{
    if (rs_likely(!counter))
        return;
    if (error)
        counter->errors++;
    else
        counter->successes++;
    if (counter->notifier)
        counter->notifier->changed(counter->notifier);
}

#endif
