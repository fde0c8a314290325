#include "engine/describe.h"

#include "channel/describe.h"
#include "engine/message/message.h"

enum { OLDEST_SHOWN = 8 };

void rs_describe_peer_name(struct rs_json *json, const struct rs_peer *peer)
{
    rs_describe_name(json, &peer->channel);
}

static void describe_peer(struct rs_json *json, const struct rs_peer *peer)
{
    rs_json_open(json, NULL, '{');
    rs_describe_name(json, &peer->channel);
    rs_describe_channel(json, &peer->channel);
    rs_json_number(json, "unfinished_sends", rs_peer_unfinished(peer) - peer->requests);
    rs_json_number(json, "unfinished_rma", peer->requests);
    rs_json_number(json, "waiting_receives", peer->awaited);
    rs_json_bool(json, "out_of_credit", peer->credit.begged);
    rs_json_bool(json, "probed", peer->probed);
    rs_json_close(json, '}');
}

static void describe_receive(struct rs_json *json, const struct rs_list *member, bool tagged)
{
    const struct rs_operation *receive = rs_posted_entry(member);
    const struct rs_posted *posted = &receive->receive.posted;
    const struct rs_peer *from = posted->source;

    if (from)
        rs_describe_name(json, &from->channel);
    else
        rs_json_text(json, "peer", NULL);
    if (tagged) {
        rs_json_bits(json, "tag", posted->tag);
        rs_json_bits(json, "ignore", posted->ignore);
    }
    rs_json_number(json, "bytes", receive->transfer.buffer.size);
}

static void describe_message(struct rs_json *json, const struct rs_list *member, bool tagged)
{
    const struct rs_arrival *arrival = &rs_message_entry(member)->arrival;

    rs_describe_name(json, &arrival->peer->channel);
    if (tagged)
        rs_json_bits(json, "tag", arrival->tag);
    if (arrival->flags & FI_REMOTE_CQ_DATA)
        rs_json_bits(json, "data", arrival->data);
    rs_json_number(json, "bytes", arrival->size);
}

typedef void describer(struct rs_json *json, const struct rs_list *member, bool tagged);

/* Returns the length of the whole list. */
static size_t describe_oldest(struct rs_json *json, const struct rs_list *list, bool tagged,
                              describer *describe)
{
    size_t count = 0;

    rs_list_each(member, list) {
        if (count++ >= OLDEST_SHOWN)
            continue;
        rs_json_open(json, NULL, '{');
        describe(json, member, tagged);
        rs_json_close(json, '}');
    }
    return count;
}

static void describe_queue(struct rs_json *json, const char *key, const struct rs_list *tagged,
                           const struct rs_list *untagged, describer *describe)
{
    size_t count;

    rs_json_open(json, key, '{');
    rs_json_open(json, "oldest", '[');
    count = describe_oldest(json, tagged, true, describe);
    count += describe_oldest(json, untagged, false, describe);
    rs_json_close(json, ']');
    rs_json_number(json, "count", count);
    rs_json_close(json, '}');
}

static size_t count_any_source(const struct rs_list *posted)
{
    size_t count = 0;

    rs_list_each(member, posted)
        count += !rs_posted_entry(member)->receive.posted.source;
    return count;
}

static void describe_engine(struct rs_json *json, const struct rs_engine *engine)
{
    rs_json_open(json, NULL, '{');
    rs_json_number(json, "port", rs_card_port(&engine->node.card));
    rs_json_open(json, "peers", '[');
    rs_list_each(member, &engine->node.all)
        describe_peer(json, rs_peer_entry(member));
    rs_json_close(json, ']');
    describe_queue(json, "receives", &engine->matchers[RS_SPACE_TAGGED].posted,
                   &engine->matchers[RS_SPACE_UNTAGGED].posted, describe_receive);
    describe_queue(json, "unexpected", &engine->matchers[RS_SPACE_TAGGED].unexpected,
                   &engine->matchers[RS_SPACE_UNTAGGED].unexpected, describe_message);
    rs_json_number(json, "any_source_receives",
                   count_any_source(&engine->matchers[RS_SPACE_TAGGED].posted));
    rs_json_number(json, "missed_probes", engine->missed_probes);
    if (engine->events && engine->events->describe)
        engine->events->describe(json);
    rs_json_open(json, "collectives", '[');
    if (engine->upper)
        engine->upper->describe(json, engine);
    rs_json_close(json, ']');
    rs_json_close(json, '}');
}

void rs_describe_engines(struct rs_json *json, const struct rs_scheduler *scheduler)
{
    for (uint64_t bucket = 0; bucket <= scheduler->nodes.mask; bucket++) {
        rs_hash_each(member, &scheduler->nodes, bucket) {
            const struct rs_node *node = rs_hash_entry(member, struct rs_node, in_scheduler);
            if (node->user == &rs_engine_user)
                describe_engine(json, rs_container_of(node, struct rs_engine, node));
        }
    }
}
