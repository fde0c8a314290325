#include "openmpi/abi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct rs_ompi rs_ompi;

#define FOUND_AS(field, name)                 \
    {                                         \
        offsetof(struct rs_ompi, field), name \
    }

static const struct {
    size_t offset;
    const char *name;
} symbols[] = {
    FOUND_AS(null_request, "ompi_request_null"),
    FOUND_AS(done_request, "ompi_request_empty"),
    FOUND_AS(null_message, "ompi_message_null"),
    FOUND_AS(byte, "ompi_mpi_byte"),
    FOUND_AS(request_class, "ompi_request_t_class"),
    FOUND_AS(message_class, "ompi_message_t_class"),
    FOUND_AS(module_class, "mca_coll_base_module_t_class"),
    FOUND_AS(fortran_requests, "ompi_request_f_to_c_table"),
    FOUND_AS(fortran_messages, "ompi_message_f_to_c_table"),
    FOUND_AS(world_threaded, "ompi_mpi_thread_multiple"),
    FOUND_AS(uses_threads, "opal_uses_threads"),
    FOUND_AS(yields, "ompi_mpi_yield_when_idle"),
    FOUND_AS(architecture, "opal_local_arch"),
    FOUND_AS(class_epoch, "opal_class_init_epoch"),
    FOUND_AS(pml, "mca_pml"),
    FOUND_AS(chosen_pml, "mca_pml_base_selected_component"),
    FOUND_AS(waits, "ompi_request_functions"),
    FOUND_AS(progress, "opal_progress"),
    FOUND_AS(register_progress, "opal_progress_register"),
    FOUND_AS(unregister_progress, "opal_progress_unregister"),
    FOUND_AS(initialize_class, "opal_class_initialize"),
    FOUND_AS(set_item, "opal_pointer_array_set_item"),
    FOUND_AS(new_convertor, "opal_convertor_create"),
    FOUND_AS(prepare_to_pack, "opal_convertor_prepare_for_send"),
    FOUND_AS(prepare_to_unpack, "opal_convertor_prepare_for_recv"),
    FOUND_AS(pack, "opal_convertor_pack"),
    FOUND_AS(unpack, "opal_convertor_unpack"),
    FOUND_AS(take_attached, "mca_pml_base_bsend_request_alloc_buf"),
    FOUND_AS(return_attached, "mca_pml_base_bsend_request_free"),
    FOUND_AS(self, "opal_proc_local_get"),
    FOUND_AS(world_size, "ompi_proc_world_size"),
    FOUND_AS(add_error, "ompi_mpi_errcode_add"),
    FOUND_AS(describe_error, "ompi_mpi_errnum_add_string"),
    FOUND_AS(abort, "ompi_rte_abort"),
};

/* A debug build has larger objects of every class, and one with other threads another mutex. */
static const struct {
    int major; /* 0 for both */
    const char *name;
    size_t size;
} classes[] = {
    {0, "opal_list_item_t", sizeof(struct rs_ompi_list_item)},
    {0, "opal_mutex_t", sizeof(struct rs_ompi_object) + sizeof(pthread_mutex_t) + 8},
    {0, "ompi_request_t", sizeof(struct rs_ompi_request)},
    {0, "ompi_message_t", sizeof(struct rs_ompi_message)},
    {0, "opal_datatype_t", 200},
    {4, "ompi_group_t", 72},
    {5, "ompi_group_t", 80},
    {4, "opal_value_t", 136},
};

/* Sizes and offsets count from the end of a communicator's lock, whose own size is the system's. */
static const struct comm_shape {
    int major;
    size_t size;
    struct rs_ompi_comm_layout layout;
} comm_shapes[] = {
    {4, 192, {64, 0, 72, 88, 96, 168, 176}},
    {5, 208, {56, 8, 64, 88, 96, 152, 168}},   /* up to 5.0.6 */
    {5, 224, {56, 8, 64, 104, 112, 168, 184}}, /* from 5.0.7 */
};

static void *inspected = RTLD_DEFAULT;

/* A program may have its own copies of the library's data, and Python loads the library privately.
 */
void *rs_ompi_symbol(const char *name)
{
    void *symbol = dlsym(inspected, name);
    void *library = symbol ? NULL : dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);

    if (library) {
        symbol = dlsym(library, name);
        dlclose(library);
    }
    /* The program must not take our misses for its own. */
    dlerror();
    return symbol;
}

bool rs_ompi_flag(const char *name)
{
    const bool *flag = rs_ompi_symbol(name);

    return flag && *flag;
}

static size_t size_of_class(const char *name)
{
    char symbol[RS_LABEL_SIZE];

    snprintf(symbol, sizeof symbol, "%s_class", name);

    const struct rs_ompi_class *class = rs_ompi_symbol(symbol);
    return class ? class->size : 0;
}

static bool find_version(char reason[RS_LINE_SIZE])
{
    int (*version_of)(char *, int *) = rs_ompi_symbol("PMPI_Get_library_version");
    char text[RS_LINE_SIZE] = "";
    int length;

    if (version_of && rs_ompi_symbol("ompi_mpi_comm_world"))
        version_of(text, &length);
    text[strcspn(text, ",")] = '\0';
    rs_ompi.major = strstr(text, " v4.1.") ? 4 : strstr(text, " v5.0.") ? 5 : 0;
    if (!rs_ompi.major)
        snprintf(reason, RS_LINE_SIZE, "they know Open MPI 4.1 and 5.0, and this is %.64s",
                 text[0] ? text : "neither");
    return rs_ompi.major;
}

static bool find_symbols(char reason[RS_LINE_SIZE])
{
    for (size_t i = 0; i < rs_countof(symbols); i++) {
        void *symbol = rs_ompi_symbol(symbols[i].name);

        if (!symbol) {
            snprintf(reason, RS_LINE_SIZE, "this build of Open MPI has no %s", symbols[i].name);
            return false;
        }
        memcpy((char *)&rs_ompi + symbols[i].offset, &symbol, sizeof symbol);
    }
    return true;
}

static bool refuse_layout(const char *class, char reason[RS_LINE_SIZE])
{
    snprintf(reason, RS_LINE_SIZE, "this build of Open MPI has an unknown layout of %s", class);
    return false;
}

static bool find_layouts(char reason[RS_LINE_SIZE])
{
    size_t head = size_of_class("opal_infosubscriber_t") + size_of_class("opal_mutex_t");

    for (size_t i = 0; i < rs_countof(classes); i++)
        if ((!classes[i].major || classes[i].major == rs_ompi.major) &&
            size_of_class(classes[i].name) != classes[i].size)
            return refuse_layout(classes[i].name, reason);
    for (size_t i = 0; i < rs_countof(comm_shapes); i++) {
        const struct rs_ompi_comm_layout *at = &comm_shapes[i].layout;

        if (comm_shapes[i].major != rs_ompi.major ||
            size_of_class("ompi_communicator_t") != head + comm_shapes[i].size)
            continue;
        rs_ompi.layout = (struct rs_ompi_comm_layout){
            head + at->index,       head + at->extended_id,  head + at->flags,
            head + at->local_group, head + at->remote_group, head + at->pml,
            head + at->collectives};
        return true;
    }
    return refuse_layout("ompi_communicator_t", reason);
}

/* Version 4 looks for a GPU only when it first meets a buffer, by loading this library. */
static bool lacks_gpu(char reason[RS_LINE_SIZE])
{
    bool has_gpu = rs_ompi.major == 4 && rs_ompi_flag("opal_built_with_cuda_support") &&
                   dlopen("libcuda.so.1", RTLD_LAZY);

    dlerror();
    if (has_gpu)
        snprintf(reason, RS_LINE_SIZE, "this Open MPI has CUDA, whose memory a job may send from");
    return !has_gpu;
}

bool rs_ompi_load(char reason[RS_LINE_SIZE])
{
    return find_version(reason) && find_symbols(reason) && find_layouts(reason) &&
           lacks_gpu(reason);
}

/* In a namespace of its own, since it may need another libfabric than the caller's. */
bool rs_ompi_inspect(const char *path, char reason[RS_LINE_SIZE])
{
    inspected = dlmopen(LM_ID_NEWLM, path, RTLD_LAZY);
    if (!inspected)
        snprintf(reason, RS_LINE_SIZE, "%s", dlerror());
    return inspected && rs_ompi_load(reason);
}
