/* Blocking collectives against a plain model, over seeded communicators, counts, types, roots and
 * MPI_IN_PLACE. Every rank can work out what every other holds, so no message checks another.
 *
 *   collectives SEED ROUNDS
 *
 * It prints a digest of sums that round, which must be the same in every run of one layout. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

enum { UNTOUCHED = -7, CALLS_PER_COMM = 40, RANKS_MOST = 64 };

static MPI_Comm comm;
static int me, members;
static uint64_t state, digest;
static int call;
static MPI_Datatype spaced, pair_of_spaced;

/* All ranks draw the same numbers. */
static int draw(int limit)
{
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((state >> 33) % (uint64_t)limit);
}

static int hashed(int a, int b, int c)
{
    uint64_t x = ((((uint64_t)call * 1021 + (uint64_t)a) * 1031 + (uint64_t)b) << 24) + (uint64_t)c;

    x *= UINT64_C(0x9e3779b97f4a7c15);
    return (int)((x ^ x >> 31) * UINT64_C(0xbf58476d1ce4e5b9) >> 40);
}

/* Around every size at which an algorithm or a slot changes. */
static int draw_count(int parts)
{
    static const int limits[] = {3, 3, 70, 70, 600, 2200, 9000, 40000, 300000};
    static const int edges[] = {60, 1024, 8192, 12288, 32768, 65536};
    int count =
        draw(5) ? draw(limits[draw(COUNT(limits))]) : edges[draw(COUNT(edges))] + draw(3) - 1;

    return count * parts > 600000 ? count / parts : count;
}

/* Memory ends at a page that cannot be touched. Addresses come round again, as in real programs. */
static size_t pages_for(size_t size)
{
    size_t page = (size_t)getpagesize();

    return (size + page - 1) / page * page;
}

static void *fenced(size_t size)
{
    char *memory = mmap(NULL, pages_for(size) + pages_for(1), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(memory != MAP_FAILED && mprotect(memory + pages_for(size), 1, PROT_NONE) == 0);
    return memory + pages_for(size) - size;
}

static void protect(void *memory, size_t size, int access)
{
    require(mprotect((char *)memory + size - pages_for(size), pages_for(size), access) == 0);
}

static void unfence(void *memory, size_t size)
{
    munmap((char *)memory + size - pages_for(size), pages_for(size) + pages_for(1));
}

/* Blocks of ints, which each rank lays out in a way of its own. */
struct buffer {
    int *memory;
    MPI_Datatype type;
    int stride, length;
    int counts[RANKS_MOST], offsets[RANKS_MOST];
};

/* Irregular blocks may also lie backwards, with gaps. */
static struct buffer buffer_of(int blocks, const int *counts, bool irregular, int salt)
{
    struct buffer buffer = {.stride = hashed(me, salt, 0) % 3 ? 1 : 2};
    bool scattered = irregular && hashed(me, salt, 1) % 2;

    buffer.type = buffer.stride == 1 ? MPI_INT : spaced;
    for (int i = 0; i < blocks; i++) {
        int block = scattered ? blocks - 1 - i : i;
        buffer.counts[block] = counts[block];
        buffer.offsets[block] = buffer.length + scattered;
        buffer.length = buffer.offsets[block] + counts[block];
    }
    buffer.length = buffer.length * buffer.stride + 1;
    buffer.memory = fenced(sizeof(int) * (size_t)buffer.length);
    for (int i = 0; i < buffer.length; i++)
        buffer.memory[i] = UNTOUCHED;
    return buffer;
}

static int *element(const struct buffer *buffer, int block, int index)
{
    return &buffer->memory[(size_t)(buffer->offsets[block] + index) * (size_t)buffer->stride];
}

static void put(const struct buffer *buffer, int block, int from, int to)
{
    for (int i = 0; i < buffer->counts[block]; i++)
        *element(buffer, block, i) = hashed(from, to, i);
}

static void take(const struct buffer *buffer, int block, int from, int to)
{
    for (int i = 0; i < buffer->counts[block]; i++) {
        require(*element(buffer, block, i) == hashed(from, to, i));
        *element(buffer, block, i) = UNTOUCHED;
    }
}

/* Once all that is due has been taken, nothing may be left. */
static void close_buffer(const struct buffer *buffer)
{
    for (int i = 0; i < buffer->length; i++)
        require(buffer->memory[i] == UNTOUCHED);
    unfence(buffer->memory, sizeof(int) * (size_t)buffer->length);
}

static void allow_writes(const struct buffer *buffer, bool allowed)
{
    protect(buffer->memory, sizeof(int) * (size_t)buffer->length,
            PROT_READ | (allowed ? PROT_WRITE : 0));
}

static int uneven(int count, int a, int b)
{
    return hashed(a, b, -1) % 4 ? hashed(a, b, -2) % (count + 1) : 0;
}

static void draw_counts(int *counts, bool irregular)
{
    int count = draw_count(members);

    for (int i = 0; i < members; i++)
        counts[i] = irregular ? uneven(count, i, 0) : count;
}

static void broadcast(void)
{
    int count = draw_count(1) & ~1, root = draw(members);
    struct buffer buffer = buffer_of(1, &count, false, 0);

    if (me == root)
        put(&buffer, 0, root, 0);
    allow_writes(&buffer, me != root);
    if (buffer.stride == 2)
        MPI_Bcast(buffer.memory, count / 2, pair_of_spaced, root, comm);
    else
        MPI_Bcast(buffer.memory, count, MPI_INT, root, comm);
    allow_writes(&buffer, true);
    take(&buffer, 0, root, 0);
    close_buffer(&buffer);
}

static void gather(void)
{
    bool to_all = draw(2), irregular = draw(2), in_place = draw(2);
    int counts[RANKS_MOST] = {0}, root = draw(members);

    draw_counts(counts, irregular);
    in_place &= to_all || me == root;

    struct buffer in = buffer_of(1, &counts[me], false, 0);
    struct buffer out = buffer_of(members, counts, irregular, 1);
    void *input = in_place ? MPI_IN_PLACE : in.memory;

    put(&in, 0, me, 0);
    if (in_place)
        put(&out, me, me, 0);
    allow_writes(&in, false);
    if (to_all && irregular)
        MPI_Allgatherv(input, counts[me], in.type, out.memory, counts, out.offsets, out.type, comm);
    else if (to_all)
        MPI_Allgather(input, counts[me], in.type, out.memory, counts[0], out.type, comm);
    else if (irregular)
        MPI_Gatherv(input, counts[me], in.type, out.memory, me == root ? counts : NULL,
                    me == root ? out.offsets : NULL, out.type, root, comm);
    else
        MPI_Gather(input, counts[me], in.type, me == root ? out.memory : NULL, counts[0], out.type,
                   root, comm);
    for (int from = 0; (to_all || me == root) && from < members; from++)
        take(&out, from, from, 0);
    allow_writes(&in, true);
    take(&in, 0, me, 0);
    close_buffer(&in);
    close_buffer(&out);
}

static void scatter(void)
{
    bool irregular = draw(2), in_place = draw(2);
    int counts[RANKS_MOST] = {0}, root = draw(members);

    draw_counts(counts, irregular);
    in_place &= me == root;

    struct buffer in = buffer_of(members, counts, irregular, 0);
    struct buffer out = buffer_of(1, &counts[me], false, 1);
    void *result = in_place ? MPI_IN_PLACE : out.memory;

    for (int to = 0; me == root && to < members; to++)
        put(&in, to, root, to);
    allow_writes(&in, false);
    if (irregular)
        MPI_Scatterv(in.memory, me == root ? counts : NULL, me == root ? in.offsets : NULL, in.type,
                     result, counts[me], out.type, root, comm);
    else
        MPI_Scatter(me == root ? in.memory : NULL, counts[0], in.type, result, counts[me], out.type,
                    root, comm);
    allow_writes(&in, true);
    if (!in_place)
        take(&out, 0, root, me);
    for (int to = 0; me == root && to < members; to++)
        take(&in, to, root, to);
    close_buffer(&in);
    close_buffer(&out);
}

static void all_to_all(void)
{
    bool irregular = draw(2), in_place = draw(2);
    int count = draw_count(members), sent[RANKS_MOST] = {0}, received[RANKS_MOST] = {0};

    for (int other = 0; other < members; other++) {
        received[other] = !irregular ? count
                          : in_place ? uneven(count, me + other, me * other)
                                     : uneven(count, other, me);
        sent[other] = irregular && !in_place ? uneven(count, me, other) : received[other];
    }

    struct buffer in = buffer_of(members, sent, irregular, 0);
    struct buffer out = buffer_of(members, received, irregular, 1);
    void *input = in_place ? MPI_IN_PLACE : in.memory;

    for (int to = 0; to < members; to++)
        put(in_place ? &out : &in, to, me, to);
    allow_writes(&in, false);
    if (irregular)
        MPI_Alltoallv(input, sent, in.offsets, in.type, out.memory, received, out.offsets, out.type,
                      comm);
    else
        MPI_Alltoall(input, count, in.type, out.memory, count, out.type, comm);
    allow_writes(&in, true);
    for (int other = 0; other < members; other++) {
        take(&out, other, other, me);
        if (!in_place)
            take(&in, other, me, other);
    }
    close_buffer(&in);
    close_buffer(&out);
}

/* Reductions. Operands are small whole numbers, which every type holds and no order changes. */

/* clang-format off */
#define TYPES(X) \
    X(0, double, MPI_DOUBLE) X(1, float, MPI_FLOAT) X(2, long double, MPI_LONG_DOUBLE) \
    X(3, int, MPI_INT) X(4, long, MPI_LONG) X(5, short, MPI_SHORT) \
    X(6, signed char, MPI_SIGNED_CHAR) X(7, uint16_t, MPI_UINT16_T) X(8, unsigned, MPI_UNSIGNED)
#define HANDLE(index, name, handle) handle,
#define STORE(index, name, handle) case index: ((name *)memory)[at] = (name)value; break;
#define LOAD(index, name, handle) case index: return (long)((const name *)memory)[at];
/* clang-format on */

enum { FIRST_INTEGER = 3, FIRST_UNSIGNED = 7, TYPE_COUNT = 9 };
enum { SUM, MIN, MAX, PRODUCT, BXOR, BOR, BAND, LAND, LOR, LXOR, OPS };

static void store(int type, void *memory, int at, long value)
{
    switch (type) {
        TYPES(STORE)
    }
}

static long load(int type, const void *memory, int at)
{
    switch (type) {
        TYPES(LOAD)
    }
    abort();
}

static long operand(int type, int op, int from, int at)
{
    int value = hashed(from, 0, at) % 4;

    if (op == PRODUCT)
        return from < 3 ? value : 1;
    return type < FIRST_UNSIGNED ? value - 2 : value;
}

static long apply(int op, long a, long b)
{
    const long results[] = {a + b,  a < b ? a : b, a > b ? a : b, op == PRODUCT ? a * b : 0,
                            a ^ b,  a | b,         a & b,         a && b,
                            a || b, !a != !b};

    return results[op];
}

static void check_reduced(int type, int op, const void *result, int first, int count)
{
    for (int i = 0; i < count; i++) {
        long due = operand(type, op, 0, first + i);
        for (int from = 1; from < members; from++)
            due = apply(op, due, operand(type, op, from, first + i));
        require(load(type, result, i) == due);
    }
}

static void reduce(void)
{
    enum { TO_ALL, TO_ROOT, EVENLY, UNEVENLY };
    const MPI_Datatype types[] = {TYPES(HANDLE)};
    const MPI_Op ops[] = {MPI_SUM, MPI_MIN,  MPI_MAX,  MPI_PROD, MPI_BXOR,
                          MPI_BOR, MPI_BAND, MPI_LAND, MPI_LOR,  MPI_LXOR};
    int type = draw(TYPE_COUNT), op = draw(type < FIRST_INTEGER ? BXOR : OPS);
    int kind = draw(4), root = draw(members), counts[RANKS_MOST] = {0};
    bool in_place = draw(2) && (kind != TO_ROOT || me == root);
    int first = 0, total = draw_count(1);

    draw_counts(counts, kind == UNEVENLY);
    for (int i = 0; kind >= EVENLY && i < members; i++) {
        total = i == 0 ? counts[0] : total + counts[i];
        first += i < me ? counts[i] : 0;
    }

    int width;
    MPI_Type_size(types[type], &width);

    size_t size = (size_t)width * (size_t)total;
    size_t result_size = kind >= EVENLY ? (size_t)width * (size_t)counts[me] : size;
    void *own = fenced(size);
    void *result = in_place ? own : fenced(result_size);
    void *input = in_place ? MPI_IN_PLACE : own;

    for (int i = 0; i < total; i++)
        store(type, own, i, operand(type, op, me, i));
    if (!in_place)
        protect(own, size, PROT_READ);
    if (kind == TO_ALL)
        MPI_Allreduce(input, result, total, types[type], ops[op], comm);
    else if (kind == TO_ROOT)
        MPI_Reduce(input, me == root ? result : NULL, total, types[type], ops[op], root, comm);
    else if (kind == EVENLY)
        MPI_Reduce_scatter_block(input, result, counts[0], types[type], ops[op], comm);
    else
        MPI_Reduce_scatter(input, result, counts, types[type], ops[op], comm);
    if (members > 1 && (kind != TO_ROOT || me == root))
        check_reduced(type, op, result, first, kind >= EVENLY ? counts[me] : total);
    if (!in_place)
        unfence(result, result_size);
    unfence(own, size);
}

/* Each pair is the map x -> ax + b, and these compose in one order only. */
static void compose(void *left, void *right, int *count, MPI_Datatype *type)
{
    const unsigned *first = left;
    unsigned *second = right;

    require(*type == MPI_2INT);
    for (int i = 0; i < 2 * *count; i += 2) {
        second[i + 1] += second[i] * first[i + 1];
        second[i] *= first[i];
    }
}

static void reduce_in_order(void)
{
    int count = draw(3000) + 1;
    unsigned *maps = allocate(2 * sizeof *maps * (size_t)count);
    MPI_Op op;

    for (int i = 0; i < 2 * count; i++)
        maps[i] = (unsigned)hashed(me, 0, i);
    MPI_Op_create(compose, false, &op);
    MPI_Allreduce(MPI_IN_PLACE, maps, count, MPI_2INT, op, comm);
    MPI_Op_free(&op);
    for (int i = 0; i < 2 * count; i += 2) {
        unsigned x = 1;
        for (int from = 0; from < members; from++)
            x = (unsigned)hashed(from, 0, i) * x + (unsigned)hashed(from, 0, i + 1);
        require(maps[i] + maps[i + 1] == x);
    }
    free(maps);
}

static void sum_with_rounding(void)
{
    int count = draw_count(1);
    double *sums = allocate(sizeof *sums * (size_t)count);
    uint64_t own = 0, next, bits;

    for (int i = 0; i < count; i++)
        sums[i] = 1.0 / (1 + hashed(me, 0, i));
    MPI_Allreduce(MPI_IN_PLACE, sums, count, MPI_DOUBLE, MPI_SUM, comm);
    for (int i = 0; i < count; i++) {
        memcpy(&bits, &sums[i], sizeof bits);
        own = own * 31 + bits;
    }
    MPI_Sendrecv(&own, 1, MPI_UINT64_T, (me + members - 1) % members, 0, &next, 1, MPI_UINT64_T,
                 (me + 1) % members, 0, comm, MPI_STATUS_IGNORE);
    require(next == own);
    digest = digest * 31 + own;
    free(sums);
}

/* A message that was sent to a rank before it entered is known to it, since it has been received.
 */
static void barrier(void)
{
    int late = draw(members), entered = 0;
    MPI_Request request;

    if (members == 1)
        return;
    if (me == late) {
        MPI_Ssend(NULL, 0, MPI_INT, (late + 1) % members, 1, comm);
    } else if (me == (late + 1) % members) {
        MPI_Irecv(NULL, 0, MPI_INT, late, 1, comm, &request);
        MPI_Barrier(comm);
        MPI_Test(&request, &entered, MPI_STATUS_IGNORE);
        require(entered);
        return;
    }
    MPI_Barrier(comm);
}

/* All ranks in order, all in a shuffle, or a part of them. */
static void choose_comm(void)
{
    int way = draw(3);

    MPI_Comm_split(WORLD, way == 2 ? hashed(rank, 0, 0) % 3 == 0 : 0,
                   way == 1 ? hashed(rank, 0, 1) : rank, &comm);
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
}

int main(int argc, char **argv)
{
    static void (*const checks[])(void) = {
        broadcast, gather, gather, scatter,         all_to_all,        all_to_all,
        reduce,    reduce, reduce, reduce_in_order, sum_with_rounding, barrier,
    };

    start(MPI_THREAD_SINGLE);
    require(argc == 3 && ranks <= RANKS_MOST);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Type_contiguous(2, spaced, &pair_of_spaced);
    MPI_Type_commit(&pair_of_spaced);
    for (long round = 0; round < strtol(argv[2], NULL, 10); round++) {
        state = strtoull(argv[1], NULL, 10) * 1000003 + (uint64_t)round;
        choose_comm();
        for (uint64_t last = state; call < (round + 1) * CALLS_PER_COMM; call++) {
            /* Some calls are made again with other data, and some find a rank late. */
            if (hashed(0, 0, 2) % 4 == 0)
                state = last;
            last = state;
            if (hashed(me, 0, 3) % 100 == 0)
                usleep(5000);
            checks[draw(COUNT(checks))]();
        }
        MPI_Comm_free(&comm);
    }
    if (rank == 0)
        printf("digest %016llx\n", (unsigned long long)digest);
    return finish("collectives");
}
