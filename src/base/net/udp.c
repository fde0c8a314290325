#include "base/net/udp.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <string.h>

bool rs_udp_can_send_runs(int fd)
{
    int unused;

    return getsockopt(fd, SOL_UDP, UDP_SEGMENT, &unused, &(socklen_t){sizeof unused}) == 0;
}

void rs_udp_ask_for_segments(struct msghdr *header, struct rs_udp_control *control, uint16_t size)
{
    *control = (struct rs_udp_control){0};
    header->msg_control = control;
    header->msg_controllen = CMSG_SPACE(sizeof size);

    struct cmsghdr *request = CMSG_FIRSTHDR(header);
    request->cmsg_len = CMSG_LEN(sizeof size);
    request->cmsg_level = SOL_UDP;
    request->cmsg_type = UDP_SEGMENT;
    memcpy(CMSG_DATA(request), &size, sizeof size);
}

void rs_udp_accept_runs(int fd)
{
    setsockopt(fd, SOL_UDP, UDP_GRO, &(int){1}, sizeof(int));
}

size_t rs_udp_segment_size(const struct mmsghdr *header)
{
    const struct cmsghdr *note = CMSG_FIRSTHDR(&header->msg_hdr);
    int size = 0;

    if (note && note->cmsg_level == SOL_UDP && note->cmsg_type == UDP_GRO)
        memcpy(&size, CMSG_DATA(note), sizeof size);
    return size > 0 ? (size_t)size : header->msg_len;
}
