/*
 * The machine's floor under some of the yardstick's measures: the same bytes through one bare TCP
 * socket, or one shared cache line, by polling. MPI only starts the ranks and introduces them.
 *
 *   YARDSTICK_LINE=FILE mpirun -n 2 ./floor MEASURE...
 *
 * It has latency, and between hosts also bw-1m, pingpong-1m and burst-tail. It prints the lines of
 * the yardstick's short trials, each with the distance between the cores before and after it.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "timing.h"

enum { TRIALS = 30, WINDOW = 4, BURST = 4, BURSTS = 21, HOST_SIZE = 256, LINE_PAIR = 128 };
static const double TRIAL_SECONDS = 0.002, COMPUTE_SECONDS = 500e-6;
#define WORLD MPI_COMM_WORLD

struct work {
    void (*step)(size_t size);
    size_t size;
};

static int rank, fd = -1;
static char *buffer;
static struct {
    struct {
        _Alignas(LINE_PAIR) atomic_long turn;
    } common, of_rank[2];
} * lines;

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
    atomic_long *our_line = &lines->of_rank[rank].turn,
                *their_line = &lines->of_rank[1 - rank].turn;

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

    return median_step(1, steps_lasting(TRIAL_SECONDS, time_steps, &work), time_steps, &work);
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

static double measure(const char *name)
{
    if (strcmp(name, "latency") == 0)
        return seconds_per_step(fd < 0 ? ping_pong_in_memory : ping_pong, 8) / 2 * 1e6;
    require(fd >= 0, "one host has latency alone");
    if (strcmp(name, "pingpong-1m") == 0)
        return seconds_per_step(ping_pong, MIB) / 2 * 1e6;
    if (strcmp(name, "bw-1m") == 0)
        return WINDOW * MIB / seconds_per_step(stream, MIB) / 1e9;
    require(strcmp(name, "burst-tail") == 0, "there is no such measure");
    return burst_tail() * 1e6;
}

static void map_lines(const char *path)
{
    require(path != NULL, "it needs YARDSTICK_LINE");

    int file = open(path, O_RDWR | O_CREAT, 0600);
    require(file >= 0 && ftruncate(file, sizeof *lines) == 0, "cannot make YARDSTICK_LINE");
    lines = mmap(NULL, sizeof *lines, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(lines != MAP_FAILED, "cannot map YARDSTICK_LINE");
    close(file);
    atomic_store(&lines->of_rank[rank].turn, 0);
}

/* Nanoseconds for a cache line to pass between the cores, taken as the yardstick takes them. */
static double distance(void)
{
    enum { WARM_UP = 200, PASSES = 1000 };
    double start = 0;

    if (rank == 0)
        atomic_store(&lines->common.turn, 0);
    MPI_Barrier(WORLD);
    for (long turn = rank; turn < WARM_UP + PASSES; turn += 2) {
        while (atomic_load_explicit(&lines->common.turn, memory_order_acquire) != turn)
            continue;
        if (turn == WARM_UP + rank)
            start = now();
        atomic_store_explicit(&lines->common.turn, turn + 1, memory_order_release);
    }

    double seconds = now() - start;
    MPI_Barrier(WORLD);
    return seconds / PASSES * 1e9;
}

static void run_trials(const char *name)
{
    const char *unit = strcmp(name, "bw-1m") == 0 ? "GB/s" : "us";
    double before = distance();

    for (int i = 0; i < TRIALS; i++) {
        double value = measure(name), after = distance();
        if (rank == 0)
            printf("%s %.4g %s %.0f %.0f\n", name, value, unit, before, after);
        before = after;
    }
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
    map_lines(getenv("YARDSTICK_LINE"));
    buffer = new_buffer((size_t)WINDOW * MIB);
    if (neighbours == 1)
        connect_ranks();
    for (int i = 1; i < argc; i++)
        run_trials(argv[i]);
    free(buffer);
    MPI_Finalize();
    return 0;
}
