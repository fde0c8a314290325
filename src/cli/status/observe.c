/* What a process is doing, from two of its answers. So a message's way needs to keep no time. */
#include <string.h>

#include "base/os/clock.h"
#include "cli/status/status.h"

#define PAUSE (400 * RS_MILLISECOND)
/* With more, some thread may be computing beside the one that polls. */
#define WAITING_PROCESSORS_MOST 1.2

enum {
    /* A poll that yields a crowded processor takes a fifth of this. */
    POLL_US_MOST = 50,
    /* To fall asleep and wake takes as long as a few of those. */
    NAP_US_MOST = 150,
    /* A loop of tests and sleeps makes a poll or two for each sleep. */
    POLLS_PER_SLEEP_LEAST = 8,
    /* A rank that naps in the PML takes about a hundredth of a processor. */
    NAPPING_US_MOST = PAUSE / RS_MICROSECOND / 10,
};

/* It changes with whatever could end a wait. */
static uint64_t traffic_of(const json_t *process)
{
    const json_t *endpoint, *peer;
    uint64_t sum = 0;

    rs_json_each(endpoint, json_object_get(process, "endpoints")) {
        sum += (uint64_t)rs_report_number(endpoint, "mpi_collective_calls");
        rs_json_each(peer, json_object_get(endpoint, "peers"))
            sum += (uint64_t)rs_report_number(peer, "sent_bytes") +
                   (uint64_t)rs_report_number(peer, "received_bytes");
    }
    return sum;
}

static uint64_t missed_probes_of(const json_t *process)
{
    const json_t *endpoint;
    uint64_t sum = 0;

    rs_json_each(endpoint, json_object_get(process, "endpoints"))
        sum += (uint64_t)rs_report_number(endpoint, "missed_probes");
    return sum;
}

/* In 32 bits, where the count of polls wraps. */
static double growth(const json_t *before, const json_t *after, const char *key)
{
    return (uint32_t)rs_report_number(json_object_get(after, "effort"), key) -
           (uint32_t)rs_report_number(json_object_get(before, "effort"), key);
}

/* The PML knows when a thread is blocked, though another may compute. The provider sees only polls,
 * which are a wait if there is neither work nor sleep between them. */
static bool has_only_waited(const json_t *before, const json_t *after)
{
    double polls = growth(before, after, "polls"), naps = growth(before, after, "naps");
    double time = growth(before, after, "processor_us");
    bool spins = time < polls * POLL_US_MOST + naps * NAP_US_MOST;

    if (time > growth(before, after, "clock_us") * WAITING_PROCESSORS_MOST)
        return false;
    if (rs_status_has_pml(after))
        return growth(before, after, "blocked_looks") > 0 && (spins || time < NAPPING_US_MOST);
    return spins && polls > (growth(before, after, "sleeps") - naps) * POLLS_PER_SLEEP_LEAST;
}

static bool is_finalizing(const json_t *process)
{
    const json_t *endpoint;

    rs_json_each(endpoint, json_object_get(process, "endpoints"))
        if (rs_report_holds(endpoint, "finalized"))
            return true;
    return false;
}

static const char *activity_between(const json_t *before, const json_t *after)
{
    if (traffic_of(before) != traffic_of(after) || rs_report_number(after, "transfers") > 0)
        return "communicating";
    if (is_finalizing(before))
        return "finalizing";
    return has_only_waited(before, after) ? "waiting" : "busy";
}

static bool is_comparable(const json_t *process)
{
    return json_object_get(process, "effort") && !json_object_get(process, "error");
}

static const json_t *find_same(const json_t *processes, const json_t *wanted)
{
    const json_t *process;

    rs_json_each(process, processes)
        if (rs_report_number(process, "pid") == rs_report_number(wanted, "pid") &&
            !strcmp(rs_status_text(process, "process"), rs_status_text(wanted, "process")))
            return process;
    return NULL;
}

static bool has_comparable(const json_t *processes)
{
    const json_t *process;

    rs_json_each(process, processes)
        if (is_comparable(process))
            return true;
    return false;
}

json_t *rs_status_observe(pid_t only, rs_time timeout)
{
    const struct timespec pause = rs_timespec(PAUSE);
    json_t *first = rs_status_ask(only, timeout), *process;

    if (!has_comparable(first))
        return first;
    nanosleep(&pause, NULL);

    json_t *second = rs_status_ask(only, timeout);
    rs_json_each(process, second) {
        const json_t *before = find_same(first, process);

        if (is_comparable(before) && is_comparable(process)) {
            json_object_set_new(process, "activity",
                                json_string(activity_between(before, process)));
            if (missed_probes_of(before) != missed_probes_of(process))
                json_object_set_new(process, "probing", json_true());
        }
        json_object_del(process, "effort");
        rs_status_decode_tags(process);
    }
    json_decref(first);
    return second;
}
