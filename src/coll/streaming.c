/* Algorithms that keep every link busy with bytes that must cross it. Data to be reduced or passed
 * on goes in pieces that stay in the cache meanwhile, several at a time to hide the round trips. */
#include "coll/plan.h"

enum {
    /* Large enough for a local member to take with one direct read, which spares a copy. */
    RING_PIECE_LEAST = 512 * RS_KIB,
    RING_LANES = 2,
    CHAIN_PIECE_SIZE = 128 * RS_KIB,
    /* How many pieces a member of a chain asks for ahead of the one that it passes on. */
    CHAIN_LEAD = 2,
    CHAIN_SLOTS = 2 * CHAIN_LEAD + 2,
    /* More large blocks at once would only compete for the wire. */
    PEERS_AT_ONCE = 8,
    SMALL_PEERS_AT_ONCE = 64,
};

struct range {
    size_t start, size;
};

/* One of so many parts, which are whole elements and differ by one element at most. */
static struct range part_of(const struct rs_schedule *plan, struct range whole, size_t parts,
                            size_t index)
{
    size_t element = rs_arithmetic_size(plan->call.type);
    size_t each = whole.size / element / parts;
    size_t longer = whole.size / element % parts;

    return (struct range){whole.start + (index * each + rs_min(index, longer)) * element,
                          (each + (index < longer)) * element};
}

/* A ring cuts a buffer into a block for each member, and each block into pieces. A piece gathers
 * everyone's share on its way round to its block's owner, and then may go round once more. */
struct ring {
    const char *input;
    struct range whole;
    size_t lanes, pieces;
    char *slots; /* two for each lane: one is filled while the other is sent */
    size_t slot_size;
};

static struct range ring_block(const struct rs_schedule *plan, struct range whole, uint32_t member)
{
    const struct rs_extent *blocks = plan->call.blocks;

    return blocks ? (struct range){(size_t)blocks[member].start, blocks[member].size}
                  : part_of(plan, whole, plan->members, member);
}

static struct range largest_block(const struct rs_schedule *plan, struct range whole)
{
    struct range largest = ring_block(plan, whole, 0);

    for (uint32_t member = 1; plan->call.blocks && member < plan->members; member++)
        if (ring_block(plan, whole, member).size > largest.size)
            largest = ring_block(plan, whole, member);
    return largest;
}

static bool ring_open(struct rs_schedule *plan, struct ring *ring, const char *input, size_t size)
{
    struct range whole = {0, size};
    struct range largest = largest_block(plan, whole);
    size_t pieces = rs_max(largest.size / RING_PIECE_LEAST, 1);
    size_t lanes = rs_min(pieces, RING_LANES);

    *ring = (struct ring){input, whole, lanes, pieces - pieces % lanes, NULL, 0};
    ring->slot_size = part_of(plan, largest, ring->pieces, 0).size;
    ring->slots = rs_plan_scratch(plan, RS_SCRATCH_WORK, 2 * lanes * ring->slot_size);
    rs_plan_wait(plan, 0);
    return ring->slots != NULL;
}

/* What we send in a round, which is also what we received in the one before. */
static struct range ring_piece(const struct rs_schedule *plan, const struct ring *ring,
                               uint32_t round, size_t piece)
{
    uint32_t block = rs_plan_behind(plan, (round + 1) % plan->members);

    return part_of(plan, ring_block(plan, ring->whole, block), ring->pieces, piece);
}

static char *ring_slot(const struct ring *ring, uint32_t round, size_t piece)
{
    return ring->slots + (piece % ring->lanes * 2 + round % 2) * ring->slot_size;
}

typedef void ring_exchange(struct rs_schedule *plan, const struct ring *ring, uint32_t round,
                           size_t piece);

static void run_ring(struct rs_schedule *plan, const char *input, size_t size, uint32_t rounds,
                     ring_exchange *exchange)
{
    struct ring ring;

    if (!ring_open(plan, &ring, input, size))
        return;
    for (size_t first = 0; first < ring.pieces; first += ring.lanes) {
        for (uint32_t round = 0; round < rounds; round++) {
            for (size_t piece = first; piece < first + ring.lanes; piece++) {
                /* An exchange is two steps, and waits for the one before in its own lane. */
                rs_plan_wait(plan, 2 * (ring.lanes - 1));
                exchange(plan, &ring, round, piece);
            }
        }
    }
}

static void allreduce_exchange(struct rs_schedule *plan, const struct ring *ring, uint32_t round,
                               size_t piece)
{
    struct range out = ring_piece(plan, ring, round, piece);
    struct range in = ring_piece(plan, ring, round + 1, piece);
    char *result = plan->call.result;

    rs_plan_send(plan, rs_plan_ahead(plan, 1), (round ? result : ring->input) + out.start,
                 out.size);
    if (round < plan->members - 1)
        rs_plan_reduce(plan, rs_plan_behind(plan, 1), result + in.start, ring->input + in.start,
                       ring_slot(ring, 0, piece), in.size);
    else
        rs_plan_receive(plan, rs_plan_behind(plan, 1), result + in.start, in.size);
}

void rs_plan_ring_allreduce(struct rs_schedule *plan)
{
    run_ring(plan, plan->call.input, plan->call.size, 2 * (plan->members - 1), allreduce_exchange);
}

static void reduce_scatter_exchange(struct rs_schedule *plan, const struct ring *ring,
                                    uint32_t round, size_t piece)
{
    struct range out = ring_piece(plan, ring, round, piece);
    struct range in = ring_piece(plan, ring, round + 1, piece);
    char *slot = ring_slot(ring, round, piece);
    bool last = round == plan->members - 2;

    rs_plan_send(plan, rs_plan_ahead(plan, 1),
                 round ? ring_slot(ring, round - 1, piece) : ring->input + out.start, out.size);
    rs_plan_reduce(plan, rs_plan_behind(plan, 1),
                   last ? plan->call.result +
                              (in.start - ring_block(plan, ring->whole, plan->rank).start)
                        : slot,
                   ring->input + in.start, slot, in.size);
}

void rs_plan_ring_reduce_scatter(struct rs_schedule *plan, const char *input)
{
    run_ring(plan, input, rs_plan_total(plan), plan->members - 1, reduce_scatter_exchange);
}

void rs_plan_ring_allgather(struct rs_schedule *plan)
{
    struct rs_extent out = rs_plan_block(plan, plan->rank);
    char *blocks = plan->call.result;

    rs_plan_copy(plan, blocks + out.start, plan->call.input, out.size);
    for (uint32_t round = 1; round < plan->members; round++) {
        struct rs_extent in = rs_plan_block(plan, rs_plan_behind(plan, round));

        rs_plan_wait(plan, 0);
        rs_plan_send(plan, rs_plan_ahead(plan, 1), blocks + out.start, out.size);
        rs_plan_receive(plan, rs_plan_behind(plan, 1), blocks + in.start, in.size);
        out = in;
    }
}

/* A chain passes pieces from each member to the next in rank. */
struct chain {
    bool first, last;
    size_t pieces;
    char *slots; /* for a reduction, and NULL for a broadcast */
    size_t slot_size;
};

/* Enough pieces for most of the chain to be busy most of the time. */
static size_t chain_pieces(const struct rs_schedule *plan)
{
    size_t size = plan->call.size;
    size_t piece =
        rs_clamp(size / plan->members / 2, RS_COLLECTIVE_EAGER_SIZE * 2, CHAIN_PIECE_SIZE);

    return rs_divide_up(size, piece);
}

static struct range chain_piece(const struct rs_schedule *plan, size_t pieces, size_t piece)
{
    return part_of(plan, (struct range){0, plan->call.size}, pieces, piece);
}

static char *chain_slot(const struct chain *chain, size_t piece)
{
    return chain->slots + piece % CHAIN_SLOTS * chain->slot_size;
}

static void chain_take(struct rs_schedule *plan, const struct chain *chain, size_t piece)
{
    const struct rs_collective *call = &plan->call;
    struct range range = chain_piece(plan, chain->pieces, piece);
    uint32_t from = rs_plan_behind(plan, 1);

    if (chain->slots)
        rs_plan_reduce(plan, from,
                       chain->last ? call->result + range.start : chain_slot(chain, piece),
                       call->input + range.start, chain_slot(chain, piece), range.size);
    else
        rs_plan_receive(plan, from, call->result + range.start, range.size);
}

static void chain_pass(struct rs_schedule *plan, const struct chain *chain, size_t piece)
{
    struct range range = chain_piece(plan, chain->pieces, piece);
    const char *source = !chain->slots  ? plan->call.result + range.start
                         : chain->first ? plan->call.input + range.start
                                        : chain_slot(chain, piece);

    rs_plan_send(plan, rs_plan_ahead(plan, 1), source, range.size);
}

/* Every turn is two steps, empty ones if need be, so that a fixed distance back is the receive of
 * the piece to pass on, and before that the send that frees the next slot. */
static void run_chain(struct rs_schedule *plan, const struct chain *chain)
{
    rs_plan_wait(plan, 0);
    for (size_t turn = 0; turn < chain->pieces + CHAIN_LEAD; turn++) {
        if (!chain->first && turn < chain->pieces)
            chain_take(plan, chain, turn);
        else
            rs_plan_copy(plan, NULL, NULL, 0);
        rs_plan_wait(plan, 2 * CHAIN_LEAD);
        if (!chain->last && turn >= CHAIN_LEAD)
            chain_pass(plan, chain, turn - CHAIN_LEAD);
        else
            rs_plan_copy(plan, NULL, NULL, 0);
    }
}

void rs_plan_chain_broadcast(struct rs_schedule *plan)
{
    uint32_t relative = rs_plan_relative_rank(plan);

    run_chain(plan, &(struct chain){.first = relative == 0,
                                    .last = relative == plan->members - 1,
                                    .pieces = chain_pieces(plan)});
}

void rs_plan_chain_reduce(struct rs_schedule *plan)
{
    uint32_t relative = rs_plan_relative_rank(plan);
    struct chain chain = {
        .first = relative == 1, .last = relative == 0, .pieces = chain_pieces(plan)};

    chain.slot_size = chain_piece(plan, chain.pieces, 0).size;
    chain.slots = rs_plan_scratch(plan, RS_SCRATCH_WORK, CHAIN_SLOTS * chain.slot_size);
    if (chain.slots)
        run_chain(plan, &chain);
}

/* In the rest, both sides know a block's size, so an empty one needs no message. */

static size_t peers_at_once(size_t size)
{
    return size > RS_COLLECTIVE_EAGER_SIZE ? PEERS_AT_ONCE : SMALL_PEERS_AT_ONCE;
}

static void send_block(struct rs_schedule *plan, uint32_t to, const char *buffer,
                       struct rs_extent block)
{
    if (block.size > 0)
        rs_plan_send(plan, to, buffer + block.start, block.size);
}

static void receive_block(struct rs_schedule *plan, uint32_t from, char *buffer,
                          struct rs_extent block)
{
    if (block.size > 0)
        rs_plan_receive(plan, from, buffer + block.start, block.size);
}

static struct rs_extent own_buffer(const struct rs_schedule *plan)
{
    return (struct rs_extent){0, rs_plan_block(plan, plan->rank).size};
}

void rs_plan_direct_gather(struct rs_schedule *plan)
{
    const struct rs_collective *call = &plan->call;
    struct rs_extent own = rs_plan_block(plan, plan->rank);

    rs_plan_wait(plan, 0);
    if (plan->rank != call->root) {
        send_block(plan, call->root, call->input, own_buffer(plan));
        return;
    }
    rs_plan_copy(plan, call->result + own.start, call->input, own.size);
    for (uint32_t distance = 1; distance < plan->members; distance++) {
        uint32_t from = rs_plan_ahead(plan, distance);
        rs_plan_wait(plan, peers_at_once(rs_plan_block(plan, from).size) - 1);
        receive_block(plan, from, call->result, rs_plan_block(plan, from));
    }
}

void rs_plan_direct_scatter(struct rs_schedule *plan)
{
    const struct rs_collective *call = &plan->call;
    struct rs_extent own = rs_plan_block(plan, plan->rank);

    rs_plan_wait(plan, 0);
    if (plan->rank != call->root) {
        receive_block(plan, call->root, call->result, own_buffer(plan));
        return;
    }
    for (uint32_t distance = 1; distance < plan->members; distance++) {
        uint32_t to = rs_plan_ahead(plan, distance);
        rs_plan_wait(plan, peers_at_once(rs_plan_block(plan, to).size) - 1);
        send_block(plan, to, call->input, rs_plan_block(plan, to));
    }
    rs_plan_wait(plan, 0);
    rs_plan_copy(plan, call->result, call->input + own.start, own.size);
}

static struct rs_extent result_block(const struct rs_schedule *plan, uint32_t member)
{
    return plan->call.result_blocks ? plan->call.result_blocks[member]
                                    : rs_plan_block(plan, member);
}

void rs_plan_pairwise_alltoall(struct rs_schedule *plan, const char *input)
{
    struct rs_extent out = rs_plan_block(plan, plan->rank), in = result_block(plan, plan->rank);

    rs_plan_copy(plan, plan->call.result + in.start, input + out.start, rs_min(in.size, out.size));
    for (uint32_t distance = 1; distance < plan->members; distance++) {
        uint32_t to = rs_plan_ahead(plan, distance);
        uint32_t from = rs_plan_behind(plan, distance);

        out = rs_plan_block(plan, to);
        rs_plan_wait(plan, 2 * (peers_at_once(out.size) - 1));
        send_block(plan, to, input, out);
        receive_block(plan, from, plan->call.result, result_block(plan, from));
    }
}
