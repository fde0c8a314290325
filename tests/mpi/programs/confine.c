/* confine WHAT COMMAND...: runs a command with one facility refused, as sandboxes do. Not MPI. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ANY = -1 };

static const struct rule {
    const char *name;
    unsigned call;
    int first_argument;
} rules[] = {
    {"netlink", SYS_socket, AF_NETLINK},
    {"memfd", SYS_memfd_create, ANY},
};

static int impose(const struct rule *rule)
{
    unsigned low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule->call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + low_half),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule->first_argument, 0, rule->first_argument != ANY),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char **argv)
{
    int imposed = 0;

    for (size_t i = 0; argc > 2 && i < sizeof rules / sizeof *rules; i++)
        imposed += strcmp(argv[1], rules[i].name) == 0 && impose(&rules[i]) == 0;
    if (imposed > 0)
        execvp(argv[2], argv + 2);
    perror("confine");
    return 2;
}
