/* Matching, against the simplest thing that could be right: two lists, searched in order. */
#include <stdlib.h>

#include "suite.h"

enum { SENDERS = 3, STEPS = 600, SEEDS = 6, ANYONE = -1, BIG = 150 * KIB };

/* A message or a receive. */
struct item {
    uint64_t kind, tag, ignore;
    int sender;
    size_t size;
    uint8_t *buffer;
    bool waiting;
    struct item *match;
    struct op op;
};

struct model {
    struct node *receiver, *senders[SENDERS];
    struct item messages[STEPS], receives[2 * STEPS];
    size_t message_count, receive_count;
    int unsettled; /* the sender whose messages may still be on their way */
    uint64_t random;
};

static uint64_t draw(struct model *model, uint64_t bound)
{
    return random_below(&model->random, bound);
}

/* Few tags, so that they collide, with bits at both ends, where MPI's fields are. */
static uint64_t draw_tag(struct model *model)
{
    uint64_t bits = draw(model, 32);
    return (bits & 3) | (bits >> 2 & 1) << 32 | (bits >> 3) << 61;
}

static struct item draw_receive(struct model *model)
{
    static const uint64_t masks[] = {0, 0, 1, UINT64_C(1) << 32, 0x1ffffffff, ANY_TAG};
    struct item receive = {.kind = draw(model, 5) ? FI_TAGGED : FI_MSG, .size = BIG};
    receive.tag = draw_tag(model);
    receive.ignore = draw(model, 4) ? masks[draw(model, COUNT(masks))] : draw_tag(model);
    receive.sender = (int)draw(model, SENDERS + 1) - 1;
    return receive;
}

static bool matches(const struct item *receive, const struct item *message)
{
    return receive->waiting && message->waiting && receive->kind == message->kind &&
           (receive->sender == ANYONE || receive->sender == message->sender) &&
           (receive->kind == FI_MSG || ((receive->tag ^ message->tag) & ~receive->ignore) == 0);
}

static struct item *first_message_for(struct model *model, const struct item *receive)
{
    for (size_t i = 0; i < model->message_count; i++)
        if (matches(receive, &model->messages[i]))
            return &model->messages[i];
    return NULL;
}

static void join(struct item *receive, struct item *message)
{
    receive->match = message;
    receive->waiting = message->waiting = false;
}

/* Order is defined within one sender only, so each step waits for the one before to arrive. */
static void let_arrive(struct model *model)
{
    if (model->unsettled != ANYONE)
        pass(model->senders[model->unsettled], model->receiver, 1);
    model->unsettled = ANYONE;
}

static fi_addr_t source_of(const struct item *receive)
{
    return receive->sender == ANYONE ? FI_ADDR_UNSPEC : (fi_addr_t)receive->sender;
}

static void step_send(struct model *model)
{
    size_t number = model->message_count++;
    struct item *message = &model->messages[number];
    message->kind = draw(model, 5) ? FI_TAGGED : FI_MSG;
    message->tag = draw_tag(model);
    message->sender = (int)draw(model, SENDERS);
    message->size = draw(model, 16) ? 8 + draw(model, 200) : BIG;
    message->waiting = true;
    if (model->unsettled != message->sender)
        let_arrive(model);
    model->unsettled = message->sender;
    post_send(model->senders[message->sender], message->kind,
              buffer_patterned(message->size, number), message->size, message->tag, &message->op);
    for (size_t i = 0; i < model->receive_count; i++)
        if (matches(&model->receives[i], message))
            join(&model->receives[i], message);
}

static void post(struct model *model, const struct item *wanted)
{
    struct item *receive = &model->receives[model->receive_count++];
    memcpy(receive, wanted, sizeof *receive);
    receive->waiting = true;
    receive->buffer = buffer_zeroed(BIG);
    struct fid_ep *ep = model->receiver->ep;
    fi_addr_t from = source_of(receive);
    void *context = expect(&receive->op);
    if (receive->kind == FI_MSG)
        POST(fi_recv(ep, receive->buffer, BIG, NULL, from, context));
    else
        POST(
            fi_trecv(ep, receive->buffer, BIG, NULL, from, receive->tag, receive->ignore, context));
    struct item *message = first_message_for(model, receive);
    if (message)
        join(receive, message);
}

static void step_receive(struct model *model)
{
    struct item receive = draw_receive(model);
    post(model, &receive);
}

static void step_peek(struct model *model)
{
    struct item peek = draw_receive(model);
    peek.kind = FI_TAGGED;
    peek.waiting = true;
    let_arrive(model);
    struct fi_msg_tagged query = {.addr = source_of(&peek),
                                  .tag = peek.tag,
                                  .ignore = peek.ignore,
                                  .context = expect(&peek.op)};
    POST(fi_trecvmsg(model->receiver->ep, &query, FI_PEEK));
    struct item *message = first_message_for(model, &peek);
    FINISH_WITH(&peek.op, message ? 0 : FI_ENOMSG);
    if (message) {
        CHECK_EQ(peek.op.entry.tag, message->tag);
        CHECK_EQ(peek.op.entry.len, message->size);
    }
}

static void cancel(struct model *model, struct item *receive)
{
    if (!receive->waiting)
        return;
    let_arrive(model);
    receive->waiting = false;
    CHECK_OK(fi_cancel(&model->receiver->ep->fid, &receive->op));
}

static void step(struct model *model, bool favour_sends)
{
    uint64_t choice = draw(model, 20);
    if (choice < 2)
        step_peek(model);
    else if (choice < 4 && model->receive_count > 0)
        cancel(model, &model->receives[draw(model, model->receive_count)]);
    else if (choice < (favour_sends ? 17 : 7))
        step_send(model);
    else
        step_receive(model);
}

static void empty_both_lists(struct model *model)
{
    for (size_t i = 0; i < model->receive_count; i++)
        cancel(model, &model->receives[i]);
    for (size_t i = 0; i < model->message_count; i++)
        if (model->messages[i].waiting)
            post(model, &(struct item){
                            .kind = model->messages[i].kind, .ignore = ANY_TAG, .sender = ANYONE});
}

static void check_outcome(struct model *model)
{
    for (size_t i = 0; i < model->receive_count; i++) {
        const struct item *receive = &model->receives[i], *message = receive->match;
        FINISH_WITH(&receive->op, message ? 0 : FI_ECANCELED);
        if (!message)
            continue;
        FINISH(&message->op);
        CHECK_EQ(receive->op.entry.len, message->size);
        CHECK_PATTERN(receive->buffer, message->size, (uint64_t)(message - model->messages));
    }
}

static void run_seed(uint64_t seed)
{
    trying("RIPSTOP_TEST_SEED=%ju", (uintmax_t)seed);
    struct model *model = buffer_zeroed(sizeof *model);
    model->random = seed;
    model->unsettled = ANYONE;
    model->receiver = node_open(NULL);
    for (size_t i = 0; i < SENDERS; i++) {
        model->senders[i] = node_open(NULL);
        node_insert(model->senders[i], &model->receiver->card);
        CHECK_EQ(node_insert(model->receiver, &model->senders[i]->card), i);
    }
    /* The bias swings, so that each list grows long in its turn. */
    for (size_t i = 0; i < STEPS; i++)
        step(model, (i / 150 + seed) % 2);
    empty_both_lists(model);
    check_outcome(model);
    nodes_close_all();
    buffers_free_all();
}

TEST(random_operations_agree_with_a_list_model)
{
    const char *chosen = getenv("RIPSTOP_TEST_SEED");
    if (chosen)
        run_seed(strtoull(chosen, NULL, 10));
    for (uint64_t seed = 1; !chosen && seed <= SEEDS; seed++)
        run_seed(seed);
}

TEST(each_of_the_64_tag_bits_counts_unless_ignored)
{
    struct pair pair = pair_open(NULL);
    for (unsigned bit = 0; bit < 64; bit++) {
        trying("bit %u", bit);
        uint64_t tag = UINT64_C(1) << bit;
        struct op exact, loose;
        post_receive(pair.b, FI_TAGGED, NULL, 0, 0, &exact);
        POST(fi_trecv(pair.b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, tag, expect(&loose)));
        send_pattern(pair.a, 0, tag);
        FINISH(&loose);
        CHECK_EQ(loose.entry.tag, tag);
        CHECK(!is_done(&exact));
        send_pattern(pair.a, 0, 0);
        FINISH(&exact);
    }
}

/* Open MPI retries -FI_EAGAIN for ever, so a cap would deadlock it. */
TEST(posted_receives_are_not_capped)
{
    enum { MANY = 20000 };
    struct pair pair = pair_open(NULL);
    struct op *receives = buffer_zeroed(MANY * sizeof *receives);
    uint64_t *in = buffer_zeroed(MANY * sizeof *in);
    for (uint64_t i = 0; i < MANY; i++)
        post_receive(pair.b, FI_TAGGED, &in[i], sizeof *in, i, &receives[i]);
    for (uint64_t i = MANY; i-- > 0;)
        POST(fi_tinject(pair.a->ep, &i, sizeof i, pair.a->peer, i));
    for (uint64_t i = 0; i < MANY; i++) {
        FINISH(&receives[i]);
        CHECK_EQ(in[i], i);
    }
}
