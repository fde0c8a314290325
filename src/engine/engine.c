/* An engine as a whole: opening, cancelling and closing. */
#include "engine/message/message.h"

enum { OPERATIONS_KEPT = 131072, MESSAGES_KEPT = 8192, LEAST_MULTI_RECEIVE = 64 };

static struct rs_engine *engine_of(struct rs_callbacks *callbacks)
{
    return rs_container_of(callbacks, struct rs_engine, callbacks);
}

static void callback_is_due(struct rs_notifier *notifier)
{
    struct rs_callbacks *callbacks = rs_container_of(notifier, struct rs_callbacks, notifier);

    rs_scheduler_defer(engine_of(callbacks)->node.scheduler, &callbacks->task);
}

static void run_callbacks(struct rs_task *task)
{
    struct rs_callbacks *callbacks = rs_container_of(task, struct rs_callbacks, task);

    for (const struct rs_completion *first; (first = rs_queue_first(&callbacks->due));) {
        /* A callback that posts may move the queue. */
        const struct rs_completion completion = *first;
        struct rs_callback *callback = completion.entry.op_context;

        rs_queue_remove_first(&callbacks->due);
        if (!engine_of(callbacks)->node.closing)
            callback->done(callback, &completion);
        if (completion.error)
            free(completion.text);
    }
}

void rs_engine_init(struct rs_engine *engine, struct rs_scheduler *scheduler,
                    struct rs_dialer *dialer, const struct rs_card *card,
                    struct rs_regions *regions)
{
    *engine = (struct rs_engine){
        .least_multi_receive = LEAST_MULTI_RECEIVE,
        .regions = regions,
        .callbacks = {.due.notifier = &engine->callbacks.notifier,
                      .notifier.changed = callback_is_due,
                      .task.run = run_callbacks},
    };
    for (size_t space = 0; space < RS_SPACES; space++)
        rs_matcher_init(&engine->matchers[space]);
    rs_list_init(&engine->callbacks.task.in_scheduler);
    rs_hash_init(&engine->by_id);
    rs_list_init(&engine->claimed);
    rs_list_init(&engine->sharers);
    rs_pool_init(&engine->operations, sizeof(struct rs_operation), OPERATIONS_KEPT);
    rs_pool_init(&engine->small_messages, sizeof(struct rs_message) + RS_SMALL_PAYLOAD,
                 MESSAGES_KEPT);
    rs_node_init(&engine->node, scheduler, &rs_engine_user, dialer, card);
}

static const void *context_of(struct rs_posted *posted)
{
    return rs_posted_entry(&posted->in_order)->context;
}

static bool cancel_receive(struct rs_engine *engine, struct rs_matcher *matcher,
                           const void *context)
{
    struct rs_posted *posted = rs_matcher_find_named(matcher, context, context_of);

    if (posted)
        rs_receive_withdraw(rs_engine_reporter(engine), matcher, rs_posted_entry(&posted->in_order),
                            FI_ECANCELED, NULL);
    return posted != NULL;
}

static bool cancel_send(struct rs_peer *peer, const void *context)
{
    rs_list_each(member, &peer->operations) {
        struct rs_operation *send = rs_operation_entry(member);
        if (send->kind == RS_OP_SEND && send->context == context && rs_request_retract(send)) {
            rs_operation_end(send, FI_ECANCELED, NULL);
            return true;
        }
    }
    return false;
}

int rs_engine_cancel(struct rs_engine *engine, const void *context)
{
    for (size_t space = 0; space < RS_SPACES; space++)
        if (cancel_receive(engine, &engine->matchers[space], context))
            return 0;
    if (engine->by_id.count == 0 && engine->pending_count == 0)
        return -FI_ENOENT;
    rs_list_each(member, &engine->node.all)
        if (cancel_send(rs_peer_entry(member), context) ||
            rs_pending_cancel(rs_peer_entry(member), context))
            return 0;
    return -FI_ENOENT;
}

void rs_peer_abort(struct rs_peer *peer, const struct rs_callback *callback)
{
    if (cancel_receive(peer->engine, &peer->engine->matchers[RS_SPACE_COLLECTIVE], callback))
        return;
    rs_list_each(member, &peer->operations) {
        struct rs_operation *operation = rs_operation_entry(member);
        if (operation->context != callback)
            continue;
        if (operation->kind == RS_OP_SEND)
            rs_request_retract(operation);
        rs_operation_end(operation, FI_ECANCELED, NULL);
    }
}

void rs_engine_flush_receives(struct rs_engine *engine, int error, const char *text)
{
    for (struct rs_matcher *matcher = engine->matchers; matcher < engine->matchers + RS_SPACES;
         matcher++)
        rs_list_each(member, &matcher->posted)
            rs_receive_withdraw(engine, matcher, rs_posted_entry(member), error, text);
}

static void empty_matcher(struct rs_engine *engine, struct rs_matcher *matcher)
{
    rs_list_each(member, &matcher->posted)
        rs_receive_withdraw(engine, matcher, rs_posted_entry(member), FI_ECANCELED, NULL);
    rs_list_each(member, &matcher->unexpected)
        rs_message_drop(matcher, rs_message_entry(member));
}

static void discard_everything(struct rs_engine *engine)
{
    rs_engine_stop_sharing(engine);
    engine->events = NULL;
    engine->node.closing = true;
    engine->send_queue = NULL;
    engine->receive_queue = NULL;
    memset(engine->counters, 0, sizeof engine->counters);
    if (engine->upper)
        engine->upper->detach(engine);
    rs_list_each(member, &engine->node.all) {
        rs_peer_entry(member)->probed = false;
        rs_peer_entry(member)->watched = false;
        rs_peer_end_operations(rs_peer_entry(member), FI_ECANCELED, NULL);
    }
    for (size_t space = 0; space < RS_SPACES; space++)
        empty_matcher(engine, &engine->matchers[space]);
    while (!rs_list_empty(&engine->claimed))
        rs_message_free(rs_message_entry(rs_list_pop(&engine->claimed)));
}

void rs_engine_close(struct rs_engine *engine)
{
    discard_everything(engine);
    rs_list_each(member, &engine->node.all)
        rs_peer_close(rs_peer_entry(member));
}

bool rs_engine_closed(const struct rs_engine *engine)
{
    return engine->node.sessions == 0 && engine->pending_count == 0;
}

void rs_engine_destroy(struct rs_engine *engine)
{
    discard_everything(engine);
    rs_list_each(member, &engine->node.all)
        rs_peer_destroy(rs_peer_entry(member));
    assert(engine->by_id.count == 0 && engine->pending_count == 0 && engine->promised == 0);
    rs_node_destroy(&engine->node);
    for (size_t space = 0; space < RS_SPACES; space++)
        rs_matcher_destroy(&engine->matchers[space]);
    rs_list_remove(&engine->callbacks.task.in_scheduler);
    rs_queue_destroy(&engine->callbacks.due);
    rs_hash_clear(&engine->by_id);
    rs_pool_empty(&engine->operations);
    rs_pool_empty(&engine->small_messages);
}
