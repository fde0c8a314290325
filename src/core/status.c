#include "core/status.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/config/parse.h"
#include "base/config/rank.h"
#include "base/events.h"
#include "base/guard.h"
#include "base/os/fd.h"
#include "core/worker.h"
#include "engine/describe.h"
#include "wire/status.h"

enum { BACKLOG = 64 };

#define LOCK_PATIENCE RS_SECOND

/* Edge-triggered, or a listener that cannot accept for lack of descriptors would keep us busy. */
static bool watch(const struct rs_status *status, int change, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events | EPOLLET, .data.fd = status->listener};

    return epoll_ctl(status->epoll, change, fd, &event) == 0;
}

static bool take_name(int fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    uint64_t salt;

    if (!rs_random(&salt, sizeof salt))
        return false;

    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                          RS_STATUS_NAME_OF_PROCESS "%016" PRIx64, geteuid(), getpid(), salt);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length;
    return bind(fd, (struct sockaddr *)&address, (socklen_t)size) == 0;
}

static const char *first_set(const char *const *variables)
{
    for (; *variables; variables++) {
        const char *value = getenv(*variables);
        if (value)
            return value;
    }
    return "";
}

static struct rs_status_place find_place(void)
{
    static const char *const sizes[] = {"RIPSTOP_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                        "SLURM_STEP_NUM_TASKS", NULL};
    static const char *const jobs[] = {"PMIX_NAMESPACE", "PMI_JOBID", NULL};
    struct rs_status_place place = {rs_launcher_rank(),
                                    .all_traffic = getenv(RS_ALL_TRAFFIC) != NULL};

    if (!rs_parse_count(first_set(sizes), &place.size))
        place.size = 0;
    snprintf(place.job, sizeof place.job, "%s", first_set(jobs));
    return place;
}

void rs_status_open(struct rs_status *status, int epoll)
{
    int fd = rs_fd_socket(AF_UNIX, SOCK_STREAM, 0);

    *status = (struct rs_status){.listener = fd < 0 ? -1 : fd, epoll, find_place()};
    if (fd >= 0 &&
        !(take_name(fd) && listen(fd, BACKLOG) == 0 && watch(status, EPOLL_CTL_ADD, fd, EPOLLIN)))
        rs_fd_close(&status->listener);
}

static void dismiss(struct rs_status_client *client)
{
    if (!client->answer)
        return;
    rs_fd_close(&client->fd);
    free(client->answer);
    client->answer = NULL;
}

void rs_status_close(struct rs_status *status)
{
    for (size_t i = 0; i < RS_STATUS_CLIENTS_MOST; i++)
        dismiss(&status->clients[i]);
    rs_fd_close(&status->listener);
}

static void describe_events(struct rs_json *json)
{
    uint64_t count = rs_events_count();
    struct rs_recorded_event event;

    rs_json_number(json, "event_count", count);
    rs_json_open(json, "events", '[');
    for (uint64_t number = count - rs_min(count, RS_EVENTS_KEPT); number < count; number++) {
        if (!rs_events_read(number, &event))
            continue;
        rs_json_open(json, NULL, '{');
        rs_json_number(json, "unix_time_us", event.unix_time / RS_MICROSECOND);
        rs_json_text(json, "text", event.text);
        rs_json_close(json, '}');
    }
    rs_json_close(json, ']');
}

static void describe_place(struct rs_json *json, const struct rs_status_place *place)
{
    if (place->rank >= 0)
        rs_json_number(json, "rank", (uint64_t)place->rank);
    if (place->size > 0)
        rs_json_number(json, "size", place->size);
    if (place->job[0])
        rs_json_text(json, "job", place->job);
    rs_json_bool(json, "all_traffic", place->all_traffic);
}

/* Of all workers. */
struct worker_sums {
    uint32_t polls; /* it wraps */
    uint64_t naps, blocked_looks, transfers;
    bool mpi_job;
};

static void add_worker(struct worker_sums *sums, const struct rs_worker *worker)
{
    sums->polls += atomic_load(&worker->progress.polls);
    sums->naps += worker->naps;
    sums->blocked_looks += worker->blocked_looks;
    sums->transfers += worker->scheduler.transfers;
    sums->mpi_job |= worker->settings.mpi_job;
}

static uint64_t microseconds_of(clockid_t clock)
{
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static uint64_t sleeps_of(int who)
{
    struct rusage usage = {0};

    getrusage(who, &usage);
    return (uint64_t)usage.ru_nvcsw;
}

/* Two readings tell a wait from work. This thread's share is left out. */
static void describe_effort(struct rs_json *json, const struct worker_sums *sums)
{
    uint64_t own_time = microseconds_of(CLOCK_THREAD_CPUTIME_ID);
    uint64_t own_sleeps = sleeps_of(RUSAGE_THREAD);

    rs_json_open(json, "effort", '{');
    rs_json_number(json, "polls", sums->polls);
    rs_json_number(json, "naps", sums->naps);
    rs_json_number(json, "blocked_looks", sums->blocked_looks);
    rs_json_number(json, "processor_us", microseconds_of(CLOCK_PROCESS_CPUTIME_ID) - own_time);
    rs_json_number(json, "clock_us", microseconds_of(CLOCK_MONOTONIC));
    rs_json_number(json, "sleeps", sleeps_of(RUSAGE_SELF) - own_sleeps);
    rs_json_close(json, '}');
}

static void describe_process(struct rs_json *json, const struct rs_status_place *place,
                             const struct rs_list *workers)
{
    struct worker_sums sums = {0};
    char label[RS_LABEL_SIZE];
    rs_time deadline = rs_now() + LOCK_PATIENCE;
    bool complete = true;

    rs_process_label(label);
    rs_json_open(json, NULL, '{');
    rs_json_number(json, "version", RS_STATUS_VERSION);
    rs_json_text(json, "process", label);
    rs_json_text(json, "program", program_invocation_short_name);
    describe_place(json, place);
    rs_json_open(json, "endpoints", '[');
    rs_list_each(member, workers) {
        struct rs_worker *worker = rs_container_of(member, struct rs_worker, progress.in_thread);
        if (!rs_lock_borrow(&worker->lock, deadline)) {
            complete = false;
            continue;
        }
        rs_describe_engines(json, &worker->scheduler);
        add_worker(&sums, worker);
        rs_lock_give_back(&worker->lock);
    }
    rs_json_close(json, ']');
    rs_json_bool(json, "mpi_job", sums.mpi_job);
    rs_json_number(json, "transfers", sums.transfers);
    describe_effort(json, &sums);
    describe_events(json);
    if (!complete)
        rs_json_text(json, "error", "a thread has not left a libfabric call for a second");
    rs_json_close(json, '}');
}

/* NULL without memory. */
static char *make_answer(const struct rs_status_place *place, const struct rs_list *workers,
                         size_t *size)
{
    char *answer = NULL;
    struct rs_json json = {.out = open_memstream(&answer, size)};

    if (!json.out)
        return NULL;
    describe_process(&json, place, workers);

    bool failed = ferror(json.out);
    if (fclose(json.out) == 0 && !failed)
        return answer;
    free(answer);
    return NULL;
}

static void send_more(struct rs_status_client *client)
{
    while (client->answer) {
        ssize_t sent = send(client->fd, client->answer + client->sent, client->size - client->sent,
                            MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN)
            return;
        if (sent < 0 || (client->sent += (size_t)sent) == client->size)
            dismiss(client);
    }
}

static bool may_ask(int fd)
{
    struct ucred client;
    socklen_t size = sizeof client;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client, &size) == 0 &&
           (client.uid == geteuid() || client.uid == 0);
}

static void answer(struct rs_status *status, int fd, const struct rs_list *workers)
{
    struct rs_status_client client = {.fd = fd};

    if (may_ask(fd) && watch(status, EPOLL_CTL_ADD, fd, EPOLLOUT))
        client.answer = make_answer(&status->place, workers, &client.size);
    if (!client.answer)
        rs_fd_close(&fd);
    send_more(&client);
    if (client.answer) {
        struct rs_status_client *slot =
            &status->clients[status->next_slot++ % RS_STATUS_CLIENTS_MOST];
        dismiss(slot);
        *slot = client;
    }
}

/* One newcomer at a time, so that the workers get their looks however many are waiting. */
void rs_status_serve(struct rs_status *status, const struct rs_list *workers)
{
    int fd = rs_fd_accept(status->listener);

    for (size_t i = 0; i < RS_STATUS_CLIENTS_MOST; i++)
        send_more(&status->clients[i]);
    if (fd < 0)
        return;
    answer(status, fd, workers);
    watch(status, EPOLL_CTL_MOD, status->listener, EPOLLIN);
}
