/* Atomic operations. */
#include "atomic_model.h"

enum { KEY = 7, ELEMENTS = 48, MARGIN = 32, ROOM = 2 * MARGIN + ELEMENTS * 32 };
enum call { PLAIN, FETCH, COMPARE, CALLS };

struct trial {
    const struct atomic_type *type;
    enum fi_op op;
    enum call call;
    size_t count;
    uint8_t *before, *operand, *compare, *result;
};

static bool call_takes(enum call call, enum fi_op op)
{
    return call == COMPARE ? op >= FI_CSWAP
                           : op < FI_CSWAP && (call == FETCH || op != FI_ATOMIC_READ);
}

static int ask_validity(struct node *node, enum call call, enum fi_datatype type, enum fi_op op,
                        size_t *count)
{
    return call == PLAIN   ? fi_atomicvalid(node->ep, type, op, count)
           : call == FETCH ? fi_fetch_atomicvalid(node->ep, type, op, count)
                           : fi_compare_atomicvalid(node->ep, type, op, count);
}

static uint8_t *draw_array(const struct trial *trial, uint64_t *random)
{
    uint8_t *array = buffer_blank(trial->count * trial->type->size);
    for (size_t i = 0; i < trial->count; i++)
        model_draw(trial->type, random, array + i * trial->type->size);
    return array;
}

static ssize_t issue(struct node *node, const struct trial *t, void *context)
{
    enum fi_datatype type = t->type->datatype;
    const void *operand = t->op == FI_ATOMIC_READ ? NULL : t->operand;
    if (t->call == PLAIN)
        return fi_atomic(node->ep, operand, t->count, NULL, node->peer, MARGIN, KEY, type, t->op,
                         context);
    if (t->call == FETCH)
        return fi_fetch_atomic(node->ep, operand, t->count, NULL, t->result, NULL, node->peer,
                               MARGIN, KEY, type, t->op, context);
    return fi_compare_atomic(node->ep, operand, t->count, NULL, t->compare, NULL, t->result, NULL,
                             node->peer, MARGIN, KEY, type, t->op, context);
}

static void check_against_model(const struct trial *trial, const uint8_t *target)
{
    const struct atomic_type *type = trial->type;
    for (size_t at = 0; at < trial->count * type->size; at += type->size) {
        if (trial->call != PLAIN)
            CHECK(model_equal(type, trial->result + at, trial->before + at));
        model_apply(type, trial->op, trial->before + at, trial->operand + at, trial->compare + at);
        CHECK(model_equal(type, target + at, trial->before + at));
    }
}

static void run_trial(struct pair pair, uint8_t *memory, struct trial trial, uint64_t *random)
{
    size_t size = trial.count * trial.type->size;
    trial.before = draw_array(&trial, random);
    trial.operand = draw_array(&trial, random);
    trial.compare = draw_array(&trial, random);
    trial.result = buffer_blank(size);
    fill_blank(memory, size + 2 * MARGIN);
    memcpy(memory + MARGIN, trial.before, size);
    poll_all(); /* Takes the target's lock, which orders us and its progress thread for a sanitizer.
                 */
    struct op op;
    POST(issue(pair.a, &trial, expect(&op)));
    FINISH(&op);
    poll_all();
    CHECK_BITS(op.entry.flags, FI_ATOMIC | (trial.call == PLAIN ? FI_WRITE : FI_READ));
    check_against_model(&trial, memory + MARGIN);
    CHECK_BLANK(memory, MARGIN);
    CHECK_BLANK(memory + MARGIN + size, MARGIN);
}

static void try_operation(struct pair pair, uint8_t *memory, struct trial trial, uint64_t *random)
{
    trying("datatype %d, operation %d, call %d", trial.type->datatype, trial.op, trial.call);
    size_t most = 0;
    int refusal = ask_validity(pair.a, trial.call, trial.type->datatype, trial.op, &most);
    if (!call_takes(trial.call, trial.op) || !model_defines(trial.type, trial.op)) {
        CHECK(refusal < 0);
        return;
    }
    CHECK_OK(refusal);
    CHECK(most >= 1);
    trial.count = 1;
    run_trial(pair, memory, trial, random);
    trial.count = most < ELEMENTS ? most : ELEMENTS;
    run_trial(pair, memory, trial, random);
}

static void try_all(struct pair pair)
{
    uint8_t *memory = buffer_blank(ROOM);
    node_expose(pair.b, memory, ROOM, REMOTE_ACCESS, KEY);
    uint64_t random = 1;
    for (size_t t = 0; t < ATOMIC_TYPES; t++)
        for (enum fi_op op = FI_MIN; op <= FI_MSWAP; op++)
            for (enum call call = PLAIN; call < CALLS; call++)
                try_operation(pair, memory,
                              (struct trial){.type = &atomic_types[t], .op = op, .call = call},
                              &random);
}

TEST(every_operation_on_every_type_agrees_with_the_model)
{
    try_all(pair_open(NULL));
}

TEST(and_so_it_does_on_the_node_itself)
{
    struct node *node = node_open(NULL);
    node_insert(node, &node->card);
    try_all((struct pair){node, node});
}

TEST(the_largest_count_works_and_one_more_is_refused)
{
    struct pair pair = pair_open(NULL);
    uint64_t random = 1;
    uint8_t *memory = buffer_blank(16 * MIB);
    node_expose(pair.b, memory, 16 * MIB, REMOTE_ACCESS, KEY);
    for (enum call call = PLAIN; call < CALLS; call++) {
        struct trial trial = {
            .type = &atomic_types[4], .op = call == COMPARE ? FI_CSWAP : FI_SUM, .call = call};
        CHECK_OK(ask_validity(pair.a, call, FI_INT32, trial.op, &trial.count));
        CHECK_AT_MOST(trial.count, MIB);
        run_trial(pair, memory, trial, &random);
        trial.count++;
        trial.operand = trial.compare = trial.result = buffer_zeroed(4 * trial.count);
        ssize_t result;
        ATTEMPT(result, issue(pair.a, &trial, NULL));
        CHECK(result < 0);
    }
}

TEST(the_domain_tells_sizes_and_refuses_what_it_does_not_know)
{
    struct node *node = node_open(NULL);
    struct fi_atomic_attr attr;
    for (size_t t = 0; t < ATOMIC_TYPES; t++) {
        CHECK_OK(fi_query_atomic(node->domain, atomic_types[t].datatype, FI_SUM, &attr, 0));
        CHECK_EQ(attr.size, atomic_types[t].size);
    }
    CHECK_OK(fi_query_atomic(node->domain, FI_UINT64, FI_CSWAP, &attr, FI_COMPARE_ATOMIC));
    CHECK(fi_query_atomic(node->domain, FI_DOUBLE, FI_BOR, &attr, FI_FETCH_ATOMIC) < 0);
    /* Newer libraries have more of both. */
    CHECK(fi_query_atomic(node->domain, (enum fi_datatype)31, FI_SUM, &attr, 0) < 0);
    CHECK(fi_query_atomic(node->domain, FI_INT32, (enum fi_op)31, &attr, 0) < 0);
}

struct counters {
    struct node *node;
    uint64_t *target;
    struct op op;
};

static struct counters open_counters(uint64_t access)
{
    struct pair pair = pair_open(NULL);
    uint64_t *target = buffer_zeroed(3 * sizeof *target);
    node_expose(pair.b, target, 3 * sizeof *target, access, KEY);
    return (struct counters){.node = pair.a, .target = target};
}

static void check_three(const uint64_t *got, uint64_t first, uint64_t second, uint64_t third)
{
    poll_all();
    CHECK_SAME(got, ((uint64_t[]){first, second, third}), 3 * sizeof *got);
}

TEST(vector_forms)
{
    struct counters c = open_counters(REMOTE_ACCESS);
    struct fid_ep *ep = c.node->ep;
    fi_addr_t to = c.node->peer;
    uint64_t values[] = {3, 1, 2}, compares[] = {0, 6, 2}, results[3];
    struct fi_ioc value[] = {{values + 1, 2}, {values, 1}};
    struct fi_ioc compare[] = {{compares + 2, 1}, {compares, 2}};
    struct fi_ioc result[] = {{results + 2, 1}, {results, 2}};
    POST(fi_atomicv(ep, value, NULL, 2, to, 0, KEY, FI_UINT64, FI_SUM, expect(&c.op)));
    FINISH(&c.op);
    POST(fi_fetch_atomicv(ep, value, NULL, 2, result, NULL, 2, to, 0, KEY, FI_UINT64, FI_SUM,
                          expect(&c.op)));
    FINISH(&c.op);
    check_three(results, 2, 3, 1);
    POST(fi_compare_atomicv(ep, value, NULL, 2, compare, NULL, 2, result, NULL, 2, to, 0, KEY,
                            FI_UINT64, FI_CSWAP, expect(&c.op)));
    FINISH(&c.op);
    check_three(results, 4, 6, 2);
    check_three(c.target, 1, 4, 3);
}

TEST(message_and_inject_forms)
{
    struct counters c = open_counters(REMOTE_ACCESS);
    struct fid_ep *ep = c.node->ep;
    uint64_t values[] = {1, 2, 3}, compares[] = {3, 0, 9}, results[3], injected[] = {1, 2, 3};
    struct fi_ioc value = {values, 3}, compare = {compares, 3}, result = {results, 3};
    struct fi_rma_ioc remote = {0, 3, KEY};
    struct fi_msg_atomic message = {&value, NULL,      1,      c.node->peer, &remote,
                                    1,      FI_UINT64, FI_SUM, &c.op,        0};
    POST(fi_inject_atomic(ep, injected, 3, c.node->peer, 0, KEY, FI_UINT64, FI_SUM));
    fill_blank(injected, sizeof injected);
    expect(&c.op);
    POST(fi_atomicmsg(ep, &message, 0));
    FINISH(&c.op);
    expect(&c.op);
    POST(fi_fetch_atomicmsg(ep, &message, &result, NULL, 1, 0));
    FINISH(&c.op);
    check_three(results, 2, 4, 6);
    message.op = FI_CSWAP;
    expect(&c.op);
    POST(fi_compare_atomicmsg(ep, &message, &compare, NULL, 1, &result, NULL, 1, 0));
    FINISH(&c.op);
    check_three(results, 3, 6, 9);
    check_three(c.target, 1, 6, 3);
}

static void fetch_add(struct node *node, uint64_t *result, uint64_t at, uint64_t key, struct op *op)
{
    static const uint64_t one = 1;
    POST(fi_fetch_atomic(node->ep, &one, 1, NULL, result, NULL, node->peer, at, key, FI_UINT64,
                         FI_SUM, expect(op)));
}

TEST(wrong_keys_and_bounds_are_denied)
{
    struct counters c = open_counters(REMOTE_ACCESS);
    const struct fi_rma_ioc wrong[] = {{0, 1, KEY + 1}, {24, 1, KEY}, {UINT64_MAX - 7, 1, KEY}};
    uint64_t result = 99;
    for (size_t i = 0; i < COUNT(wrong); i++) {
        fetch_add(c.node, &result, wrong[i].addr, wrong[i].key, &c.op);
        FINISH_WITH(&c.op, FI_EACCES);
        CHECK_EQ(result, 99);
    }
    fetch_add(c.node, &result, 16, KEY, &c.op);
    FINISH(&c.op);
    check_three(c.target, 0, 0, 1);
}

TEST(a_read_only_region_can_only_be_read)
{
    struct counters c = open_counters(FI_REMOTE_READ);
    uint64_t result = 99;
    fetch_add(c.node, &result, 0, KEY, &c.op);
    FINISH_WITH(&c.op, FI_EACCES);
    POST(fi_fetch_atomic(c.node->ep, NULL, 1, NULL, &result, NULL, c.node->peer, 0, KEY, FI_UINT64,
                         FI_ATOMIC_READ, expect(&c.op)));
    FINISH(&c.op);
    CHECK_EQ(result, 0);
}

TEST(a_write_only_region_cannot_be_fetched_from)
{
    struct counters c = open_counters(FI_REMOTE_WRITE);
    uint64_t result = 99;
    fetch_add(c.node, &result, 0, KEY, &c.op);
    FINISH_WITH(&c.op, FI_EACCES);
    CHECK_EQ(result, 99);
    check_three(c.target, 0, 0, 0);
}

TEST(fetches_in_both_directions_apply_once_and_in_order)
{
    enum { MANY = 4000 };
    struct pair pair = pair_open(NULL);
    node_expose(pair.a, buffer_zeroed(8), 8, REMOTE_ACCESS, KEY);
    node_expose(pair.b, buffer_zeroed(8), 8, REMOTE_ACCESS, KEY);
    uint64_t *results = buffer_zeroed(MANY * sizeof *results);
    struct op *ops = buffer_zeroed(MANY * sizeof *ops);
    for (size_t i = 0; i < MANY; i++)
        fetch_add(i % 2 ? pair.a : pair.b, &results[i], 0, KEY, &ops[i]);
    for (size_t i = 0; i < MANY; i++) {
        FINISH(&ops[i]);
        CHECK_EQ(results[i], i / 2);
    }
}
