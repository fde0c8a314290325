/* Each slot is a sequence lock. A mutex would hang a program that exits from a signal handler. */
#include "base/events.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/os/clock.h"

#define BEING_WRITTEN UINT64_MAX

static struct event_slot {
    _Atomic uint64_t stamp; /* its event's number plus one, 0 for none, or BEING_WRITTEN */
    _Atomic uint64_t unix_time;
    _Atomic char text[RS_EVENT_TEXT_SIZE];
} ring[RS_EVENTS_KEPT];

static _Atomic uint64_t count;

static void forget_in_child(void)
{
    for (size_t i = 0; i < rs_min(count, RS_EVENTS_KEPT); i++)
        ring[i].stamp = 0;
    count = 0;
}

__attribute__((constructor)) static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

void rs_event(const char *format, ...)
{
    char text[RS_EVENT_TEXT_SIZE] = "";
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    uint64_t number = atomic_fetch_add(&count, 1);
    struct event_slot *slot = &ring[number % RS_EVENTS_KEPT];

    /* Another writer is here only if it has stalled for a whole turn of the ring. */
    if (atomic_exchange(&slot->stamp, BEING_WRITTEN) == BEING_WRITTEN)
        return;
    slot->unix_time = rs_unix_time();
    for (size_t i = 0; i < sizeof text; i++)
        atomic_store_explicit(&slot->text[i], text[i], memory_order_release);
    slot->stamp = number + 1;
}

uint64_t rs_events_count(void)
{
    return count;
}

bool rs_events_read(uint64_t number, struct rs_recorded_event *event)
{
    struct event_slot *slot = &ring[number % RS_EVENTS_KEPT];

    if (slot->stamp != number + 1)
        return false;
    event->unix_time = slot->unix_time;
    for (size_t i = 0; i < sizeof event->text; i++)
        event->text[i] = slot->text[i];
    return slot->stamp == number + 1;
}
