/* Sends each word to a multicast group, as a datagram of its own. */
#include "datagram.h"

int main(int argc, char **argv)
{
    if (argc < 4) {
        fprintf(stderr, "usage: %s GROUP PORT WORD...\n", argv[0]);
        return 2;
    }

    struct endpoint e = open_endpoint(argv[1], argv[2], 0, FI_MULTICAST);
    struct fi_cq_msg_entry sent;

    join_group(&e, FI_SEND);
    for (int i = 3; i < argc; i++) {
        struct iovec word = {argv[i], strlen(argv[i])};
        struct fi_msg message = {.msg_iov = &word, .iov_count = 1, .addr = fi_mc_addr(e.group)};
        ssize_t result;

        do
            result = fi_sendmsg(e.ep, &message, FI_MULTICAST | (i + 1 < argc ? FI_MORE : 0));
        while (result == -FI_EAGAIN);
        check("fi_sendmsg", result);
    }
    for (int i = 3; i < argc; i++)
        CHECK(fi_cq_sread(e.cq, &sent, 1, NULL, -1));
    close_endpoint(&e);
    return 0;
}
