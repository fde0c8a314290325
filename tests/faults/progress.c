/* Cases in which nothing moves, and nobody would say so. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suite.h"

static void wait_in_vain(struct node *self, size_t size, uint64_t tag)
{
    struct op receive;
    post_directed(self, size, tag, &receive);
    FINISH_FAILED(&receive, PATIENCE);
}

TEST(a_later_message_never_takes_the_place_of_a_lost_one)
{
    set_setting("PEER_TIMEOUT", "2");
    struct duo duo = duo_open(REMOTE);
    firewall_add(REMOTE, "meta l4proto tcp", "drop");
    POST(fi_tinject(duo.self->ep, "first", 5, duo.self->peer, 1));
    WAIT_UNTIL(log_count("may not have arrived") == 1);
    firewall_clear(REMOTE);
    member_do(duo.peer, wait_in_vain, SMALL, 1);
    ssize_t result = fi_tinject(duo.self->ep, "second", 6, duo.self->peer, 1);
    CHECK(result < 0 && result != -FI_EAGAIN);
}

TEST(a_buffer_that_cannot_be_read_is_an_error)
{
    struct duo duo = duo_open(REMOTE);
    void *unreadable = mmap(NULL, LARGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct op send;
    converse(duo);
    member_begin(duo.peer, wait_in_vain, LARGE, 1);
    post_send(duo.self, FI_TAGGED, unreadable, LARGE, 1, &send);
    FINISH_WITH(&send, FI_EFAULT);
    member_finish(duo.peer);
}

TEST(links_that_always_break_under_data_end_in_an_error)
{
    set_setting("PEER_TIMEOUT", "2");
    struct duo duo = duo_open(REMOTE);
    struct op send;
    converse(duo);
    firewall_add(REMOTE, "meta l4proto tcp meta length > 1000", "reject with tcp reset");
    post_delivery(duo.self, MEDIUM, 1, &send);
    FINISH_FAILED(&send, 2 + 3);
    CHECK_TEXT(send.error_text, "every link breaks");
    firewall_clear(REMOTE);
}

static void receive_beside_a_stream(struct node *self, size_t size, uint64_t count)
{
    struct op receive;
    void *buffer = buffer_zeroed(size);
    post_receive(self, FI_TAGGED, buffer, size, 1, &receive);
    for (uint64_t i = 0; i < count; i++)
        receive_pattern(self, 8 * KIB, 2);
    FINISH(&receive);
    CHECK_PATTERN(buffer, size, 1);
}

/* The link is the bottleneck, so the lane always holds more than the socket takes. */
TEST(a_stream_of_small_messages_does_not_starve_a_large_one)
{
    enum { STREAM = 4096 };
    set_setting("SEND_BUFFER", "64KiB");
    on(LOCAL, "tc qdisc add dev eth0 root tbf rate 200mbit burst 32k latency 100ms");
    struct duo duo = duo_open(REMOTE);
    struct op send;
    converse(duo);
    member_begin(duo.peer, receive_beside_a_stream, 2 * MIB, STREAM);
    post_send(duo.self, FI_TAGGED, buffer_patterned(2 * MIB, 1), 2 * MIB, 1, &send);
    for (int i = 0; i < STREAM; i++)
        send_pattern(duo.self, 8 * KIB, 2);
    CHECK(is_done(&send));
    member_finish(duo.peer);
}

static void send_for_delivery(struct node *self, size_t size, uint64_t tag)
{
    struct op send;
    post_delivery(self, size, tag, &send);
    FINISH(&send);
}

TEST(a_directed_receive_dials_though_the_program_only_computes)
{
    firewall_add(LOCAL, "tcp flags == syn", "drop");
    struct duo duo = duo_open(REMOTE);
    struct op receive;
    poll_stop(duo.self);
    /* Long enough for the progress thread to have gone to sleep with nothing to do. */
    let_pass(0.2);
    post_directed(duo.self, SMALL, 1, &receive);
    member_do(duo.peer, send_for_delivery, SMALL, 1);
    poll_start(duo.self);
    FINISH(&receive);
    firewall_clear(LOCAL);
}

/* As a handler does that writes a checkpoint or a backtrace. */
static void linger_and_exit(int signal UNUSED)
{
    usleep(200000); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    exit(0);        /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

/* The copy into the queue's entry faults, so the handler runs while the domain is locked. */
static void exit_from_inside_a_call(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    static struct op send;
    void *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, linger_and_exit);
    post_send(self, FI_TAGGED, "", 0, 1, &send);
    fi_cq_read(self->cq, forbidden, 1);
    FAIL("the read did not fault");
}

TEST(exit_from_a_signal_handler_does_not_wait_for_the_lock)
{
    struct duo duo = duo_open(LOCAL);
    converse(duo);
    member_exit_by(duo.peer, exit_from_inside_a_call);
}
