/* Returns the next COUNT datagrams to their senders, which may be any UDP programs.
 *
 *     cc datagram_echo.c -o datagram_echo -lfabric
 *     ripstop run ./datagram_echo HOST PORT COUNT
 */
#include "datagram.h"

/* A new sender's datagram comes as an error entry that holds its address. */
static size_t await_datagram(struct endpoint *e, fi_addr_t *sender)
{
    struct fi_cq_err_entry error = {0};
    struct fi_cq_msg_entry received;
    ssize_t result = fi_cq_sreadfrom(e->cq, &received, 1, sender, NULL, -1);

    if (result != -FI_EAVAIL) {
        check("fi_cq_sreadfrom", result);
        return received.len;
    }
    CHECK(fi_cq_readerr(e->cq, &error, 0));
    check("receiving", error.err == FI_EADDRNOTAVAIL ? 0 : -error.err);
    CHECK(fi_av_insert(e->av, error.err_data, 1, sender, 0, NULL));
    return error.len;
}

int main(int argc, char **argv)
{
    static char bytes[65536];

    if (argc != 4) {
        fprintf(stderr, "usage: %s HOST PORT COUNT\n", argv[0]);
        return 2;
    }

    struct endpoint e = open_endpoint(argv[1], argv[2], FI_SOURCE, FI_SOURCE | FI_SOURCE_ERR);
    struct fi_cq_msg_entry sent;
    fi_addr_t sender;

    puts("ready");
    fflush(stdout);
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        CHECK(fi_recv(e.ep, bytes, sizeof bytes, NULL, FI_ADDR_UNSPEC, NULL));

        size_t size = await_datagram(&e, &sender);
        CHECK(fi_send(e.ep, bytes, size, NULL, sender, NULL));
        CHECK(fi_cq_sread(e.cq, &sent, 1, NULL, -1));
    }
    close_endpoint(&e);
    return 0;
}
