/* Batches of UDP packets, on kernels with and without segmentation offload. */
#include <errno.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/sctp/user/batch.h"
#include "unit.h"

enum { PACKETS = 3, PACKET_SIZE = 100 };

static bool kernel_is_old;

/* This takes the place of the C library's. */
int getsockopt(int fd, int level, int optname, void *restrict optval, socklen_t *restrict optlen)
{
    if (kernel_is_old && level == SOL_UDP && optname == UDP_SEGMENT) {
        errno = ENOPROTOOPT;
        return -1;
    }
    return (int)syscall(SYS_getsockopt, fd, level, optname, optval, optlen);
}

/* Sends a batch to a socket that is handed a run whole, and returns the size of its first read. An
 * old kernel would have put the same bytes on the wire as one packet. */
static ssize_t first_read_of_a_batch(void)
{
    static struct rs_batch batch;
    union rs_sockaddr address = {
        .v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    uint8_t in[PACKETS * PACKET_SIZE];
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct rs_ip ip;
    uint16_t port;

    assert_int_equal(bind(fd, &address.any, sizeof address.v4), 0);
    assert_int_equal(getsockname(fd, &address.any, &(socklen_t){sizeof address}), 0);
    assert_true(rs_ip_from_sockaddr(&address.any, &ip, &port));
    if (setsockopt(fd, SOL_UDP, UDP_GRO, &(int){1}, sizeof(int)) != 0) {
        close(fd);
        skip();
    }
    memset(&batch, 0, sizeof batch);
    for (int i = 0; i < PACKETS; i++)
        memset(rs_batch_add(&batch, fd, &ip, port, PACKET_SIZE), i, PACKET_SIZE);
    rs_batch_flush(&batch);

    ssize_t size = recv(fd, in, sizeof in, 0);
    close(fd);
    return size;
}

static void packets_of_one_size_leave_as_a_run(void **state RS_UNUSED)
{
    kernel_is_old = false;
    assert_int_equal(first_read_of_a_batch(), PACKETS * PACKET_SIZE);
}

static void they_leave_singly_where_the_kernel_cannot_cut_them_up(void **state RS_UNUSED)
{
    kernel_is_old = true;
    assert_int_equal(first_read_of_a_batch(), PACKET_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_of_one_size_leave_as_a_run),
        cmocka_unit_test(they_leave_singly_where_the_kernel_cannot_cut_them_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
