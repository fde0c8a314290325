/* Prints the next COUNT datagrams that are sent to a multicast group. */
#include "datagram.h"

int main(int argc, char **argv)
{
    static char text[65536];

    if (argc != 4) {
        fprintf(stderr, "usage: %s GROUP PORT COUNT\n", argv[0]);
        return 2;
    }

    struct endpoint e = open_endpoint(argv[1], argv[2], 0, FI_MULTICAST);
    struct fi_cq_msg_entry received;

    join_group(&e, FI_RECV);
    puts("joined");
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        fflush(stdout);
        CHECK(fi_recv(e.ep, text, sizeof text, NULL, FI_ADDR_UNSPEC, NULL));
        CHECK(fi_cq_sread(e.cq, &received, 1, NULL, -1));
        printf("%.*s\n", (int)received.len, text);
    }
    close_endpoint(&e);
    return 0;
}
