/* Communicators of every origin keep their messages apart, from each other and from the library's,
 * and requests end as MPI says. It needs an even number of ranks. */
#include "common.h"

enum { COMMS_MOST = 12, LARGE = 100000 };

static MPI_Comm comms[COMMS_MOST];
static int comm_count;

static void make_comms(void)
{
    MPI_Comm half;
    MPI_Group group;

    MPI_Comm_group(WORLD, &group);
    comms[comm_count++] = WORLD;
    MPI_Comm_dup(WORLD, &comms[comm_count++]);
    MPI_Comm_dup(comms[1], &comms[comm_count++]);
    MPI_Comm_split(WORLD, 0, -rank, &comms[comm_count++]);
    MPI_Comm_create_group(WORLD, group, 0, &comms[comm_count++]);
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &comms[comm_count++]);
    MPI_Intercomm_merge(comms[comm_count - 1], rank % 2, &comms[comm_count]);
    comm_count++;
#if OMPI_MAJOR_VERSION >= 5
    /* Ranks then differ in the next free index. */
    MPI_Comm spare;
    if (rank == 0)
        MPI_Comm_dup(MPI_COMM_SELF, &spare);
    MPI_Comm_create_from_group(group, "a", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                               &comms[comm_count++]);
    MPI_Comm_create_from_group(group, "b", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                               &comms[comm_count++]);
    MPI_Comm_dup(comms[comm_count - 1], &comms[comm_count]);
    comm_count++;
#endif
}

/* In an intercommunicator, that is the rank of the same number on the other side. */
static int partner_in(MPI_Comm comm)
{
    int inter, own;

    MPI_Comm_test_inter(comm, &inter);
    MPI_Comm_rank(comm, &own);
    return inter ? own : own ^ 1;
}

/* Receives that take anything are posted first to last, and the messages sent last to first. */
static void keep_apart(void)
{
    int received[COMMS_MOST], one = 1, sum, done;
    MPI_Request requests[COMMS_MOST];
    MPI_Status statuses[COMMS_MOST];

    for (int i = 0; i < comm_count; i++)
        MPI_Irecv(&received[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], &requests[i]);
    for (int i = 0; i < comm_count; i++) {
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comms[i]);
        MPI_Testany(comm_count, requests, &(int){0}, &done, MPI_STATUS_IGNORE);
        require(!done);
    }
    MPI_Barrier(WORLD);
    for (int i = comm_count - 1; i >= 0; i--)
        MPI_Send(&i, 1, MPI_INT, partner_in(comms[i]), i % 2 ? INT32_MAX - i : i, comms[i]);
    MPI_Waitall(comm_count, requests, statuses);
    for (int i = 0; i < comm_count; i++) {
        require(received[i] == i && statuses[i].MPI_SOURCE == partner_in(comms[i]));
        require(statuses[i].MPI_TAG == (i % 2 ? INT32_MAX - i : i));
    }
}

/* The next communicator must not take the place of one that a receive still waits in. */
static void outlive_the_comm(void)
{
    MPI_Comm old, fresh;
    MPI_Request waiting;
    int first = 0, second = 0;

    MPI_Comm_dup(WORLD, &old);
    if (rank % 2) {
        MPI_Irecv(&first, 1, MPI_INT, rank ^ 1, 0, old, &waiting);
        MPI_Comm_free(&old);
    }
    MPI_Comm_dup(WORLD, &fresh);
    if (rank % 2) {
        MPI_Recv(&second, 1, MPI_INT, rank ^ 1, 0, fresh, MPI_STATUS_IGNORE);
        MPI_Wait(&waiting, MPI_STATUS_IGNORE);
        require(first == 1 && second == 2);
    } else {
        MPI_Send(&(int){2}, 1, MPI_INT, rank ^ 1, 0, fresh);
        MPI_Send(&(int){1}, 1, MPI_INT, rank ^ 1, 0, old);
        MPI_Comm_free(&old);
    }
    MPI_Comm_free(&fresh);
}

static void send_in_partitions(void)
{
#if OMPI_MAJOR_VERSION >= 5
    enum { PARTITIONS = 4 };
    unsigned char *bytes = allocate(LARGE);
    MPI_Request request;

    if (rank % 2)
        MPI_Precv_init(bytes, PARTITIONS, LARGE / PARTITIONS, MPI_BYTE, rank ^ 1, 0, WORLD,
                       MPI_INFO_NULL, &request);
    else
        MPI_Psend_init(bytes, PARTITIONS, LARGE / PARTITIONS, MPI_BYTE, rank ^ 1, 0, WORLD,
                       MPI_INFO_NULL, &request);
    for (int round = 1; round <= 3; round++) {
        fill(bytes, LARGE, rank % 2 ? 0 : round);
        MPI_Start(&request);
        for (int part = PARTITIONS - 1; rank % 2 == 0 && part >= 0; part--)
            MPI_Pready(part, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        require(is_filled(bytes, LARGE, round));
    }
    MPI_Request_free(&request);
    free(bytes);
#endif
}

/* A wait for all ends with the one that fails, and says which it was. */
static void report_truncation(void)
{
    int small[3], large[2] = {7, 8};
    MPI_Request requests[3];
    MPI_Status statuses[3];

    MPI_Comm_set_errhandler(comms[1], MPI_ERRORS_RETURN);
    for (int i = 0; i < 3; i++)
        MPI_Irecv(&small[i], 1, MPI_INT, rank ^ 1, i, comms[1], &requests[i]);
    MPI_Send(large, 1, MPI_INT, rank ^ 1, 0, comms[1]);
    MPI_Send(large, 2, MPI_INT, rank ^ 1, 1, comms[1]);
    require(MPI_Waitall(3, requests, statuses) == MPI_ERR_IN_STATUS);
    require(statuses[0].MPI_ERROR == MPI_SUCCESS && small[0] == 7);
    require(statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE && statuses[2].MPI_ERROR == MPI_ERR_PENDING);
    MPI_Barrier(WORLD);
    MPI_Send(large, 1, MPI_INT, rank ^ 1, 2, comms[1]);
    require(MPI_Wait(&requests[2], MPI_STATUS_IGNORE) == MPI_SUCCESS && small[2] == 7);
}

static void leave_a_message_behind(void)
{
    MPI_Comm comm;
    int value;

    for (int round = 0; round < 2; round++) {
        MPI_Comm_dup(WORLD, &comm);
        MPI_Send(&round, 1, MPI_INT, rank ^ 1, 0, comm);
        MPI_Probe(rank ^ 1, 0, comm, MPI_STATUS_IGNORE);
        if (round == 1)
            MPI_Recv(&value, 1, MPI_INT, rank ^ 1, 0, comm, MPI_STATUS_IGNORE);
        MPI_Comm_free(&comm);
    }
    require(value == 1);
}

static void receive_from_nobody(void)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];

    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    require(statuses[0].MPI_SOURCE == MPI_ANY_SOURCE && statuses[1].MPI_SOURCE == MPI_PROC_NULL);
}

/* The room of a message that has been received is free again. */
static void reuse_the_attached_buffer(void)
{
    unsigned char *bytes = allocate(LARGE);
    void *attached = allocate(LARGE + MPI_BSEND_OVERHEAD);

    MPI_Buffer_attach(attached, LARGE + MPI_BSEND_OVERHEAD);
    for (int round = 0; round < 40; round++) {
        fill(bytes, LARGE, rank % 2 ? -1 : round);
        if (rank % 2)
            MPI_Recv(bytes, LARGE, MPI_BYTE, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Bsend(bytes, LARGE, MPI_BYTE, rank ^ 1, 0, WORLD);
        require(is_filled(bytes, LARGE, round));
        MPI_Barrier(WORLD);
    }
    MPI_Buffer_detach(&attached, &(int){0});
    free(attached);
    free(bytes);
}

int main(void)
{
    /* Open MPI 4 then has its locks on, while we have none. */
    start(MPI_THREAD_FUNNELED);
    make_comms();
    keep_apart();
    outlive_the_comm();
    leave_a_message_behind();
    receive_from_nobody();
    reuse_the_attached_buffer();
    report_truncation();
    send_in_partitions();
    return finish("contexts");
}
