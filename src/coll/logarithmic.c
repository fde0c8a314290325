/* Algorithms whose rounds grow with the logarithm of the group's size. */
#include "coll/plan.h"

void rs_plan_dissemination(struct rs_schedule *plan)
{
    for (uint32_t distance = 1; distance < plan->members; distance *= 2) {
        rs_plan_wait(plan, 0);
        rs_plan_send(plan, rs_plan_ahead(plan, distance), NULL, 0);
        rs_plan_receive(plan, rs_plan_behind(plan, distance), NULL, 0);
    }
}

/* The trees are binomial. A member's subtree is the relative ranks that follow its own, and its
 * children are ahead of it by each power of two below that subtree's size. */
struct tree {
    uint32_t span;   /* the members in our subtree */
    uint32_t parent; /* unless we are the root */
    bool is_root;
};

static struct tree tree_of(const struct rs_schedule *plan)
{
    uint32_t relative = rs_plan_relative_rank(plan);
    uint32_t lowest_bit = relative & -relative;

    if (relative == 0)
        return (struct tree){.span = plan->members, .is_root = true};
    return (struct tree){.span = (uint32_t)rs_min(lowest_bit, plan->members - relative),
                         .parent = rs_plan_behind(plan, lowest_bit)};
}

/* The largest power of two that is at most the number; 0 for 0. */
static uint32_t highest_bit(uint32_t number)
{
    return number ? UINT32_C(1) << (31 - __builtin_clz(number)) : 0;
}

static size_t child_span(struct tree tree, uint32_t distance)
{
    return rs_min(distance, tree.span - distance);
}

void rs_plan_tree_reduce(struct rs_schedule *plan, char *sum, const char *input, size_t size)
{
    struct tree tree = tree_of(plan);
    bool lands = size > RS_COLLECTIVE_EAGER_SIZE && tree.span > 1;
    char *landing = lands ? rs_plan_scratch(plan, RS_SCRATCH_LANDING, size) : NULL;

    for (uint32_t distance = 1; distance < tree.span; distance *= 2) {
        rs_plan_wait(plan, 0);
        rs_plan_reduce(plan, rs_plan_ahead(plan, distance), sum, input, landing, size);
        input = sum;
    }
    rs_plan_wait(plan, 0);
    if (tree.is_root)
        rs_plan_copy(plan, sum, input, size);
    else
        rs_plan_send(plan, tree.parent, input, size);
}

void rs_plan_tree_broadcast(struct rs_schedule *plan, char *buffer, size_t size)
{
    struct tree tree = tree_of(plan);

    rs_plan_wait(plan, 0);
    if (!tree.is_root)
        rs_plan_receive(plan, tree.parent, buffer, size);
    rs_plan_wait(plan, 0);
    for (uint32_t distance = highest_bit(tree.span - 1); distance > 0; distance /= 2)
        rs_plan_send(plan, rs_plan_ahead(plan, distance), buffer, size);
}

/* Members beyond the largest power of two hand their share to one below it, and wait. */
void rs_plan_doubling_allreduce(struct rs_schedule *plan, char *sum, const char *input, size_t size)
{
    uint32_t core = highest_bit(plan->members);
    uint32_t twin = plan->rank ^ core;

    rs_plan_wait(plan, 0);
    if (plan->rank >= core) {
        rs_plan_send(plan, twin, input, size);
        rs_plan_receive(plan, twin, sum, size);
        return;
    }
    if (core == 1 && twin >= plan->members)
        rs_plan_copy(plan, sum, input, size);
    if (twin < plan->members) {
        rs_plan_reduce(plan, twin, sum, input, NULL, size);
        input = sum;
    }
    for (uint32_t bit = 1; bit < core; bit *= 2) {
        rs_plan_wait(plan, 0);
        rs_plan_send(plan, plan->rank ^ bit, input, size);
        rs_plan_reduce(plan, plan->rank ^ bit, sum, input, NULL, size);
        input = sum;
    }
    rs_plan_wait(plan, 0);
    if (twin < plan->members)
        rs_plan_send(plan, twin, sum, size);
}

/* Copies a block for each member, so that block `first` of the source comes first. */
static void rotate(struct rs_schedule *plan, char *target, const char *source, uint32_t first)
{
    size_t head = first * plan->call.size;
    size_t tail = (plan->members - first) * plan->call.size;

    rs_plan_copy(plan, target, source + head, tail);
    rs_plan_copy(plan, target + tail, source, head);
}

void rs_plan_tree_gather(struct rs_schedule *plan)
{
    struct tree tree = tree_of(plan);
    size_t size = plan->call.size;
    char *blocks = rs_plan_scratch(plan, RS_SCRATCH_WORK, tree.span * size);

    if (!blocks)
        return;
    rs_plan_wait(plan, 0);
    rs_plan_copy(plan, blocks, plan->call.input, size);
    for (uint32_t distance = 1; distance < tree.span; distance *= 2)
        rs_plan_receive(plan, rs_plan_ahead(plan, distance), blocks + distance * size,
                        child_span(tree, distance) * size);
    rs_plan_wait(plan, 0);
    if (tree.is_root)
        rotate(plan, plan->call.result, blocks, plan->members - plan->rank);
    else
        rs_plan_send(plan, tree.parent, blocks, tree.span * size);
}

void rs_plan_tree_scatter(struct rs_schedule *plan)
{
    struct tree tree = tree_of(plan);
    size_t size = plan->call.size;
    bool is_leaf = tree.span == 1 && !tree.is_root;
    char *blocks =
        is_leaf ? plan->call.result : rs_plan_scratch(plan, RS_SCRATCH_WORK, tree.span * size);

    if (!blocks)
        return;
    rs_plan_wait(plan, 0);
    if (tree.is_root)
        rotate(plan, blocks, plan->call.input, plan->rank);
    else
        rs_plan_receive(plan, tree.parent, blocks, tree.span * size);
    rs_plan_wait(plan, 0);
    for (uint32_t distance = highest_bit(tree.span - 1); distance > 0; distance /= 2)
        rs_plan_send(plan, rs_plan_ahead(plan, distance), blocks + distance * size,
                     child_span(tree, distance) * size);
    rs_plan_copy(plan, plan->call.result,
                 tree.is_root ? plan->call.input + plan->rank * size : blocks, size);
}

/* Each round doubles the run of blocks that starts with our own. */
void rs_plan_bruck_allgather(struct rs_schedule *plan)
{
    char *blocks = rs_plan_scratch(plan, RS_SCRATCH_WORK, rs_plan_total(plan));

    if (!blocks)
        return;
    rs_plan_wait(plan, 0);
    rs_plan_copy(plan, blocks, plan->call.input, rs_plan_run_size(plan, 0, 1));
    for (uint32_t have = 1; have < plan->members; have *= 2) {
        uint32_t more = (uint32_t)rs_min(have, plan->members - have);
        rs_plan_wait(plan, 0);
        rs_plan_send(plan, rs_plan_behind(plan, have), blocks, rs_plan_run_size(plan, 0, more));
        rs_plan_receive(plan, rs_plan_ahead(plan, have), blocks + rs_plan_run_size(plan, 0, have),
                        rs_plan_run_size(plan, have, more));
    }
    rs_plan_wait(plan, 0);
    if (!plan->call.blocks)
        rotate(plan, plan->call.result, blocks, plan->members - plan->rank);
    for (uint32_t distance = 0; plan->call.blocks && distance < plan->members; distance++) {
        struct rs_extent block = rs_plan_block(plan, rs_plan_ahead(plan, distance));
        rs_plan_copy(plan, plan->call.result + block.start, blocks, block.size);
        blocks += block.size;
    }
}

/* Copies the blocks whose index has a bit set to a parcel, or back. Returns the parcel's size. */
static size_t pack(struct rs_schedule *plan, char *parcel, char *blocks, uint32_t bit, bool back)
{
    size_t packed = 0;

    for (uint32_t index = bit; index < plan->members; index += 2 * bit) {
        char *run = blocks + index * plan->call.size;
        size_t size = rs_min(bit, plan->members - index) * plan->call.size;
        rs_plan_copy(plan, back ? run : parcel + packed, back ? parcel + packed : run, size);
        packed += size;
    }
    return packed;
}

/* A block's index is the distance that it must go, and each round covers one bit of that. */
void rs_plan_bruck_alltoall(struct rs_schedule *plan)
{
    size_t size = plan->call.size;
    size_t whole = plan->members * size;
    char *blocks = rs_plan_scratch(plan, RS_SCRATCH_WORK, 3 * whole);

    if (!blocks)
        return;

    char *outgoing = blocks + whole;
    char *incoming = outgoing + whole;
    rs_plan_wait(plan, 0);
    rotate(plan, blocks, plan->call.input, plan->rank);
    for (uint32_t bit = 1; bit < plan->members; bit *= 2) {
        size_t packed = pack(plan, outgoing, blocks, bit, false);
        rs_plan_send(plan, rs_plan_ahead(plan, bit), outgoing, packed);
        rs_plan_receive(plan, rs_plan_behind(plan, bit), incoming, packed);
        rs_plan_wait(plan, 0);
        pack(plan, incoming, blocks, bit, true);
    }
    for (uint32_t index = 0; index < plan->members; index++)
        rs_plan_copy(plan, plan->call.result + rs_plan_behind(plan, index) * size,
                     blocks + index * size, size);
}
