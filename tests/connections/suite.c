#include "suite.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sockaddr_in address_of(const char *host, uint16_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    CHECK_EQ(inet_pton(AF_INET, host, &address.sin_addr), 1);
    return address;
}

struct sockaddr_in name_of(struct fid *fid)
{
    struct sockaddr_in name;
    size_t size = sizeof name;
    CHECK_OK(fi_getname(fid, &name, &size));
    CHECK_EQ(size, sizeof name);
    return name;
}

int call_and_say(uint16_t port, const void *bytes, size_t size)
{
    struct sockaddr_in address = address_of(HOST, port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(fd >= 0);
    CHECK_OK(connect(fd, (struct sockaddr *)&address, sizeof address));
    CHECK_EQ(send(fd, bytes, size, MSG_NOSIGNAL), size);
    return fd;
}

static bool has_ended(int fd, size_t *total)
{
    char bytes[512];
    ssize_t got = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
    *total += got > 0 ? (size_t)got : 0;
    return got == 0 || (got < 0 && errno != EAGAIN);
}

size_t await_hang_up(int fd)
{
    size_t total = 0;
    WAIT_UNTIL(has_ended(fd, &total));
    close(fd);
    return total;
}

size_t start_inquiry(uint8_t *frame, uint32_t size, bool is_request)
{
    enum { INQUIRY = 11, PROTOCOL_VERSION = 2 };
    const uint8_t start[] = {
        INQUIRY,           is_request, 0,   0,   size & 0xff, size >> 8 & 0xff,
        size >> 16 & 0xff, size >> 24, 'R', 'P', 'S',         'T',
        PROTOCOL_VERSION,  0,          0,   0,
    };
    memcpy(frame, start, sizeof start);
    return sizeof start;
}

bool on_shared_memory(void)
{
    return strcmp(getenv("RIPSTOP_TEST_LINK"), "shm") == 0;
}

bool on_sctp(void)
{
    return strncmp(getenv("RIPSTOP_TEST_LINK"), "sctp", strlen("sctp")) == 0;
}

void await_link(size_t ends)
{
    WAIT_UNTIL(log_count("peer [^ ]+ (resumed )?over %s", getenv("RIPSTOP_TEST_LINK")) >= ends);
}

static bool resets_links;

static bool is_tcp_connection(int fd)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_state == TCP_ESTABLISHED;
}

size_t count_tcp_ends(void)
{
    size_t count = 0;
    for (int fd = 0; fd < DESCRIPTORS_MOST; fd++)
        count += is_tcp_connection(fd);
    return count;
}

/* ThreadSanitizer takes connect() for the birth of a descriptor, which would race with its owner.
 */
void reset_a_tcp_connection(void)
{
    resets_links = true;
    for (int fd = 0; fd < DESCRIPTORS_MOST; fd++)
        if (is_tcp_connection(fd) &&
            syscall(SYS_connect, fd, &(struct sockaddr){.sa_family = AF_UNSPEC},
                    sizeof(struct sockaddr)) == 0)
            return;
}

static void check_links(void)
{
    trying("the links that the test used");
    const char *others = on_shared_memory() ? "tcp|sctp.*" : on_sctp() ? "shm|tcp" : "shm|sctp.*";
    /* A line that ends with "at first" is of a connection that has yet to look for shared memory.
     */
    CHECK_EQ(log_count("^ripstop\\[.*: peer [^ ]+ (resumed )?over (%s)( [^ ]+)?$", others), 0);
    CHECK(resets_links || log_count("^ripstop\\[.*: peer [^ ]+ resumed over") == 0);
}

int main(int argc, char **argv)
{
    if (!getenv("RIPSTOP_TEST_LINK"))
        FAIL("endpoints listen on the host's interfaces: start this with tests/connections/run");
    set_setting("VERBOSE", "1");
    poll_gently();
    return runner_main(argc, argv, check_links);
}
