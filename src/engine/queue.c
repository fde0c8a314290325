#include "engine/queue.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

void rs_queue_destroy(struct rs_queue *queue)
{
    for (struct rs_completion *first; (first = rs_queue_first(queue));) {
        if (first->error)
            free(first->text);
        rs_queue_remove_first(queue);
    }
    free(queue->entries);
    *queue = (struct rs_queue){0};
}

bool rs_queue_grow(struct rs_queue *queue)
{
    size_t capacity = queue->capacity ? 2 * queue->capacity : FIRST_CAPACITY;
    struct rs_completion *entries = malloc(capacity * sizeof *entries);

    if (!entries)
        return false;
    for (size_t i = queue->first; i != queue->end; i++)
        entries[i & (capacity - 1)] = queue->entries[i & (queue->capacity - 1)];
    free(queue->entries);
    queue->entries = entries;
    queue->spare += capacity - queue->capacity;
    queue->capacity = capacity;
    return true;
}
