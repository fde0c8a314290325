#include "suite.h"

#include <stdlib.h>
#include <unistd.h>

struct duo duo_join(struct node *self, struct member *peer)
{
    member_open(peer);
    member_insert(peer, &self->card);
    node_insert(self, &peer->card);
    return (struct duo){self, peer};
}

struct duo duo_open(const char *host)
{
    struct member *peer = member_start(host);
    return duo_join(node_open(NULL), peer);
}

static struct listener listener;

static void start_listening(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    listener = listener_open(NULL, "7000");
}

static void accept_one(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    node_accept(self, &listener);
    listener_close(&listener);
    EVENT(self->eq, FI_CONNECTED);
}

struct duo duo_connect(const char *host)
{
    struct duo duo = duo_open(host);
    struct fi_info *server = connected_info(NULL, host, "7000");
    member_do(duo.peer, start_listening, 0, 0);
    member_begin(duo.peer, accept_one, 0, 0);
    node_renew(duo.self, NULL);
    CHECK_OK(fi_connect(duo.self->ep, server->src_addr, NULL, 0));
    EVENT(duo.self->eq, FI_CONNECTED);
    member_finish(duo.peer);
    fi_freeinfo(server);
    return duo;
}

void converse(struct duo duo)
{
    static const size_t sizes[] = {SMALL, MEDIUM, LARGE};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        member_begin(duo.peer, receive_pattern, sizes[i], FIXTURE_TAG);
        send_pattern(duo.self, sizes[i], FIXTURE_TAG);
        member_finish(duo.peer);
        member_begin(duo.peer, send_pattern, sizes[i], FIXTURE_TAG);
        receive_pattern(duo.self, sizes[i], FIXTURE_TAG);
        member_finish(duo.peer);
    }
}

void check_link(const struct member *peer, const char *link)
{
    trying("the link %s", link);
    CHECK_EQ(log_count("^ripstop\\[[^:]+:%d\\]: peer %s over %s", getpid(), peer->name, link), 1);
    trying("%s", "");
}

void check_runs(struct duo duo, const char *link)
{
    converse(duo);
    check_link(duo.peer, link);
    CHECK_EQ(log_count_complaints(), 0);
}

const char *usual_link(const char *host)
{
    const char *remote = getenv("RIPSTOP_TEST_REMOTE_LINK");
    return strcmp(host, LOCAL) == 0 ? "shm" : remote ? remote : "tcp ";
}

void stop_polling(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    poll_stop(self);
}

void resume_polling(struct node *self, size_t size UNUSED, uint64_t number UNUSED)
{
    poll_start(self);
}

void answer_descriptors(struct node *self UNUSED, size_t size UNUSED, uint64_t number UNUSED)
{
    member_answer((double)count_descriptors());
}

void post_delivery(struct node *node, size_t size, uint64_t tag, struct op *op)
{
    post_sendmsg(node, FI_TAGGED, buffer_patterned(size, tag), size, tag, FI_DELIVERY_COMPLETE,
                 expect(op));
}

void post_directed(struct node *node, size_t size, uint64_t tag, struct op *op)
{
    uint8_t *in = buffer_blank(size);
    POST(fi_trecv(node->ep, in, size, NULL, node->peer, tag, 0, expect(op)));
}

int main(int argc, char **argv)
{
    if (access("/run/testhosts/h3.pid", F_OK) != 0)
        FAIL("these tests damage the network that they run in: start one with tests/faults/run");
    set_setting("VERBOSE", "1");
    poll_gently();
    return runner_main(argc, argv, members_end_all);
}
