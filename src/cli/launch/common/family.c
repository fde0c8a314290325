#include "cli/launch/common/family.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/fd.h"
#include "cli/launch/common/spool.h"

struct kinship {
    pid_t pid, parent;
};

/* 0 for a process that is gone or dead. The line is "PID (NAME) STATE PARENT ...". */
static pid_t parent_of(pid_t pid)
{
    char path[64], line[256];

    snprintf(path, sizeof path, "/proc/%d/stat", pid);

    const char *end = rs_read_first_line(path, line, sizeof line) ? strrchr(line, ')') : NULL;
    if (!end || strlen(end) < strlen(") S 1") || end[2] == 'Z')
        return 0;
    return (pid_t)strtol(end + 3, NULL, 10);
}

static void list_processes(struct rs_spool *table)
{
    DIR *folder = opendir("/proc");

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct kinship process = {.pid = (pid_t)strtol(entry->d_name, NULL, 10)};

        if (process.pid > 0 && (process.parent = parent_of(process.pid)))
            rs_spool_add(table, &process, sizeof process);
    }
    closedir(folder);
}

/* The table is sorted as it is searched: those found move to its front, and become parents. */
size_t rs_kill_some_descendants(pid_t root, bool (*chosen)(pid_t pid))
{
    struct rs_spool table = {0};
    size_t found = 0, killed = 0;

    list_processes(&table);

    struct kinship *all = (void *)table.bytes;
    for (size_t next = 0;; root = all[next++].pid) {
        for (size_t i = found; i < table.size / sizeof *all; i++) {
            struct kinship process = all[i];

            if (process.parent != root)
                continue;
            killed += (!chosen || chosen(process.pid)) && kill(process.pid, SIGKILL) == 0;
            all[i] = all[found];
            all[found++] = process;
        }
        if (next == found)
            break;
    }
    rs_spool_free(&table);
    return killed;
}

size_t rs_kill_descendants(pid_t root)
{
    return rs_kill_some_descendants(root, NULL);
}
