/* Callers that are not peers, such as a port scanner, at a member that this test started. */
#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "suite.h"

enum { PORT = 50000, CROWD = 400 };

static struct sockaddr_in address_of(const char *host)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    CHECK_EQ(inet_pton(AF_INET, host, &address.sin_addr), 1);
    return address;
}

static int call_and_say(const void *bytes, size_t size)
{
    struct sockaddr_in address = address_of("10.77.0.2");
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK_OK(connect(fd, (struct sockaddr *)&address, sizeof address));
    CHECK_EQ(send(fd, bytes, size, MSG_NOSIGNAL), size);
    return fd;
}

static bool was_hung_up_on(int fd)
{
    char bytes[512];
    ssize_t got = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
    return got == 0 || (got < 0 && errno != EAGAIN);
}

static void await_hang_ups(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        WAIT_UNTIL(was_hung_up_on(fds[i]));
        close(fds[i]);
    }
}

static struct duo open_at_a_known_port(void)
{
    set_setting("PORTS", "50000-50000");
    return duo_open(REMOTE);
}

TEST(junk_is_hung_up_on)
{
    struct duo duo = open_at_a_known_port();
    converse(duo);
    static const char request[] = "GET / HTTP/1.1\r\nHost: h2\r\n\r\n";
    int fds[32];
    fds[0] = call_and_say(request, sizeof request - 1);
    fds[1] = call_and_say(buffer_zeroed(KIB), KIB);
    fds[2] = call_and_say(memset(buffer_blank(KIB), 0xff, KIB), KIB);
    for (size_t i = 3; i < COUNT(fds); i++)
        fds[i] = call_and_say(buffer_patterned(i * i * 8, i), i * i * 8);
    converse(duo);
    await_hang_ups(fds, COUNT(fds));
    check_runs(duo, "tcp ");
    CHECK_EQ(log_count("resumed"), 0);
}

/* Has a node call a plain socket at its own port, to learn what a true greeting looks like. */
static size_t overhear_a_greeting(uint8_t *bytes, size_t room)
{
    set_setting("LINKS", "tcp");
    set_setting("IFACES", "10.77.0.0/24");
    set_setting("PEER_TIMEOUT", "1");
    struct node *gone = node_open(NULL);
    struct card card = gone->card;
    node_close(gone);
    struct sockaddr_in address = address_of("10.77.0.1");
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), fd;
    CHECK_OK(bind(listener, (struct sockaddr *)&address, sizeof address));
    CHECK_OK(listen(listener, 1));
    set_setting("PORTS", NULL);
    struct node *caller = node_open(NULL);
    struct op send;
    ssize_t size;
    node_insert(caller, &card);
    post_delivery(caller, 0, 1, &send);
    WAIT_UNTIL((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0);
    WAIT_UNTIL((size = recv(fd, bytes, room, MSG_DONTWAIT)) > 0);
    close(fd);
    close(listener);
    FINISH_FAILED(&send, PATIENCE);
    node_close(caller);
    set_setting("PEER_TIMEOUT", NULL);
    return (size_t)size;
}

TEST(so_is_every_part_of_a_greeting_and_a_whole_one_for_somebody_else)
{
    set_setting("PORTS", "50000-50000");
    struct member *peer = member_start(REMOTE);
    uint8_t greeting[CROWD];
    int fds[CROWD];
    size_t size = overhear_a_greeting(greeting, sizeof greeting);
    struct duo duo = duo_join(node_open(NULL), peer);
    for (size_t i = 0; i < size; i++)
        fds[i] = call_and_say(greeting, i + 1);
    converse(duo);
    await_hang_ups(fds, size);
    converse(duo);
    CHECK_EQ(log_count("^ripstop\\[%s\\]", peer->name), 1);
}

TEST(a_silent_crowd_holds_few_slots_and_keeps_no_peer_out)
{
    struct duo duo = open_at_a_known_port();
    member_do(duo.peer, answer_descriptors, 0, 0);
    double before = duo.peer->answer;
    int fds[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        fds[i] = call_and_say("", 0);
    check_runs(duo, "tcp ");
    member_do(duo.peer, answer_descriptors, 0, 0);
    CHECK_AT_MOST(duo.peer->answer - before, 0.75 * CROWD);
    await_hang_ups(fds, CROWD);
    converse(duo);
}
