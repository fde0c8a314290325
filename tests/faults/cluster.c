#include "cluster.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/wait.h"

/* Returns the number that the output starts with, or -1. */
static long run(const char *host, const char *command)
{
    int output[2], status;
    pid_t pid;
    posix_spawn_file_actions_t actions;
    CHECK_OK(pipe2(output, O_CLOEXEC));
    CHECK_OK(posix_spawn_file_actions_init(&actions));
    CHECK_OK(posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO));
    char *arguments[] = {"on", (char *)host, "set -e;", (char *)command, NULL};
    CHECK_OK(posix_spawnp(&pid, "on", &actions, NULL, arguments, environ));
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    CHECK_EQ(waitpid(pid, &status, 0), pid);
    if (status != 0)
        FAIL("this failed on %s: %s", host, command);
    char text[32] = "";
    ssize_t size = read(output[0], text, sizeof text - 1);
    close(output[0]);
    return size > 0 ? strtol(text, NULL, 10) : -1;
}

void on(const char *host, const char *format, ...)
{
    char command[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    run(host, command);
}

long number_from(const char *host, const char *command)
{
    long number = run(host, command);
    CHECK(number >= 0);
    return number;
}

void firewall_add(const char *host, const char *match, const char *verdict)
{
    on(host,
       "nft 'add table inet fault; add chain inet fault in { type filter hook input priority 0; };"
       " add rule inet fault in %s counter %s'",
       match, verdict);
}

long firewall_hits(const char *host)
{
    return number_from(host, "nft list ruleset | grep -o 'packets [0-9]*' |"
                             " awk '{ sum += $2 } END { print sum + 0 }'");
}

void firewall_clear(const char *host)
{
    on(host, "nft delete table inet fault");
}

void pull_cable(const char *host, int rail)
{
    on("switch", "ip link set %sr%d nomaster", host, rail);
}

void plug_cable(const char *host, int rail)
{
    on("switch", "ip link set %sr%d master rail%d", host, rail, rail);
}

long count_connections(const char *host)
{
    return number_from(host, "ss -Htn state established | wc -l");
}

void reset_connections(const char *host)
{
    on(host, "ss -HKtn state established >/dev/null");
}

void let_pass(double seconds)
{
    double end = now() + seconds;
    WAIT_WITHIN(seconds + PATIENCE, now() >= end);
}
