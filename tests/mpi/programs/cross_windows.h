/* Every one-sided call, in every kind of epoch, on every kind of window. */
#ifndef RS_TESTS_MPI_CROSS_WINDOWS_H
#define RS_TESTS_MPI_CROSS_WINDOWS_H

#include "cross_walk.h"

enum { FLAVOUR, EPOCH, CALL, ORIGIN_SHAPE, TARGET_SHAPE };

enum { CREATED, ALLOCATED, DYNAMIC, FLAVOURS };
static const char *const flavour_names[] = {"created", "allocated", "dynamic"};

enum { FENCE, PSCW, LOCK, LOCK_ALL };
static const char *const epoch_names[] = {"fence", "pscw", "lock", "lock_all"};

/* The request forms follow the plain ones, in the same order. */
enum { PUT, GET, ACC, GET_ACC, RPUT, RGET, RACC, RGET_ACC, FETCH_AND_OP, COMPARE_AND_SWAP };
static const char *const call_names[] = {
    "put",  "get",         "accumulate",      "get_accumulate", "rput",
    "rget", "raccumulate", "rget_accumulate", "fetch_and_op",   "compare_and_swap",
};

enum { ASK_EFFECT, ASK_RESULT_SHAPE, ASK_LOCK };
enum effect { ADDS, REPLACES, KEEPS };
static const char *const effect_names[] = {"adds", "replaces", "keeps"};

static struct window {
    MPI_Win handle;
    word *memory;
    MPI_Aint remote; /* the displacement in bytes of the peer's memory */
} windows[FLAVOURS];

/* The origin's side of a trial. */
struct access {
    const struct trial *trial;
    const struct window *window;
    struct layout origin;
    struct layout result;
    struct layout target;
};

static MPI_Group peer_group;
static word *origin_buffer;
static word *result_buffer;
static word *sums;

static inline bool is_passive(const struct trial *trial)
{
    return trial->on[EPOCH] == LOCK || trial->on[EPOCH] == LOCK_ALL;
}

static inline bool is_request_form(const struct trial *trial)
{
    return trial->on[CALL] >= RPUT && trial->on[CALL] <= RGET_ACC;
}

static inline bool is_one_word(const struct trial *trial)
{
    return trial->on[CALL] >= FETCH_AND_OP;
}

static inline int plain_call_of(const struct trial *trial)
{
    return is_request_form(trial) ? trial->on[CALL] - RPUT : trial->on[CALL];
}

static inline bool is_legal_access(const struct trial *trial)
{
    return is_one_word(trial) ? trial->words == 1 : is_passive(trial) || !is_request_form(trial);
}

static inline bool fetches(const struct trial *trial)
{
    return plain_call_of(trial) != PUT && plain_call_of(trial) != ACC;
}

static inline enum effect effect_of(const struct trial *trial)
{
    switch (plain_call_of(trial)) {
    case PUT:
        return REPLACES;
    case GET:
        return KEEPS;
    case ACC:
        return choose(trial->seed, ASK_EFFECT, 2) ? ADDS : REPLACES;
    case COMPARE_AND_SWAP:
        return choose(trial->seed, ASK_EFFECT, 2) ? REPLACES : KEEPS;
    default:
        return choose(trial->seed, ASK_EFFECT, 3);
    }
}

static inline MPI_Op op_of(const struct trial *trial)
{
    const MPI_Op ops[] = {[ADDS] = MPI_SUM, [REPLACES] = MPI_REPLACE, [KEEPS] = MPI_NO_OP};

    return ops[effect_of(trial)];
}

static inline enum shape result_shape_of(const struct trial *trial)
{
    if (plain_call_of(trial) == GET || !fetches(trial))
        return trial->on[ORIGIN_SHAPE];
    return choose(trial->seed, ASK_RESULT_SHAPE, SHAPES);
}

static inline int describe_access(const struct trial *trial, char *text)
{
    return sprintf(text, " result=%s effect=%s", shape_names[result_shape_of(trial)],
                   effect_names[effect_of(trial)]);
}

static inline const word *old_data(const struct trial *trial)
{
    return data_of(trial->seed);
}

static inline const word *operands(const struct trial *trial)
{
    return data_of(trial->seed + 1);
}

static inline const word *new_data(const struct trial *trial)
{
    const word *old = old_data(trial);
    const word *added = operands(trial);

    if (effect_of(trial) != ADDS)
        return effect_of(trial) == KEEPS ? old : added;
    for (int i = 0; i < trial->words; i++)
        sums[i] = old[i] + added[i];
    return sums;
}

/* These calls take no derived type, so the layouts only move the word. */
static inline void call_on_one_word(const struct access *access, MPI_Aint at)
{
    static word compared;
    const struct trial *trial = access->trial;
    word *from = origin_buffer + GUARD + access->origin.starts[0];
    word *into = result_buffer + GUARD + access->result.starts[0];

    at += access->target.starts[0] * (MPI_Aint)sizeof(word);
    compared = *old_data(trial) + (effect_of(trial) == KEEPS);
    if (trial->on[CALL] == FETCH_AND_OP)
        MPI_Fetch_and_op(from, into, WORD, 1 - rank, at, op_of(trial), access->window->handle);
    else
        MPI_Compare_and_swap(from, &compared, into, WORD, 1 - rank, at, access->window->handle);
}

#define FROM origin_buffer + GUARD, access->origin.count, access->origin.type
#define INTO result_buffer + GUARD, access->result.count, access->result.type
#define TARGET 1 - rank, at, access->target.count, access->target.type

static inline void call_one_sided(const struct access *access, MPI_Request *request)
{
    MPI_Aint at = access->window->remote + GUARD * (MPI_Aint)sizeof(word);
    MPI_Win window = access->window->handle;
    MPI_Op op = op_of(access->trial);

    switch (access->trial->on[CALL]) {
    case PUT:
        MPI_Put(FROM, TARGET, window);
        break;
    case GET:
        MPI_Get(INTO, TARGET, window);
        break;
    case ACC:
        MPI_Accumulate(FROM, TARGET, op, window);
        break;
    case GET_ACC:
        MPI_Get_accumulate(FROM, INTO, TARGET, op, window);
        break;
    case RPUT:
        MPI_Rput(FROM, TARGET, window, request);
        break;
    case RGET:
        MPI_Rget(INTO, TARGET, window, request);
        break;
    case RACC:
        MPI_Raccumulate(FROM, TARGET, op, window, request);
        break;
    case RGET_ACC:
        MPI_Rget_accumulate(FROM, INTO, TARGET, op, window, request);
        break;
    default:
        call_on_one_word(access, at);
    }
}

#undef FROM
#undef INTO
#undef TARGET

static inline void open_access(const struct trial *trial, MPI_Win window)
{
    int lock = choose(trial->seed, ASK_LOCK, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;

    if (is_passive(trial))
        MPI_Barrier(WORLD);
    if (trial->on[EPOCH] == FENCE)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    else if (trial->on[EPOCH] == PSCW)
        MPI_Win_start(peer_group, 0, window);
    else if (trial->on[EPOCH] == LOCK)
        MPI_Win_lock(lock, 1 - rank, 0, window);
    else
        MPI_Win_lock_all(0, window);
}

static inline void close_access(const struct trial *trial, MPI_Win window)
{
    if (trial->on[EPOCH] == FENCE)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    else if (trial->on[EPOCH] == PSCW)
        MPI_Win_complete(window);
    else if (trial->on[EPOCH] == LOCK)
        MPI_Win_unlock(1 - rank, window);
    else
        MPI_Win_unlock_all(window);
    if (is_passive(trial))
        MPI_Barrier(WORLD);
}

/* Once the call is locally complete its result is due, and its operands may be overwritten. */
static inline void check_origin(const struct access *access)
{
    const struct trial *trial = access->trial;

    if (fetches(trial))
        expect_painted("result", result_buffer, &access->result, old_data(trial), trial->words);
    expect_painted("origin", origin_buffer, &access->origin, operands(trial), trial->words);
    blank(origin_buffer, &access->origin);
}

static inline void be_origin(const struct trial *trial, const struct window *window)
{
    struct access access = {
        .trial = trial,
        .window = window,
        .origin = make_layout(trial->on[ORIGIN_SHAPE], trial->words),
        .result = make_layout(result_shape_of(trial), trial->words),
        .target = make_layout(trial->on[TARGET_SHAPE], trial->words),
    };
    MPI_Request request = MPI_REQUEST_NULL;

    paint(origin_buffer, &access.origin, operands(trial), trial->words);
    blank(result_buffer, &access.result);
    open_access(trial, window->handle);
    call_one_sided(&access, &request);
    if (is_request_form(trial)) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_origin(&access);
    }
    close_access(trial, window->handle);
    if (!is_request_form(trial))
        check_origin(&access);
    free_layout(&access.origin);
    free_layout(&access.result);
    free_layout(&access.target);
}

/* A passive target gives up its own lock meanwhile, which its loads and stores need. */
static inline void expose(const struct trial *trial, MPI_Win window)
{
    if (trial->on[EPOCH] == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    } else if (trial->on[EPOCH] == PSCW) {
        MPI_Win_post(peer_group, 0, window);
        MPI_Win_wait(window);
    } else {
        MPI_Win_unlock(rank, window);
        MPI_Barrier(WORLD);
        MPI_Barrier(WORLD);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    }
}

static inline void be_target(const struct trial *trial, const struct window *window)
{
    struct layout layout = make_layout(trial->on[TARGET_SHAPE], trial->words);

    if (is_passive(trial))
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window->handle);
    paint(window->memory, &layout, old_data(trial), trial->words);
    expose(trial, window->handle);
    expect_painted("window", window->memory, &layout, new_data(trial), trial->words);
    if (is_passive(trial))
        MPI_Win_unlock(rank, window->handle);
    free_layout(&layout);
}

static inline void open_window(struct window *window, int flavour)
{
    MPI_Aint size = MAX_SPAN * sizeof(word);
    MPI_Errhandler handler;

    if (flavour == ALLOCATED) {
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &window->memory, &window->handle);
    } else if (flavour == CREATED) {
        window->memory = allocate(size);
        MPI_Win_create(window->memory, size, 1, MPI_INFO_NULL, WORLD, &window->handle);
    } else {
        window->memory = allocate(size);
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window->handle);
        MPI_Win_attach(window->handle, window->memory, size);
        MPI_Get_address(window->memory, &window->remote);
        MPI_Sendrecv_replace(&window->remote, 1, MPI_AINT, 1 - rank, 0, 1 - rank, 0, WORLD,
                             MPI_STATUS_IGNORE);
    }
    MPI_Win_create_errhandler(on_window_error, &handler);
    MPI_Win_set_errhandler(window->handle, handler);
    MPI_Errhandler_free(&handler);
}

static inline void close_window(struct window *window, int flavour)
{
    if (!window->memory)
        return;
    if (flavour == DYNAMIC)
        MPI_Win_detach(window->handle, window->memory);
    MPI_Win_free(&window->handle);
    if (flavour != ALLOCATED)
        free(window->memory);
}

/* A window is made on first use, so that a kind which an MPI cannot make can be left out. */
static inline void try_access(const struct trial *trial)
{
    struct window *window = &windows[trial->on[FLAVOUR]];

    if (!window->memory)
        open_window(window, trial->on[FLAVOUR]);
    if (rank == trial->actor)
        be_origin(trial, window);
    else
        be_target(trial, window);
}

static inline void cross_windows(void)
{
    static const struct cross cross = {
        .axes =
            {
                [FLAVOUR] = {"window", flavour_names, FLAVOURS},
                [EPOCH] = {"epoch", epoch_names, COUNT(epoch_names)},
                [CALL] = {"call", call_names, COUNT(call_names)},
                [ORIGIN_SHAPE] = {"origin", shape_names, SHAPES},
                [TARGET_SHAPE] = {"target", shape_names, SHAPES},
            },
        .is_legal = is_legal_access,
        .describe = describe_access,
        .run = try_access,
    };
    int peer = 1 - rank;
    MPI_Group world;

    origin_buffer = allocate(MAX_SPAN * sizeof(word));
    result_buffer = allocate(MAX_SPAN * sizeof(word));
    sums = allocate(MAX_WORDS * sizeof(word));
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &peer, &peer_group);
    walk(&cross);
    for (int flavour = 0; flavour < FLAVOURS; flavour++)
        close_window(&windows[flavour], flavour);
    MPI_Group_free(&peer_group);
    MPI_Group_free(&world);
    free(sums);
    free(result_buffer);
    free(origin_buffer);
}

#endif
