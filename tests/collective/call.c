/* The serial model: what fi_collective(3) says that each call leaves at each member. */
#include <stdlib.h>

#include "team.h"

static const struct atomic_type usual_type = {FI_UINT32, UNSIGNED, 4};

static bool reduces(const struct call *call)
{
    return call->kind == FI_ALLREDUCE || call->kind == FI_REDUCE_SCATTER || call->kind == FI_REDUCE;
}

static size_t block_size(const struct call *call)
{
    return call->kind == FI_BARRIER ? 0 : call->count * call->type->size;
}

static size_t input_size(const struct call *call, size_t rank)
{
    if (call->kind == FI_SCATTER && rank != call->root)
        return 0;
    if (call->kind == FI_ALLTOALL || call->kind == FI_REDUCE_SCATTER || call->kind == FI_SCATTER)
        return call->members * block_size(call);
    return block_size(call);
}

static size_t result_size(const struct call *call, size_t rank)
{
    if ((call->kind == FI_REDUCE || call->kind == FI_GATHER) && rank != call->root)
        return 0;
    if (call->kind == FI_ALLTOALL || call->kind == FI_ALLGATHER || call->kind == FI_GATHER)
        return call->members * block_size(call);
    return block_size(call);
}

static void store_part(uint8_t *to, size_t size, long double value)
{
    float single = (float)value;
    double twice = (double)value;

    memcpy(to,
           size == sizeof single  ? (void *)&single
           : size == sizeof twice ? (void *)&twice
                                  : &value,
           size);
}

/* Seventeen of these add and multiply exactly in any order, so that one order can be the model. */
static void draw_exact(const struct atomic_type *type, uint64_t *random, uint8_t *element)
{
    static const long double values[] = {1, -1, 2, -2, 0.5L, -0.5L, 1};
    long double value = random_below(random, 24) ? values[random_below(random, COUNT(values))] : 0;
    bool imaginary = random_below(random, 2);
    size_t part = type->size / 2;

    if (type->family == REAL) {
        store_part(element, type->size, value);
    } else {
        store_part(element, part, imaginary ? 0 : value);
        store_part(element + part, part, imaginary ? value : 0);
    }
}

static void draw(const struct call *call, uint8_t *input, size_t size, uint64_t seed)
{
    if (call->type == &usual_type && size > 0) {
        fill_pattern(input, size, seed);
        return;
    }
    for (size_t at = 0; at < size; at += call->type->size) {
        if (call->type->family >= REAL)
            draw_exact(call->type, &seed, input + at);
        else
            model_draw(call->type, &seed, input + at);
    }
}

static void combine(const struct call *call, uint8_t *sum, const uint8_t *operand)
{
    for (size_t at = 0, size = block_size(call); at < size; at += call->type->size) {
        uint32_t a, b;
        if (call->type != &usual_type || call->op != FI_SUM) {
            model_apply(call->type, call->op, sum + at, operand + at, operand + at);
            continue;
        }
        memcpy(&a, sum + at, sizeof a);
        memcpy(&b, operand + at, sizeof b);
        a += b;
        memcpy(sum + at, &a, sizeof a);
    }
}

static void model(const struct call *call, size_t rank, uint8_t *wanted)
{
    size_t block = block_size(call);
    size_t ours = input_size(call, call->root) > block ? rank * block : 0;

    if (call->kind == FI_BROADCAST || call->kind == FI_SCATTER) {
        memcpy(wanted, call->inputs[call->root] + ours, block);
    } else if (call->kind == FI_ALLREDUCE && rank > 0) {
        memcpy(wanted, call->wanted[0], block);
    } else if (reduces(call)) {
        memcpy(wanted, call->inputs[0] + ours, block);
        for (size_t other = 1; other < call->members; other++)
            combine(call, wanted, call->inputs[other] + ours);
    } else {
        for (size_t other = 0; other < call->members; other++)
            memcpy(wanted + other * block, call->inputs[other] + ours, block);
    }
}

/* Blank, misaligned and with a blank byte on each side; NULL for no bytes. */
static uint8_t *new_buffer(uint8_t **memory, size_t size)
{
    *memory = malloc(size + 2);
    CHECK(*memory);
    fill_blank(*memory, size + 2);
    return size ? *memory + 1 : NULL;
}

static void lay_out(struct call *call, size_t rank)
{
    size_t in = input_size(call, rank), out = result_size(call, rank);
    bool shared = call->kind == FI_BROADCAST ? rank == call->root : call->in_place && in && out;

    call->inputs[rank] = new_buffer(&call->memory[2 * rank], shared && out > in ? out : in);
    call->results[rank] = new_buffer(&call->memory[2 * rank + 1], shared ? 0 : out);
    if (!shared)
        return;
    call->results[rank] = call->inputs[rank];
    if (out > in)
        call->inputs[rank] += rank * in;
    else if (call->kind == FI_SCATTER)
        call->results[rank] += rank * out;
}

void call_prepare(struct call *call, size_t members, uint64_t seed)
{
    call->members = members;
    call->type = call->type ? call->type : &usual_type;
    for (size_t rank = 0; rank < members; rank++) {
        lay_out(call, rank);
        draw(call, call->inputs[rank], input_size(call, rank), seed * MEMBERS_MOST + rank + 1);
    }
    for (size_t rank = 0; rank < members; rank++) {
        new_buffer(&call->wanted[rank], result_size(call, rank));
        if (result_size(call, rank) > 0)
            model(call, rank, call->wanted[rank]);
    }
}

static ssize_t post(const struct call *call, struct fid_ep *ep, fi_addr_t group, void *in,
                    void *out, void *context)
{
    enum fi_datatype type = call->type->datatype;
    size_t count = call->count;

    switch (call->kind) {
    case FI_BARRIER:
        return fi_barrier(ep, group, context);
    case FI_BROADCAST:
        return fi_broadcast(ep, out, count, NULL, group, call->root, type, 0, context);
    case FI_ALLTOALL:
        return fi_alltoall(ep, in, count, NULL, out, NULL, group, type, 0, context);
    case FI_ALLREDUCE:
        return fi_allreduce(ep, in, count, NULL, out, NULL, group, type, call->op, 0, context);
    case FI_ALLGATHER:
        return fi_allgather(ep, in, count, NULL, out, NULL, group, type, 0, context);
    case FI_REDUCE_SCATTER:
        return fi_reduce_scatter(ep, in, count, NULL, out, NULL, group, type, call->op, 0, context);
    case FI_REDUCE:
        return fi_reduce(ep, in, count, NULL, out, NULL, group, call->root, type, call->op, 0,
                         context);
    case FI_SCATTER:
        return fi_scatter(ep, in, count, NULL, out, NULL, group, call->root, type, 0, context);
    default:
        return fi_gather(ep, in, count, NULL, out, NULL, group, call->root, type, 0, context);
    }
}

void call_post(struct call *call, const struct member *member, size_t rank)
{
    CHECK_OK(post(call, member->node->ep, fi_mc_addr(member->group), call->inputs[rank],
                  call->results[rank], expect(&call->ops[rank])));
}

void call_post_all(struct call *call, const struct team *team)
{
    for (size_t rank = 0; rank < team->size; rank++)
        call_post(call, &team->members[rank], rank);
}

static void check_result(const struct call *call, size_t rank)
{
    const uint8_t *result = call->results[rank];
    size_t size = result_size(call, rank);

    if (size == 0)
        return;
    if (call->type->family < REAL || !reduces(call))
        CHECK_SAME(result, call->wanted[rank], size);
    else
        for (size_t at = 0; at < size; at += call->type->size)
            CHECK(model_equal(call->type, result + at, call->wanted[rank] + at));
    if (!call->in_place) {
        CHECK_BLANK(result - 1, 1);
        CHECK_BLANK(result + size, 1);
    }
}

void call_check(struct call *call)
{
    for (size_t rank = 0; rank < call->members; rank++) {
        trying("collective %d at member %zu of %zu: count %zu, type %d, op %d, root %zu%s",
               call->kind, rank, call->members, call->count, call->type->datatype, call->op,
               call->root, call->in_place ? ", in place" : "");
        FINISH(&call->ops[rank]);
        CHECK_EQ(call->ops[rank].entry.flags, FI_COLLECTIVE);
        check_result(call, rank);
    }
    call_free(call);
}

void call_free(struct call *call)
{
    for (size_t rank = 0; rank < call->members; rank++) {
        free(call->memory[2 * rank]);
        free(call->memory[2 * rank + 1]);
        free(call->wanted[rank]);
    }
}

void call_run(struct call call, const struct team *team)
{
    static uint64_t seed;

    call_prepare(&call, team->size, ++seed);
    call_post_all(&call, team);
    call_check(&call);
}
