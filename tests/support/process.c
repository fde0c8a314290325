#include "support/process.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "support/check.h"

static size_t count_entries(const char *path)
{
    DIR *directory = opendir(path);
    CHECK(directory);
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

size_t count_descriptors(void)
{
    return count_entries("/proc/self/fd") - 1;
}

size_t count_threads(void)
{
    return count_entries("/proc/self/task");
}

size_t count_mappings(const char *text)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    size_t count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, text) != NULL;
    fclose(maps);
    return count;
}

double resident_bytes(void)
{
    malloc_trim(0);
    /* Unlike statm, this walks the page tables and so is exact. */
    FILE *rollup = fopen("/proc/self/smaps_rollup", "re");
    CHECK(rollup);
    double kib = 0;
    for (char line[256]; kib == 0 && fgets(line, sizeof line, rollup);)
        if (strncmp(line, "Rss:", 4) == 0)
            kib = strtod(line + 4, NULL);
    fclose(rollup);
    CHECK(kib > 0);
    return kib * 1024;
}

double allocated_bytes(void)
{
    struct mallinfo2 info = mallinfo2();
    return (double)(info.uordblks + info.hblkhd);
}

void forbid_cross_memory(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog program = {COUNT(filter), filter};
    CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    char byte = 0;
    struct iovec iov = {&byte, 1};
    CHECK(process_vm_readv(getpid(), &iov, 1, &iov, 1, 0) < 0 && errno == EPERM);
}

void skip_if_sanitized(void)
{
    /* Every sanitizer's run-time library has this function, whichever compiler made it. */
    if (dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path"))
        skip_because(
            "it measures memory or moves gigabytes, so it needs a build with no sanitizer");
}

void set_setting(const char *name, const char *value)
{
    char variable[64];
    snprintf(variable, sizeof variable, "FI_RIPSTOP_%s", name);
    CHECK_OK(value ? setenv(variable, value, 1) : unsetenv(variable));
}
