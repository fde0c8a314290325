/* A member that does what its arguments say, in order, and prints each step that succeeds. A step
 * written RANK:STEP is for that rank alone. At a failure it prints "error NAME: TEXT", checks that
 * the job stays failed, leaves, and exits with 1.
 *
 *   join, barrier, leave   the calls
 *   exchange=N             blobs of N * rank bytes, each checked
 *   open                   opens a port and prints its name
 *   accept=MS              waits for a caller
 *   connect=NAME           calls a port
 *   fork                   a child finds that it cannot use the job
 *   die, exit              ends without a word: by SIGKILL, or with status 0
 *   stop                   stops, as in a debugger, until a child wakes it 3 s later
 *   hang                   computes for ever
 */
#include <errno.h>
#include <ripstop/job.h>
#include <signal.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CONNECT_MS = 2000, STOP_SECONDS = 3 };

static struct ripstop_job *job;
static struct ripstop_port *port;
static int rank = -1;

static void require(bool holds, const char *what)
{
    if (!holds) {
        printf("BUG: %s\n", what);
        exit(3);
    }
}

static uint8_t pattern(size_t of_rank, size_t offset)
{
    return (uint8_t)(of_rank * 31 + offset + offset / 251);
}

static int exchange(size_t unit)
{
    size_t size = unit * (size_t)rank;
    uint8_t *mine = malloc(size + 1);
    struct ripstop_blob *blobs;

    for (size_t i = 0; i < size; i++)
        mine[i] = pattern((size_t)rank, i);
    int result = ripstop_job_exchange(job, mine, size, &blobs);

    free(mine);
    if (result)
        return result;
    for (size_t from = 0; from < (size_t)ripstop_job_size(job); from++) {
        require(blobs[from].size == unit * from, "a blob has the wrong size");
        require((uintptr_t)blobs[from].data % alignof(max_align_t) == 0, "a blob is not aligned");
        for (size_t i = 0; i < blobs[from].size; i++)
            require(((const uint8_t *)blobs[from].data)[i] == pattern(from, i), "a wrong byte");
    }
    free(blobs);
    return 0;
}

static int joined(int result)
{
    if (result == 0) {
        rank = ripstop_job_rank(job);
        printf("rank %d of %d\n", rank, ripstop_job_size(job));
    }
    return result;
}

static int open_port(void)
{
    const char *name;
    int result = ripstop_port_open(&port, &name);

    if (result == 0)
        printf("port %s\n", name);
    return result;
}

static void try_in_child(void)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        int result = ripstop_job_barrier(job);

        ripstop_job_leave(job);
        _exit(result == -EINVAL ? 0 : 1);
    }
    require(waitpid(child, &status, 0) == child && status == 0, "a child could use the job");
}

static int stop_a_while(void)
{
    pid_t self = getpid(), child = fork();

    require(child >= 0, "cannot fork");
    if (child == 0) {
        sleep(STOP_SECONDS);
        _exit(kill(self, SIGCONT));
    }
    raise(SIGSTOP);
    waitpid(child, NULL, 0);
    return 0;
}

static const char *value_of(const char *step, const char *prefix)
{
    return strncmp(step, prefix, strlen(prefix)) == 0 ? step + strlen(prefix) : NULL;
}

static int take(const char *step)
{
    const char *value;

    if (strcmp(step, "join") == 0)
        return joined(ripstop_job_join(NULL, &job));
    if (strcmp(step, "barrier") == 0)
        return ripstop_job_barrier(job);
    if (strcmp(step, "open") == 0)
        return open_port();
    if ((value = value_of(step, "exchange=")))
        return exchange(strtoul(value, NULL, 10));
    if ((value = value_of(step, "accept=")))
        return joined(ripstop_port_accept(port, atoi(value), &job));
    if ((value = value_of(step, "connect=")))
        return joined(ripstop_port_connect(value, CONNECT_MS, &job));
    if (strcmp(step, "stop") == 0)
        return stop_a_while();
    if (strcmp(step, "exit") == 0)
        exit(0);
    if (strcmp(step, "die") == 0)
        raise(SIGKILL);
    while (strcmp(step, "hang") == 0)
        pause();
    if (strcmp(step, "fork") == 0) {
        try_in_child();
        return 0;
    }
    require(strcmp(step, "leave") == 0, "an unknown step");
    ripstop_job_leave(job);
    job = NULL;
    return 0;
}

static int give_up(int result)
{
    char *text = strdup(ripstop_job_error());

    printf("error %s: %s\n", strerrorname_np(-result), text);
    if (job && result != -EINVAL)
        require(ripstop_job_barrier(job) == result && strcmp(ripstop_job_error(), text) == 0,
                "the failure did not last");
    free(text);
    ripstop_job_leave(job);
    ripstop_port_close(port);
    return 1;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        char *end;
        long only = strtol(argv[i], &end, 10);
        const char *step = *end == ':' ? end + 1 : argv[i];

        if (*end == ':' && only != rank)
            continue;
        int result = take(step);

        if (result)
            return give_up(result);
        printf("%.20s done\n", step);
    }
    ripstop_port_close(port);
    return 0;
}
