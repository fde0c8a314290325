/* Every call that sends, against every call that receives. */
#include "suite.h"

#define TAG UINT64_C(0x7edcba9876543210)
#define DATA UINT64_C(0xf1e2d3c4b5a69788)

enum { PARTS_MOST = 32 };

enum send_form {
    SEND,
    SENDDATA,
    SENDV,
    SENDMSG,
    SENDMSG_DATA,
    SENDMSG_INJECT,
    INJECT,
    INJECTDATA,
    SEND_FORMS
};
enum receive_form { RECV, RECVV, RECVMSG, RECEIVE_FORMS };

struct call {
    struct node *node;
    uint64_t kind;
    struct iovec parts[PARTS_MOST];
    size_t count;
    struct op op;
};

static bool carries_data(enum send_form form)
{
    return form == SENDDATA || form == SENDMSG_DATA || form == INJECTDATA;
}

static uint64_t flags_of(enum send_form form)
{
    return form == SENDMSG_DATA ? FI_REMOTE_CQ_DATA : form == SENDMSG_INJECT ? FI_INJECT : 0;
}

static ssize_t send_untagged(struct call *call, enum send_form form)
{
    struct fid_ep *ep = call->node->ep;
    fi_addr_t to = call->node->peer;
    struct iovec whole = call->parts[0];
    struct fi_msg message = {call->parts, NULL, call->count, to, &call->op, DATA};
    switch (form) {
    case SEND:
        return fi_send(ep, whole.iov_base, whole.iov_len, NULL, to, &call->op);
    case SENDDATA:
        return fi_senddata(ep, whole.iov_base, whole.iov_len, NULL, DATA, to, &call->op);
    case SENDV:
        return fi_sendv(ep, call->parts, NULL, call->count, to, &call->op);
    case INJECT:
        return fi_inject(ep, whole.iov_base, whole.iov_len, to);
    case INJECTDATA:
        return fi_injectdata(ep, whole.iov_base, whole.iov_len, DATA, to);
    default:
        return fi_sendmsg(ep, &message, flags_of(form));
    }
}

static ssize_t send_tagged(struct call *call, enum send_form form)
{
    struct fid_ep *ep = call->node->ep;
    fi_addr_t to = call->node->peer;
    struct iovec whole = call->parts[0];
    struct fi_msg_tagged message = {call->parts, NULL, call->count, to, TAG, 0, &call->op, DATA};
    switch (form) {
    case SEND:
        return fi_tsend(ep, whole.iov_base, whole.iov_len, NULL, to, TAG, &call->op);
    case SENDDATA:
        return fi_tsenddata(ep, whole.iov_base, whole.iov_len, NULL, DATA, to, TAG, &call->op);
    case SENDV:
        return fi_tsendv(ep, call->parts, NULL, call->count, to, TAG, &call->op);
    case INJECT:
        return fi_tinject(ep, whole.iov_base, whole.iov_len, to, TAG);
    case INJECTDATA:
        return fi_tinjectdata(ep, whole.iov_base, whole.iov_len, DATA, to, TAG);
    default:
        return fi_tsendmsg(ep, &message, flags_of(form));
    }
}

static ssize_t receive_by(struct call *call, enum receive_form form)
{
    struct fid_ep *ep = call->node->ep;
    struct iovec *parts = call->parts;
    fi_addr_t any = FI_ADDR_UNSPEC;
    void *context = expect(&call->op);
    struct fi_msg plain = {parts, NULL, call->count, any, context, 0};
    struct fi_msg_tagged tagged = {parts, NULL, call->count, any, TAG, 0, context, 0};
    if (call->kind == FI_MSG)
        return form == RECV    ? fi_recv(ep, parts->iov_base, parts->iov_len, NULL, any, context)
               : form == RECVV ? fi_recvv(ep, parts, NULL, call->count, any, context)
                               : fi_recvmsg(ep, &plain, 0);
    return form == RECV ? fi_trecv(ep, parts->iov_base, parts->iov_len, NULL, any, TAG, 0, context)
           : form == RECVV ? fi_trecvv(ep, parts, NULL, call->count, any, TAG, 0, context)
                           : fi_trecvmsg(ep, &tagged, 0);
}

static size_t parts_within(size_t limit)
{
    return limit < PARTS_MOST ? limit : PARTS_MOST;
}

static void start_send(struct call *call, enum send_form form, size_t size)
{
    bool vector = form >= SENDV && form <= SENDMSG_INJECT;
    call->count = vector ? parts_within(call->node->info->tx_attr->iov_limit) : 1;
    scatter(buffer_patterned(size, form), size, call->parts, call->count);
    expect(&call->op);
    POST(call->kind == FI_MSG ? send_untagged(call, form) : send_tagged(call, form));
    /* An injected buffer is the caller's again at once, and any vector is. */
    for (size_t i = 0; form >= SENDMSG_INJECT && i < call->count; i++)
        fill_blank(call->parts[i].iov_base, call->parts[i].iov_len);
    memset(call->parts, 0, sizeof call->parts);
}

static void check_received(const struct call *call, enum send_form form, size_t size, size_t room)
{
    const struct fi_cq_err_entry *entry = &call->op.entry;
    FINISH(&call->op);
    CHECK_EQ(entry->flags, FI_RECV | call->kind | (carries_data(form) ? FI_REMOTE_CQ_DATA : 0));
    CHECK_EQ(entry->len, size);
    /* MPICH decodes the data of every receive, so it must not be garbage. */
    CHECK_EQ(entry->data, carries_data(form) ? DATA : 0);
    if (call->kind == FI_TAGGED)
        CHECK_EQ(entry->tag, TAG);
    uint8_t *whole = gather(call->parts, call->count);
    CHECK_PATTERN(whole, size, form);
    CHECK_BLANK(whole + size, room - size);
}

static void exchange(struct pair pair, struct scenario scenario, enum send_form send_form,
                     enum receive_form receive_form)
{
    trying("send form %d, receive form %d, %zu bytes, %s, arrival %d", send_form, receive_form,
           scenario.size, kind_name(scenario.kind), scenario.arrival);
    struct call send = {.node = pair.a, .kind = scenario.kind};
    struct call receive = {.node = pair.b, .kind = scenario.kind};
    size_t room = scenario.size + 7;
    receive.count = receive_form == RECV ? 1 : parts_within(pair.b->info->rx_attr->iov_limit);
    scatter(buffer_blank(room), room, receive.parts, receive.count);
    if (scenario.arrival == EXPECTED)
        POST(receive_by(&receive, receive_form));
    start_send(&send, send_form, scenario.size);
    if (scenario.arrival == UNEXPECTED) {
        settle(pair);
        POST(receive_by(&receive, receive_form));
    }
    check_received(&receive, send_form, scenario.size, room);
    if (send_form < INJECT) {
        FINISH(&send.op);
        CHECK_EQ(send.op.entry.flags & ~FI_REMOTE_CQ_DATA, FI_SEND | scenario.kind);
    }
}

static void exchange_in_all_forms(struct pair pair, struct scenario scenario)
{
    /* The size of rendezvous matters, not how large it is, and there are many forms. */
    if (scenario.size == LARGE)
        scenario.size = 300 * KIB + 1;
    for (enum send_form send = SEND; send < SEND_FORMS; send++) {
        if (send == SENDMSG_INJECT && scenario.size > pair.a->info->tx_attr->inject_size)
            scenario.size = pair.a->info->tx_attr->inject_size;
        for (enum receive_form receive = RECV; receive < RECEIVE_FORMS; receive++)
            exchange(pair, scenario, send, receive);
    }
}

TEST(every_send_meets_every_receive)
{
    for_each_scenario(pair_open(NULL), exchange_in_all_forms);
}

TEST(empty_messages_in_every_form)
{
    struct pair pair = pair_open(NULL);
    exchange_in_all_forms(pair, (struct scenario){FI_MSG, 0, UNEXPECTED});
    exchange_in_all_forms(pair, (struct scenario){FI_TAGGED, 0, EXPECTED});
}

TEST(a_node_sends_to_itself_in_every_form)
{
    struct node *node = node_open(NULL);
    node_insert(node, &node->card);
    for_each_scenario((struct pair){node, node}, exchange_in_all_forms);
}

/* Open MPI acknowledges a synchronous send like this. */
TEST(no_vector_no_buffer_and_no_context)
{
    struct pair pair = pair_open(&(struct node_options){
        .selective = true, .tx_flags = FI_COMPLETION, .rx_flags = FI_COMPLETION});
    struct op receive;
    post_receive(pair.b, FI_TAGGED, NULL, 0, TAG, &receive);
    POST(fi_tsendmsg(pair.a->ep, &(struct fi_msg_tagged){.addr = pair.a->peer, .tag = TAG}, 0));
    FINISH(&receive);
    CHECK_EQ(receive.entry.len, 0);
    settle(pair);
}
