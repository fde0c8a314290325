/* MPI starts and ends as often as the argument says, by sessions. Each round's second session
 * brings threads. */
#include <pthread.h>

#include "common.h"

#if OMPI_MAJOR_VERSION >= 5
enum { THREADS = 3, MESSAGES = 300 };

static MPI_Comm open_session(MPI_Session *session, const char *level)
{
    MPI_Group group;
    MPI_Info info;
    MPI_Comm comm;

    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", level);
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, session);
    MPI_Info_free(&info);
    MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, level, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    return comm;
}

static void *pass_round(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    int sum = 1;

    for (int i = 0, received; i < MESSAGES; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, (rank + 1) % ranks, 0, &received, 1, MPI_INT,
                     (rank + ranks - 1) % ranks, 0, comm, MPI_STATUS_IGNORE);
        require(received == i);
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    require(sum == ranks);
    return NULL;
}

static void use_threads(MPI_Comm comm)
{
    pthread_t threads[THREADS];
    MPI_Comm copies[THREADS];

    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(comm, &copies[i]);
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, pass_round, &copies[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        require(pthread_join(threads[i], NULL) == 0);
        MPI_Comm_free(&copies[i]);
    }
}
#endif

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

#if OMPI_MAJOR_VERSION >= 5
    for (int round = 0; round < rounds; round++) {
        MPI_Session first, second;
        MPI_Comm single = open_session(&first, "MPI_THREAD_SINGLE");

        pass_round(&single);

        MPI_Comm threaded = open_session(&second, "MPI_THREAD_MULTIPLE");
        use_threads(threaded);
        MPI_Comm_free(&threaded);
        MPI_Comm_free(&single);
        MPI_Session_finalize(&second);
        MPI_Session_finalize(&first);
    }
    if (rank == 0)
        puts("sessions ok");
#endif
    return rounds == 0;
}
