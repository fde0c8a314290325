/*
 * The machine's floor under some of the yardstick's measures: the same bytes through one bare TCP
 * socket, or one shared cache line, by polling. MPI only starts the ranks and introduces them.
 *
 *   mpirun -n 2 ./floor MEASURE...    latency; between hosts also bw-1m, pingpong-1m, burst-tail
 *
 * Prints the yardstick's lines, and passes over the measures that it does not have.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "timing.h"

enum { TRIALS = 7, WINDOW = 4, BURST = 4, BURSTS = 401, HOST_SIZE = 256, LINE_PAIR = 128 };
static const double TRIAL_SECONDS = 0.06, COMPUTE_SECONDS = 500e-6;
#define WORLD MPI_COMM_WORLD

struct work {
    void (*step)(size_t size);
    size_t size;
};

static int rank, fd = -1;
static char *buffer;
static atomic_long *our_line, *their_line;

static void connect_ranks(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    struct addrinfo *found;
    socklen_t size = sizeof address;
    char host[HOST_SIZE] = "";
    int own = socket(AF_INET, SOCK_STREAM, 0);

    if (rank == 0) {
        gethostname(host, sizeof host - 1);
        require(getaddrinfo(host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) == 0 &&
                    bind(own, found->ai_addr, found->ai_addrlen) == 0 && listen(own, 1) == 0 &&
                    getsockname(own, (struct sockaddr *)&address, &size) == 0,
                "cannot listen");
        freeaddrinfo(found);
    }
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, WORLD);
    if (rank == 0)
        fd = accept(own, NULL, NULL);
    else if (connect(own, (struct sockaddr *)&address, size) == 0)
        fd = own;
    require(fd >= 0, "cannot connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void move(bool sends, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        char *next = (char *)bytes + done;
        ssize_t step = sends ? send(fd, next, size - done, MSG_DONTWAIT)
                             : recv(fd, next, size - done, MSG_DONTWAIT);
        require(step > 0 || (step < 0 && errno == EAGAIN), "the connection broke");
        done += step > 0 ? (size_t)step : 0;
    }
}

static void ping_pong(size_t size)
{
    move(rank == 0, buffer, size);
    move(rank == 1, buffer, size);
}

static void stream(size_t size)
{
    for (size_t i = 0; i < WINDOW; i++)
        move(rank == 0, buffer + i * size, size);
    move(rank == 1, buffer, 1);
}

static void ping_pong_in_memory(size_t unused)
{
    static long turn;

    (void)unused;
    turn++;
    if (rank == 0)
        atomic_store_explicit(our_line, turn, memory_order_release);
    while (atomic_load_explicit(their_line, memory_order_acquire) != turn)
        continue;
    if (rank == 1)
        atomic_store_explicit(our_line, turn, memory_order_release);
}

static double time_steps(const void *argument, long count)
{
    struct work work = *(const struct work *)argument;

    MPI_Barrier(WORLD);

    double start = now();
    for (long i = 0; i < count; i++)
        work.step(work.size);

    double seconds = now() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

static double seconds_per_step(void (*step)(size_t), size_t size)
{
    struct work work = {step, size};

    return median_step(TRIALS, steps_lasting(TRIAL_SECONDS, time_steps, &work), time_steps, &work);
}

/* One send for each message, as it takes for none to wait for the next. */
static double burst_tail(void)
{
    double delays[BURSTS];

    for (int i = 0; i < BURSTS; i++) {
        double start = now();
        for (int j = 0; j < BURST; j++)
            move(rank == 0, &start, sizeof start);
        delays[i] = now() - start;
        while (rank == 0 && now() - start < COMPUTE_SECONDS)
            continue;
        move(rank == 1, buffer, 1);
    }

    double delay = median(delays, BURSTS);
    MPI_Bcast(&delay, 1, MPI_DOUBLE, 1, WORLD);
    return delay;
}

static void show(const char *measure, double value, const char *unit)
{
    if (rank == 0)
        report(measure, value, unit);
}

static void measure_socket(const char *name)
{
    if (strcmp(name, "latency") == 0)
        show(name, seconds_per_step(ping_pong, 8) / 2 * 1e6, "us");
    else if (strcmp(name, "pingpong-1m") == 0)
        show(name, seconds_per_step(ping_pong, MIB) / 2 * 1e6, "us");
    else if (strcmp(name, "bw-1m") == 0)
        show(name, WINDOW * MIB / seconds_per_step(stream, MIB) / 1e9, "GB/s");
    else if (strcmp(name, "burst-tail") == 0)
        show(name, burst_tail() * 1e6, "us");
}

static void measure_memory(MPI_Comm host)
{
    MPI_Win window;
    MPI_Aint size;
    int unit;

    MPI_Win_allocate_shared(LINE_PAIR, 1, MPI_INFO_NULL, host, &our_line, &window);
    MPI_Win_shared_query(window, 1 - rank, &size, &unit, &their_line);
    atomic_init(our_line, 0);
    show("latency", seconds_per_step(ping_pong_in_memory, 0) / 2 * 1e6, "us");
    MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
    MPI_Comm host;
    int ranks, neighbours;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    require(ranks == 2, "it needs two ranks");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    pin_to_own_core(rank);
    buffer = new_buffer((size_t)WINDOW * MIB);
    if (neighbours == 1)
        connect_ranks();
    for (int i = 1; i < argc; i++) {
        if (neighbours == 1)
            measure_socket(argv[i]);
        else if (strcmp(argv[i], "latency") == 0)
            measure_memory(host);
    }
    free(buffer);
    MPI_Finalize();
    return 0;
}
