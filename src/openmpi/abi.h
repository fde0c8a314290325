/* The little of Open MPI's insides that our components rely on, as 4.1 and 5.0 have it.
 *
 * Few installations have Open MPI's internal headers, and a binary built from one release's would
 * not fit the next. So nothing here is included or linked: rs_ompi_load finds it in the running
 * library and checks it. tests/mpi/abi_test.c holds it against real headers. */
#ifndef RS_OPENMPI_ABI_H
#define RS_OPENMPI_ABI_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "base/log.h"

enum {
    RS_MPI_ANY = -1, /* source or tag */
    RS_MPI_UNDEFINED = -32766,
    RS_MPI_ERR_BUFFER = 1,
    RS_MPI_ERR_TRUNCATE = 15,
    RS_MPI_ERR_OTHER = 16,
    RS_MPI_ERR_IN_STATUS = 18,
    RS_MPI_ERR_PENDING = 19,
    RS_MPI_ERR_NO_MEM = 39,
    RS_OMPI_ERR_UNREACH = -12,
};

#define RS_MPI_IN_PLACE ((void *)1)

struct rs_ompi_class {
    const char *name;
    void *parent, *construct, *destruct;
    int initialized, depth;
    void (**constructors)(void *object), (**destructors)(void *object);
    size_t size;
};

struct rs_ompi_object {
    struct rs_ompi_class *class;
    _Atomic int32_t references;
};

struct rs_ompi_list_item {
    struct rs_ompi_object object;
    void *next, *previous;
    int32_t unused;
};

struct rs_ompi_status {
    int source, tag, error, cancelled;
    size_t size;
};

enum rs_ompi_request_state { RS_OMPI_INVALID, RS_OMPI_INACTIVE, RS_OMPI_ACTIVE };
enum { RS_OMPI_PML_REQUEST = 0 };

/* Any other value of a request's `complete` is the struct rs_ompi_sync of one who waits for it. */
#define RS_OMPI_PENDING ((void *)0)
#define RS_OMPI_COMPLETED ((void *)1)

struct rs_ompi_request {
    struct rs_ompi_list_item item;
    void *unused[2];
    int kind;
    struct rs_ompi_status status;
    _Atomic(void *) complete;
    enum rs_ompi_request_state state;
    bool persistent;
    int fortran_index;
    int (*start)(size_t count, struct rs_ompi_request **requests);
    int (*free)(struct rs_ompi_request **request);
    int (*cancel)(struct rs_ompi_request *request, int unused);
    /* It may free the request. Unless it returns 0, the request is not to be marked complete. */
    int (*callback)(struct rs_ompi_request *request);
    void *callback_data;
    struct rs_ompi_comm *comm;
};

struct rs_ompi_sync {
    _Atomic int32_t count;
    int32_t status;
    pthread_cond_t condition;
    pthread_mutex_t lock;
    void *next, *previous;
    atomic_bool signaling; /* its owner spins until this is clear */
};

struct rs_ompi_message {
    struct rs_ompi_list_item item;
    void *unused[2];
    int fortran_index;
    struct rs_ompi_comm *comm;
    void *ours;
    int source;
    size_t size;
};

enum { RS_OMPI_CONTIGUOUS = 0x10, RS_OMPI_NO_GAPS = 0x20 };

/* The start of one. */
struct rs_ompi_datatype {
    struct rs_ompi_object object;
    uint16_t flags, id;
    uint32_t basic_types;
    size_t size;
    ptrdiff_t true_lower, true_upper, lower, upper;
};

struct rs_ompi_name {
    uint32_t job, rank;
};

/* The start of one. */
struct rs_ompi_process {
    struct rs_ompi_list_item item;
    struct rs_ompi_name name;
};

/* The start of one. A member with the lowest bit set is no pointer, but its packed name. */
struct rs_ompi_group {
    struct rs_ompi_object object;
    int size, rank, fortran_index;
    _Atomic(struct rs_ompi_process *) *members;
};

/* A communicator's fields move between releases, so they are found by these offsets. */
struct rs_ompi_comm_layout {
    size_t index, extended_id /* in version 5 */, flags, local_group, remote_group, pml,
        collectives;
};

struct rs_ompi_comm {
    struct rs_ompi_object object;
};

#define RS_OMPI_FIELD(type, comm, field) (*(type *)(void *)((char *)(comm) + rs_ompi.layout.field))

enum { RS_OMPI_INTERCOMM = 1, RS_OMPI_GLOBAL_INDEX = 0x10000 };

enum rs_ompi_send_mode { RS_OMPI_SYNCHRONOUS = 0, RS_OMPI_BUFFERED = 2, RS_OMPI_STANDARD = 4 };

struct rs_ompi_component {
    int mca_version[3];
    char project[16];
    int project_version[3];
    char framework[32];
    int framework_version[3];
    char name[64];
    int version[3];
    int (*open)(void), (*close)(void), (*query)(void), (*register_parameters)(void);
    char unused[32 + 36];
};

struct rs_ompi_pml_component {
    struct rs_ompi_component base;
    void *(*init)(int *priority, bool progress_threads, bool threads);
    int (*finalize)(void);
};

struct rs_ompi_coll_component {
    struct rs_ompi_component base;
    int (*init)(bool progress_threads, bool threads);
    void *(*query)(struct rs_ompi_comm *comm, int *priority);
};

/* The table of a PML has these two parts. Version 5 has one more function between them. */
struct rs_ompi_pml_life {
    int (*add_processes)(struct rs_ompi_process **processes, size_t count);
    int (*remove_processes)(struct rs_ompi_process **processes, size_t count);
    int (*enable)(bool enable);
    int (*progress)(void);
    int (*add_comm)(struct rs_ompi_comm *comm);
    int (*remove_comm)(struct rs_ompi_comm *comm);
};

typedef int rs_ompi_irecv(void *buffer, size_t count, struct rs_ompi_datatype *type, int source,
                          int tag, struct rs_ompi_comm *comm, struct rs_ompi_request **request);
typedef int rs_ompi_recv(void *buffer, size_t count, struct rs_ompi_datatype *type, int source,
                         int tag, struct rs_ompi_comm *comm, struct rs_ompi_status *status);
typedef int rs_ompi_isend(const void *buffer, size_t count, struct rs_ompi_datatype *type, int to,
                          int tag, enum rs_ompi_send_mode mode, struct rs_ompi_comm *comm,
                          struct rs_ompi_request **request);
typedef int rs_ompi_send(const void *buffer, size_t count, struct rs_ompi_datatype *type, int to,
                         int tag, enum rs_ompi_send_mode mode, struct rs_ompi_comm *comm);
typedef int rs_ompi_iprobe(int source, int tag, struct rs_ompi_comm *comm, int *found,
                           struct rs_ompi_status *status);
typedef int rs_ompi_probe(int source, int tag, struct rs_ompi_comm *comm,
                          struct rs_ompi_status *status);
typedef int rs_ompi_improbe(int source, int tag, struct rs_ompi_comm *comm, int *found,
                            struct rs_ompi_message **message, struct rs_ompi_status *status);
typedef int rs_ompi_mprobe(int source, int tag, struct rs_ompi_comm *comm,
                           struct rs_ompi_message **message, struct rs_ompi_status *status);
typedef int rs_ompi_imrecv(void *buffer, size_t count, struct rs_ompi_datatype *type,
                           struct rs_ompi_message **message, struct rs_ompi_request **request);
typedef int rs_ompi_mrecv(void *buffer, size_t count, struct rs_ompi_datatype *type,
                          struct rs_ompi_message **message, struct rs_ompi_status *status);

struct rs_ompi_pml_calls {
    rs_ompi_irecv *irecv_init, *irecv;
    rs_ompi_recv *recv;
    rs_ompi_isend *isend_init, *isend;
    rs_ompi_send *send;
    rs_ompi_iprobe *iprobe;
    rs_ompi_probe *probe;
    int (*start)(size_t count, struct rs_ompi_request **requests);
    rs_ompi_improbe *improbe;
    rs_ompi_mprobe *mprobe;
    rs_ompi_imrecv *imrecv;
    rs_ompi_mrecv *mrecv;
    int (*dump)(struct rs_ompi_comm *comm, int verbose);
};

struct rs_ompi_waits {
    void *tests[4];
    int (*one)(struct rs_ompi_request **request, struct rs_ompi_status *status);
    int (*any)(size_t count, struct rs_ompi_request **requests, int *index,
               struct rs_ompi_status *status);
    int (*all)(size_t count, struct rs_ompi_request **requests, struct rs_ompi_status *statuses);
    int (*some)(size_t count, struct rs_ompi_request **requests, int *done, int *indexes,
                struct rs_ompi_status *statuses);
};

/* The blocking collectives, in the order of both tables below. */
enum rs_ompi_collective {
    RS_OMPI_ALLGATHER,
    RS_OMPI_ALLGATHERV,
    RS_OMPI_ALLREDUCE,
    RS_OMPI_ALLTOALL,
    RS_OMPI_ALLTOALLV,
    RS_OMPI_ALLTOALLW,
    RS_OMPI_BARRIER,
    RS_OMPI_BCAST,
    RS_OMPI_EXSCAN,
    RS_OMPI_GATHER,
    RS_OMPI_GATHERV,
    RS_OMPI_REDUCE,
    RS_OMPI_REDUCE_SCATTER,
    RS_OMPI_REDUCE_SCATTER_BLOCK,
    RS_OMPI_SCAN,
    RS_OMPI_SCATTER,
    RS_OMPI_SCATTERV,
    RS_OMPI_COLLECTIVES
};

typedef void rs_ompi_function(void);

/* The start of one. */
struct rs_ompi_coll_module {
    struct rs_ompi_object object;
    int (*enable)(struct rs_ompi_coll_module *module, struct rs_ompi_comm *comm);
    rs_ompi_function *calls[RS_OMPI_COLLECTIVES];
};

/* A communicator has one of these for each collective. */
struct rs_ompi_coll_choice {
    rs_ompi_function *call;
    struct rs_ompi_coll_module *module;
};

/* Version 4's way to PMIx: a value that holds bytes, and the start of the table of calls. */
struct rs_ompi_value {
    struct rs_ompi_list_item item;
    const char *key;
    uint8_t type;
    struct {
        int32_t size;
        void *bytes;
    } data;
};

enum { RS_OMPI_BYTES = 20, RS_PMIX_INT = 6, RS_PMIX_BYTES = 27, RS_PMIX_GLOBAL = 3 };

struct rs_ompi_pmix {
    void *unused[8];
    int (*put)(int scope, struct rs_ompi_value *value);
    int (*get)(const struct rs_ompi_name *name, const char *key, void *directives,
               struct rs_ompi_value **value);
};

/* Version 5 calls PMIx itself, whose standard fixes these. */
struct rs_pmix_process {
    char job[256];
    uint32_t rank;
};

struct rs_pmix_value {
    uint16_t type;
    void *bytes;
    size_t size, unused;
};

struct rs_pmix_info {
    char key[512];
    uint64_t directives;
    uint16_t type;
    union {
        int number;
        void *unused[3];
    };
};

/* What has been found in the running library. */
struct rs_ompi {
    int major;
    struct rs_ompi_comm_layout layout;

    struct rs_ompi_request *null_request, *done_request;
    struct rs_ompi_message *null_message;
    struct rs_ompi_datatype *byte;
    struct rs_ompi_class *request_class, *message_class, *module_class;
    void *fortran_requests, *fortran_messages;
    const bool *world_threaded; /* MPI_Init_thread has given MPI_THREAD_MULTIPLE */
    const bool *uses_threads;   /* its locks are on; in version 4, at lower levels too */
    bool *yields;
    const uint32_t *architecture;
    const int *class_epoch;
    struct rs_ompi_pml_life *pml;
    struct rs_ompi_pml_component *chosen_pml;
    struct rs_ompi_waits *waits;

    void (*progress)(void);
    int (*register_progress)(int (*callback)(void)), (*unregister_progress)(int (*callback)(void));
    void (*initialize_class)(struct rs_ompi_class *class);
    int (*set_item)(void *table, int index, void *item);
    struct rs_ompi_object *(*new_convertor)(uint32_t architecture, int32_t mode);
    int (*prepare_to_pack)(void *convertor, const void *type, size_t count, const void *buffer);
    int (*prepare_to_unpack)(void *convertor, const void *type, size_t count, const void *buffer);
    int (*pack)(void *convertor, struct iovec *parts, uint32_t *count, size_t *size);
    int (*unpack)(void *convertor, struct iovec *parts, uint32_t *count, size_t *size);
    void *(*take_attached)(size_t size); /* from the buffer of MPI_Buffer_attach */
    int (*return_attached)(void *bytes);
    struct rs_ompi_process *(*self)(void);
    int (*world_size)(void);
    int (*add_error)(int class), (*describe_error)(int error, const char *text, int size);
    void (*abort)(int status, const char *format, ...);
};

extern struct rs_ompi rs_ompi;

/* Fills rs_ompi, or returns false with the reason why this build is not one that we know. Open MPI
 * must be loaded, and need not have started. */
bool rs_ompi_load(char reason[RS_LINE_SIZE]);

/* The same for the library at a path, in a process that has no other use for it. */
bool rs_ompi_inspect(const char *path, char reason[RS_LINE_SIZE]);

/* The definition that the library itself uses, or NULL. */
void *rs_ompi_symbol(const char *name);
/* Whether it has such a variable of type bool, and that is true. */
bool rs_ompi_flag(const char *name);

#endif
