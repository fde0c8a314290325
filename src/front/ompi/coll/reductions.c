/* MPI's reductions and its barrier. We compute the predefined operations on predefined types. The
 * rest, among them all that do not commute, go to the component that would have had them. */
#include "front/ompi/coll/team.h"

enum family { SIGNED, UNSIGNED, REAL, COMPLEX };

/* Each is ompi_mpi_NAME. Their sizes are the library's to say. The commonest come first. */
static const struct {
    const char *name;
    enum family family;
} types[] = {
    {"double", REAL},
    {"int", SIGNED},
    {"long", SIGNED},
    {"float", REAL},
    {"dblprec", REAL},
    {"integer", SIGNED},
    {"real", REAL},
    {"real4", REAL},
    {"real8", REAL},
    {"integer4", SIGNED},
    {"integer8", SIGNED},
    {"long_long_int", SIGNED},
    {"short", SIGNED},
    {"signed_char", SIGNED},
    {"int8_t", SIGNED},
    {"int16_t", SIGNED},
    {"int32_t", SIGNED},
    {"int64_t", SIGNED},
    {"unsigned", UNSIGNED},
    {"unsigned_long", UNSIGNED},
    {"unsigned_long_long", UNSIGNED},
    {"unsigned_short", UNSIGNED},
    {"unsigned_char", UNSIGNED},
    {"uint8_t", UNSIGNED},
    {"uint16_t", UNSIGNED},
    {"uint32_t", UNSIGNED},
    {"uint64_t", UNSIGNED},
    {"byte", UNSIGNED},
    {"c_bool", UNSIGNED},
    {"cxx_bool", UNSIGNED},
    {"c_float_complex", COMPLEX},
    {"c_double_complex", COMPLEX},
    {"cxx_cplex", COMPLEX},
    {"cxx_dblcplex", COMPLEX},
    {"cplex", COMPLEX},
    {"dblcplex", COMPLEX},
};

static const struct {
    enum family family;
    enum fi_datatype type;
} forms[] = {
    {SIGNED, FI_INT8},     {SIGNED, FI_INT16},          {SIGNED, FI_INT32},
    {SIGNED, FI_INT64},    {UNSIGNED, FI_UINT8},        {UNSIGNED, FI_UINT16},
    {UNSIGNED, FI_UINT32}, {UNSIGNED, FI_UINT64},       {REAL, FI_FLOAT},
    {REAL, FI_DOUBLE},     {COMPLEX, FI_FLOAT_COMPLEX}, {COMPLEX, FI_DOUBLE_COMPLEX},
};

static const char *const ops[] = {
    [FI_MIN] = "op_min",   [FI_MAX] = "op_max",   [FI_SUM] = "op_sum", [FI_PROD] = "op_prod",
    [FI_LOR] = "op_lor",   [FI_LAND] = "op_land", [FI_BOR] = "op_bor", [FI_BAND] = "op_band",
    [FI_LXOR] = "op_lxor", [FI_BXOR] = "op_bxor",
};

static const void *type_handles[rs_countof(types)], *op_handles[rs_countof(ops)];

static const void *handle_named(const char *name)
{
    char symbol[RS_LABEL_SIZE] = "";

    rs_append(symbol, sizeof symbol, "ompi_mpi_%s", name);
    return rs_ompi_symbol(symbol);
}

static void find_handles(void)
{
    for (size_t i = 0; i < rs_countof(types); i++)
        type_handles[i] = handle_named(types[i].name);
    for (size_t i = 0; i < rs_countof(ops); i++)
        op_handles[i] = handle_named(ops[i]);
}

static size_t index_of(const void *handle, const void *const *handles, size_t count)
{
    size_t index = 0;

    while (index < count && handles[index] != handle)
        index++;
    return index;
}

static RS_NOINLINE bool translate(struct rs_team *team, const struct rs_ompi_datatype *type,
                                  const void *op)
{
    size_t which = index_of(type, type_handles, rs_countof(types));
    size_t operation = index_of(op, op_handles, rs_countof(ops));

    for (size_t i = 0; which < rs_countof(types) && i < rs_countof(forms); i++) {
        rs_reducer *reducer = forms[i].family == types[which].family
                                  ? rs_reducer_for(forms[i].type, (unsigned)operation)
                                  : NULL;

        if (reducer && rs_arithmetic_size(forms[i].type) == type->size) {
            team->last =
                (struct rs_reduction){type, op, forms[i].type, (enum fi_op)operation, reducer};
            return true;
        }
    }
    return false;
}

RS_INLINE bool is_ours(struct rs_team *team, const struct rs_ompi_datatype *type, const void *op)
{
    return (team->last.type_handle == type && team->last.op_handle == op) ||
           translate(team, type, op);
}

static int run(struct rs_team *team, struct rs_collective call)
{
    call.type = team->last.type;
    call.op = team->last.op;
    if (call.input == RS_MPI_IN_PLACE)
        call.input = call.result;
    return call.size > 0 ? rs_team_run(team, &call) : 0;
}

/* On one host a schedule would have one step, and making it would take longer than that. */
RS_INLINE bool is_one_host(const struct rs_team *team)
{
    return team->host.members == team->members && !team->error;
}

static int allreduce(const void *input, void *result, int count, struct rs_ompi_datatype *type,
                     void *op, struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = rs_comm_of(comm)->team;
    size_t size = (size_t)count * type->size;

    if (rs_unlikely(!is_ours(team, type, op)))
        return RS_HAND_BACK(team, RS_OMPI_ALLREDUCE, allreduce, input, result, count, type, op,
                            comm);
    if (!is_one_host(team))
        return run(team, (struct rs_collective){FI_ALLREDUCE, .size = size, .input = input,
                                                .result = result});

    uint64_t calls = rs_team_enter(team, FI_ALLREDUCE);
    int error = rs_team_run_on_host(
        team, &(struct rs_host_op){RS_HOST_REDUCE, RS_EVERYONE, size, .reducer = team->last.reducer,
                                   .source = input == RS_MPI_IN_PLACE ? result : input,
                                   .target = result, .wanted = {0, size}});
    rs_team_leave(team, calls);
    return error;
}

static int barrier(struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    return rs_team_run(rs_comm_of(comm)->team, &(struct rs_collective){.kind = FI_BARRIER});
}

static int reduce(const void *input, void *result, int count, struct rs_ompi_datatype *type,
                  void *op, int root, struct rs_ompi_comm *comm, RS_UNUSED void *module)
{
    struct rs_team *team = rs_comm_of(comm)->team;

    if (!is_ours(team, type, op))
        return RS_HAND_BACK(team, RS_OMPI_REDUCE, reduce, input, result, count, type, op, root,
                            comm);
    return run(team, (struct rs_collective){FI_REDUCE, .root = (uint32_t)root,
                                            .size = (size_t)count * type->size, .input = input,
                                            .result = result});
}

static int reduce_scatter_block(const void *input, void *result, int count,
                                struct rs_ompi_datatype *type, void *op, struct rs_ompi_comm *comm,
                                RS_UNUSED void *module)
{
    struct rs_team *team = rs_comm_of(comm)->team;

    if (!is_ours(team, type, op))
        return RS_HAND_BACK(team, RS_OMPI_REDUCE_SCATTER_BLOCK, reduce_scatter_block, input, result,
                            count, type, op, comm);
    return run(team, (struct rs_collective){FI_REDUCE_SCATTER, .size = (size_t)count * type->size,
                                            .input = input, .result = result});
}

static int reduce_scatter(const void *input, void *result, const int *counts,
                          struct rs_ompi_datatype *type, void *op, struct rs_ompi_comm *comm,
                          RS_UNUSED void *module)
{
    struct rs_team *team = rs_comm_of(comm)->team;

    if (!is_ours(team, type, op))
        return RS_HAND_BACK(team, RS_OMPI_REDUCE_SCATTER, reduce_scatter, input, result, counts,
                            type, op, comm);

    struct rs_extent *blocks = calloc(team->members, sizeof *blocks);
    size_t total = 0;
    if (!blocks)
        return rs_team_fail(team, RS_MPI_ERR_NO_MEM);
    for (uint32_t rank = 0; rank < team->members; rank++) {
        blocks[rank] = (struct rs_extent){(ptrdiff_t)total, (size_t)counts[rank] * type->size};
        total += blocks[rank].size;
    }

    int error = run(team, (struct rs_collective){FI_REDUCE_SCATTER, .size = total, .input = input,
                                                 .result = result, .blocks = blocks});
    free(blocks);
    return error;
}

void rs_team_offer_reductions(struct rs_ompi_coll_module *module)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_handles);
    module->calls[RS_OMPI_BARRIER] = (rs_ompi_function *)barrier;
    module->calls[RS_OMPI_ALLREDUCE] = (rs_ompi_function *)allreduce;
    module->calls[RS_OMPI_REDUCE] = (rs_ompi_function *)reduce;
    module->calls[RS_OMPI_REDUCE_SCATTER] = (rs_ompi_function *)reduce_scatter;
    module->calls[RS_OMPI_REDUCE_SCATTER_BLOCK] = (rs_ompi_function *)reduce_scatter_block;
}
