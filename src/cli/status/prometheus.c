/* The counters in Prometheus's text format, which wants all samples of a metric together. */
#include <stdio.h>
#include <string.h>

#include "cli/status/status.h"

struct metric {
    const char *name, *type, *help;
    const char *key;
    long long (*read)(const json_t *object, const char *key);
};

static long long has_answered(const json_t *process, RS_UNUSED const char *key)
{
    return !json_object_get(process, "error");
}

static long long has_activity(const json_t *process, const char *activity)
{
    return strcmp(rs_status_text(process, "activity"), activity) == 0;
}

static long long queue_length(const json_t *process, const char *queue)
{
    const json_t *endpoint;
    uint64_t sum = 0;

    rs_json_each(endpoint, json_object_get(process, "endpoints"))
        sum += (uint64_t)rs_report_number(json_object_get(endpoint, queue), "count");
    return (long long)sum;
}

static const struct metric of_process[] = {
    {"up", "gauge", "Whether the process has answered in full.", NULL, has_answered},
    {"waiting", "gauge", "Whether it is blocked, with nothing moving.", "waiting", has_activity},
    {"waiting_receives", "gauge", "Receives that no message has matched.", "receives",
     queue_length},
    {"unexpected_messages", "gauge", "Messages that no receive has taken.", "unexpected",
     queue_length},
};

static const struct metric of_peer[] = {
    {"sent_bytes_total", "counter", "Bytes sent to the peer, with headers.", "sent_bytes",
     rs_report_number},
    {"received_bytes_total", "counter", "Bytes received from the peer, with headers.",
     "received_bytes", rs_report_number},
    {"reconnects_total", "counter", "Moves of small messages to a new link.", "reconnects",
     rs_report_number},
    {"retransmissions", "gauge", "TCP segments sent again on the links that are open now.",
     "retransmissions", rs_report_number},
    {"unfinished_sends", "gauge", "Sends that wait for the peer.", "unfinished_sends",
     rs_report_number},
    {"unfinished_rma", "gauge", "Reads, writes and atomics that wait for the peer.",
     "unfinished_rma", rs_report_number},
};

/* All strings are printable ASCII by now, so no newline is left to escape. */
static void print_text_label(const char *name, const char *value)
{
    printf(",%s=\"", name);
    for (; *value; value++)
        printf("%s%c", *value == '"' || *value == '\\' ? "\\" : "", *value);
    putchar('"');
}

static void print_number_label(const json_t *object, const char *key)
{
    if (json_is_integer(json_object_get(object, key)))
        printf(",%s=\"%lld\"", key, rs_report_number(object, key));
}

static void start_sample(const struct metric *metric, const json_t *process)
{
    printf("ripstop_%s{pid=\"%lld\"", metric->name, rs_report_number(process, "pid"));
    print_text_label("host", rs_status_text(process, "host"));
    print_text_label("program", rs_status_text(process, "program"));
    print_number_label(process, "rank");
}

static void print_heading(const struct metric *metric)
{
    printf("# HELP ripstop_%s %s\n# TYPE ripstop_%s %s\n", metric->name, metric->help, metric->name,
           metric->type);
}

static void print_peers(const struct metric *metric, const json_t *process, json_t *peers)
{
    for (void *at = json_object_iter(peers); at; at = json_object_iter_next(peers, at)) {
        start_sample(metric, process);
        print_text_label("peer", json_object_iter_key(at));
        print_number_label(json_object_iter_value(at), "peer_rank");
        printf("} %lld\n", metric->read(json_object_iter_value(at), metric->key));
    }
}

void rs_status_show_metrics(const json_t *processes)
{
    json_t *peers = json_array();
    const json_t *process;

    for (size_t i = 0; i < rs_countof(of_process); i++) {
        print_heading(&of_process[i]);
        rs_json_each(process, processes) {
            start_sample(&of_process[i], process);
            printf("} %lld\n", of_process[i].read(process, of_process[i].key));
        }
    }
    rs_json_each(process, processes)
        json_array_append_new(peers, rs_status_sum_peers(process));
    for (size_t i = 0; i < rs_countof(of_peer); i++) {
        print_heading(&of_peer[i]);
        rs_json_each(process, processes)
            print_peers(&of_peer[i], process, json_array_get(peers, process_index));
    }
    json_decref(peers);
}
