#include "cli/launch/gate/owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

struct diag_answer {
    struct nlmsghdr header;
    struct inet_diag_msg socket;
};

static bool look_up(const struct sockaddr_in *from, const struct sockaddr_in *to,
                    struct diag_answer *answer)
{
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 request;
    } question = {
        {.nlmsg_len = sizeof question,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_INET,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = ~0U,
         .id = {.idiag_sport = from->sin_port,
                .idiag_dport = to->sin_port,
                .idiag_src = {from->sin_addr.s_addr},
                .idiag_dst = {to->sin_addr.s_addr},
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    if (fd < 0)
        return false;

    bool found = send(fd, &question, sizeof question, 0) > 0 &&
                 recv(fd, answer, sizeof *answer, MSG_DONTWAIT) == sizeof *answer &&
                 answer->header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(fd);
    return found;
}

enum rs_owner rs_owner_of_peer(int fd)
{
    struct sockaddr_in here = {0}, there = {0};
    struct diag_answer answer;

    if (getsockname(fd, (struct sockaddr *)&here, &(socklen_t){sizeof here}) != 0 ||
        getpeername(fd, (struct sockaddr *)&there, &(socklen_t){sizeof there}) != 0 ||
        here.sin_family != AF_INET)
        return RS_OWNER_STRANGER;
    /* Our own end is there for certain, so it shows whether the kernel can tell at all. */
    if (!look_up(&there, &here, &answer))
        return look_up(&here, &there, &answer) ? RS_OWNER_STRANGER : RS_OWNER_UNKNOWN;
    /* The kernel falls back on a listener, and gives a closed socket to root with no inode. */
    return answer.socket.id.idiag_dport == here.sin_port && answer.socket.idiag_inode != 0 &&
                   answer.socket.idiag_uid == geteuid()
               ? RS_OWNER_US
               : RS_OWNER_STRANGER;
}
