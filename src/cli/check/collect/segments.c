/* What the kernel has counted on this process's TCP connections. libfabric has no call for that. */
#include "cli/check/collect/collect.h"

#include <dirent.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

static bool leads_to(int fd, const struct rs_ip *ip)
{
    struct sockaddr_storage name = {0};
    socklen_t size = sizeof name;
    struct rs_ip peer;
    uint16_t port;

    return getpeername(fd, (struct sockaddr *)&name, &size) == 0 &&
           rs_ip_from_sockaddr((struct sockaddr *)&name, &peer, &port) && rs_ip_equal(&peer, ip);
}

struct rs_segments rs_segments_sent_to(const struct rs_ip *ip)
{
    struct rs_segments sum = {0};
    DIR *descriptors = opendir("/proc/self/fd");

    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct tcp_info info = {0};
        socklen_t size = sizeof info;

        if (entry->d_name[0] == '.' || !leads_to(fd, ip) ||
            getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
            continue;
        sum.sent += info.tcpi_data_segs_out;
        /* A segment that was only late, as on a busy host, arrives twice. */
        sum.resent += info.tcpi_total_retrans -
                      (uint32_t)rs_min(info.tcpi_dsack_dups, info.tcpi_total_retrans);
    }
    if (descriptors)
        closedir(descriptors);
    return sum;
}
