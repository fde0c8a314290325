#include "job/env.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/config/parse.h"
#include "base/config/settings.h"
#include "job/error.h"
#include "job/round.h"

#define TIMEOUT_DEFAULT (60 * RS_SECOND)
#define TIMEOUT_LEAST (100 * RS_MILLISECOND)
/* The kernel takes it as milliseconds in an int. */
#define TIMEOUT_MOST (RS_SECOND * 3600 * 500)

static const char *variable(const char *name)
{
    const char *text = getenv(name);

    return text && *text ? text : NULL;
}

static int read_number(const char *name, uint32_t least, uint32_t most, uint32_t *number)
{
    const char *text = variable(name);
    uint64_t value;

    if (!text)
        return rs_job_fail(EINVAL, "%s is not set: it takes a number from %u to %u", name, least,
                           most);
    if (!rs_parse_count(text, &value) || value < least || value > most)
        return rs_job_fail(EINVAL, "bad value \"%.100s\" for %s: it accepts a number from %u to %u",
                           text, name, least, most);
    *number = (uint32_t)value;
    return 0;
}

static int read_rank_and_size(const char *rank, const char *size, struct rs_job_env *env)
{
    int result = read_number(size, 1, RS_JOB_SIZE_MOST, &env->size);

    return result ? result : read_number(rank, 0, env->size - 1, &env->rank);
}

static bool is_printable(const char *text, size_t length, char least)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] < least || rs_printable(text[i]) != text[i])
            return false;
    return true;
}

static bool parse_port(const char *text, uint16_t *port)
{
    uint64_t value;

    if (!rs_parse_count(text, &value) || value == 0 || value > UINT16_MAX)
        return false;
    *port = (uint16_t)value;
    return true;
}

bool rs_job_env_parse_root(const char *text, char host[RS_HOST_NAME_SIZE], uint16_t *port)
{
    bool bracketed = *text == '[';
    const char *start = text + bracketed;
    const char *end = strchrnul(start, bracketed ? ']' : ':');

    if (bracketed && !*end)
        return false;
    /* Two colons make a bare IPv6 address, which cannot have a port. */
    if (!bracketed && *end && strchr(end + 1, ':'))
        end += strlen(end);
    const char *rest = end + bracketed;
    size_t length = (size_t)(end - start);

    if (length == 0 || length >= RS_HOST_NAME_SIZE || !is_printable(start, length, '!'))
        return false;
    *port = RS_ROOT_SEED_PORT;
    if (*rest && (*rest != ':' || !parse_port(rest + 1, port)))
        return false;
    memcpy(host, start, length);
    host[length] = '\0';
    return true;
}

static int read_name(const char *chosen, struct rs_job_env *env)
{
    const char *set = variable("RIPSTOP_JOB");
    const char *name = set ? set : chosen ? chosen : "";
    size_t length = strlen(name);

    if (length >= sizeof env->name || !is_printable(name, length, ' '))
        return rs_job_fail(EINVAL,
                           "bad value \"%.100s\" for %s: it accepts up to 64 printable ASCII "
                           "characters",
                           name, set ? "RIPSTOP_JOB" : "the job's name");
    memcpy(env->name, name, length + 1);
    return 0;
}

static int read_by_hand(struct rs_job_env *env)
{
    const char *root = variable("RIPSTOP_ROOT");

    env->launcher = RS_LAUNCHER_HAND;
    if (!root)
        return rs_job_fail(EINVAL, "RIPSTOP_ROOT is not set: a job started by hand needs it, "
                                   "RIPSTOP_RANK and RIPSTOP_SIZE");
    if (!rs_job_env_parse_root(root, env->root, &env->seed_port))
        return rs_job_fail(EINVAL,
                           "bad value \"%.100s\" for RIPSTOP_ROOT: it accepts HOST, HOST:PORT or "
                           "[IPV6]:PORT",
                           root);
    return read_rank_and_size("RIPSTOP_RANK", "RIPSTOP_SIZE", env);
}

static int read_pmi1(struct rs_job_env *env)
{
    uint32_t fd;
    int result = read_number("PMI_FD", 0, INT_MAX, &fd);

    if (result)
        return result;
    env->launcher = RS_LAUNCHER_PMI1;
    env->pmi_fd = (int)fd;
    return read_rank_and_size("PMI_RANK", "PMI_SIZE", env);
}

/* Without this, each of a launcher's processes would run as a job of one and look successful. */
static int refuse_other_launchers(void)
{
    const char *tasks = variable("SLURM_STEP_NUM_TASKS");

    if (variable("PMI_PORT"))
        return rs_job_fail(ENOSYS, "the launcher offers PMI by PMI_PORT, and only PMI_FD is "
                                   "supported; start mpiexec without -pmi-port");
    if (tasks && strcmp(tasks, "1") != 0)
        return rs_job_fail(ENOSYS,
                           "srun offers neither PMIx nor PMI; add --mpi=pmix or "
                           "--mpi=pmi2, or set RIPSTOP_ROOT, RIPSTOP_RANK and RIPSTOP_SIZE");
    return 0;
}

/* A PMI launcher hands down one end of a socket pair. Any launcher in between closes that and
 * leaves the variable, whose number may since have gone to something else. */
static bool pmi_fd_is_live(void)
{
    struct sockaddr peer = {0};
    uint64_t fd;

    return rs_parse_count(variable("PMI_FD"), &fd) && fd <= INT_MAX &&
           fcntl((int)fd, F_GETFD) == 0 &&
           getpeername((int)fd, &peer, &(socklen_t){sizeof peer}) == 0 && peer.sa_family == AF_UNIX;
}

static int read_launcher(struct rs_job_env *env)
{
    if (variable("RIPSTOP_ROOT") || variable("RIPSTOP_RANK") || variable("RIPSTOP_SIZE"))
        return read_by_hand(env);
    /* Either kind of launcher may run inside the other, and pass on its variables. */
    if (variable("PMI_FD") && (!variable("PMIX_NAMESPACE") || pmi_fd_is_live()))
        return read_pmi1(env);
    if (variable("PMIX_NAMESPACE")) {
        env->launcher = RS_LAUNCHER_PMIX;
        return 0;
    }
    env->launcher = RS_LAUNCHER_ALONE;
    return refuse_other_launchers();
}

int rs_job_env_timeout(rs_time *timeout)
{
    const char *text = variable("RIPSTOP_TIMEOUT");

    *timeout = TIMEOUT_DEFAULT;
    if (text &&
        (!rs_parse_duration(text, timeout) || *timeout < TIMEOUT_LEAST || *timeout > TIMEOUT_MOST))
        return rs_job_fail(EINVAL,
                           "bad value \"%.100s\" for RIPSTOP_TIMEOUT: it accepts a duration from "
                           "100ms to 500h, such as 90s or 2min",
                           text);
    return 0;
}

int rs_job_env_key(struct rs_key *key)
{
    char error[RS_SETTING_ERROR_SIZE];
    struct rs_settings settings;

    if (!rs_settings_load(&settings, error))
        return rs_job_fail(EINVAL, "%s", error);
    *key = settings.key;
    return 0;
}

int rs_job_env_load(const char *name, struct rs_job_env *env)
{
    *env = (struct rs_job_env){.size = 1, .pmi_fd = -1};
    int result = rs_job_env_timeout(&env->timeout);

    if (result == 0)
        result = read_name(name, env);
    return result ? result : read_launcher(env);
}
