/* Shared receives. They are posted to an engine that has no peers and no queue. Its sharers post
 * none of their own, so each of their messages misses, and only then is looked for here. */
#include "engine/message/message.h"

/* A shared receive is freed into the pool of the engine that fills it, and never taken out again.
 * A server may have thousands of those. */
enum { SHARER_OPERATIONS_KEPT = 64 };

static void hand_over_messages(struct rs_matcher *own, struct rs_matcher *shared)
{
    rs_list_each(member, &own->unexpected) {
        struct rs_message *message = rs_message_entry(member);
        rs_matcher_take(own, &message->unexpected);
        if (rs_receive_match_shared(shared, &message->arrival))
            rs_message_free(message);
        else
            rs_matcher_keep(shared, &message->unexpected);
    }
}

void rs_engine_share(struct rs_engine *engine, struct rs_engine *shared, uint64_t forced)
{
    engine->shared = shared;
    engine->forced = forced;
    engine->operations.room = rs_min(engine->operations.room, SHARER_OPERATIONS_KEPT);
    rs_list_append(&shared->sharers, &engine->in_shared);
    hand_over_messages(&engine->matchers[RS_SPACE_UNTAGGED], &shared->matchers[RS_SPACE_UNTAGGED]);
    hand_over_messages(&engine->matchers[RS_SPACE_TAGGED], &shared->matchers[RS_SPACE_TAGGED]);
}

struct rs_engine *rs_engine_reporter(struct rs_engine *engine)
{
    return rs_list_empty(&engine->sharers)
               ? engine
               : rs_container_of(engine->sharers.next, struct rs_engine, in_shared);
}

const struct rs_queue *rs_engine_peek_queue(struct rs_engine *engine)
{
    return rs_engine_reporter(engine)->receive_queue;
}

bool rs_receive_borrow(struct rs_operation *receive, struct rs_engine *engine)
{
    if (!engine->shared || !engine->receive_queue)
        return true;
    if (!rs_queue_reserve(engine->receive_queue))
        return false;
    receive->queue = engine->receive_queue;
    receive->flags |= engine->forced;
    return true;
}

static void drop_messages(struct rs_matcher *matcher, const struct rs_engine *engine)
{
    rs_list_each(member, &matcher->unexpected) {
        struct rs_message *message = rs_message_entry(member);
        if (message->arrival.peer->engine == engine) {
            rs_matcher_take(matcher, &message->unexpected);
            rs_message_free(message);
        }
    }
}

/* Their buffers belong to a context that lives on, so its user must hear of them. */
static void return_receives(struct rs_peer *peer)
{
    rs_fragments_stop(peer);
    rs_list_each(member, &peer->operations) {
        struct rs_operation *operation = rs_operation_entry(member);
        if (operation->kind == RS_OP_RECEIVE)
            rs_operation_end(operation, FI_ECANCELED, "its endpoint was closed");
    }
}

void rs_engine_stop_sharing(struct rs_engine *engine)
{
    struct rs_engine *shared = engine->shared;

    if (!shared)
        return;
    rs_list_each(member, &engine->node.all)
        return_receives(rs_peer_entry(member));
    drop_messages(&shared->matchers[RS_SPACE_UNTAGGED], engine);
    drop_messages(&shared->matchers[RS_SPACE_TAGGED], engine);
    rs_list_each(member, &shared->claimed) {
        if (rs_message_entry(member)->arrival.peer->engine == engine) {
            rs_list_unlink(member);
            rs_message_free(rs_message_entry(member));
        }
    }
    rs_list_unlink(&engine->in_shared);
    engine->shared = NULL;
}
