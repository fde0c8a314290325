/* Ways into a process's answer. */
#include "cli/status/status.h"

const char *rs_status_text(const json_t *object, const char *key)
{
    const char *text = rs_report_string(object, key);

    return text ? text : "";
}

long long rs_status_user(const json_t *process)
{
    return json_object_get(process, "user") ? rs_report_number(process, "user") : -1;
}

json_t *rs_status_oldest(const json_t *endpoint, const char *queue)
{
    return json_object_get(json_object_get(endpoint, queue), "oldest");
}

bool rs_status_has_pml(const json_t *process)
{
    const json_t *endpoint;

    rs_json_each(endpoint, json_object_get(process, "endpoints"))
        if (rs_report_holds(endpoint, "pml"))
            return true;
    return false;
}

/* Unsigned, so that absurd figures wrap. */
static void add_field(json_t *sums, const json_t *object, const char *key)
{
    uint64_t sum = (uint64_t)rs_report_number(sums, key) + (uint64_t)rs_report_number(object, key);

    json_object_set_new(sums, key, json_integer((json_int_t)sum));
}

static void add_peer(json_t *peers, const json_t *peer)
{
    static const char *const counters[] = {"sent_bytes",     "received_bytes",  "lane_sent",
                                           "lane_received",  "reconnects",      "unfinished_sends",
                                           "unfinished_rma", "waiting_receives"};
    const char *name = rs_status_text(peer, "peer");
    const json_t *link;

    if (!json_object_get(peers, name))
        json_object_set_new(peers, name, json_object());

    json_t *sums = json_object_get(peers, name);
    for (size_t i = 0; i < rs_countof(counters); i++)
        add_field(sums, peer, counters[i]);
    rs_json_each(link, json_object_get(peer, "links"))
        add_field(sums, link, "retransmissions");
    if (json_object_get(peer, "peer_rank"))
        json_object_set(sums, "peer_rank", json_object_get(peer, "peer_rank"));
    if (rs_report_holds(peer, "probed"))
        json_object_set_new(sums, "probed", json_true());
}

json_t *rs_status_sum_peers(const json_t *process)
{
    json_t *peers = json_object();
    const json_t *endpoint, *peer;

    rs_json_each(endpoint, json_object_get(process, "endpoints"))
        rs_json_each(peer, json_object_get(endpoint, "peers"))
            add_peer(peers, peer);
    return peers;
}
