/* Datagram endpoints. Nothing is lost between two sockets of one host while their buffers hold. */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "suite.h"

static const char *const hosts[] = {HOST_V4, HOST_V6};

TEST(every_size_arrives_whole_in_both_families)
{
    static const size_t sizes[] = {0, 1, 1472, 1473, 9000, 65507};
    for (size_t h = 0; h < COUNT(hosts); h++) {
        struct pair pair = dgram_pair(hosts[h], 0);
        for (size_t i = 0; i < COUNT(sizes); i++) {
            emit(pair.a, sizes[i], i);
            absorb(pair.b, sizes[i], i);
        }
        CHECK_EQ(fi_cntr_read(pair.a->counters[COUNTER_SEND]), COUNT(sizes));
        CHECK_EQ(fi_cntr_read(pair.b->counters[COUNTER_RECV]), COUNT(sizes));
        CHECK_EQ(fi_inject(pair.a->ep, buffer_blank(65508), 65508, 0), -FI_EMSGSIZE);
    }
}

/* Runs of equal sizes travel as one packet, and must come apart where they were joined. */
TEST(bursts_keep_their_boundaries_order_and_destinations)
{
    static const size_t choices[] = {0, 7, 8, 100, 1472};
    struct pair pair = dgram_pair(HOST_V4, 0);
    struct node *targets[] = {pair.b, dgram_open(HOST_V4, NULL, 0)};
    size_t sizes[70], to[70];
    uint64_t state = 1;
    node_insert(pair.a, &targets[1]->card);
    for (size_t round = 0; round < 60; round++) {
        for (size_t i = 0; i < COUNT(sizes); i++) {
            bool changes = i == 0 || random_below(&state, round + 1) == 0;
            sizes[i] = changes ? choices[random_below(&state, COUNT(choices))] : sizes[i - 1];
            to[i] = changes ? random_below(&state, 2) : to[i - 1];
            POST(fi_inject(pair.a->ep, buffer_patterned(sizes[i], i), sizes[i], to[i]));
        }
        for (size_t i = 0; i < COUNT(sizes); i++)
            absorb(targets[to[i]], sizes[i], i);
    }
}

static void send_more(struct node *node, size_t size, uint64_t seed, struct op *op)
{
    post_sendmsg(node, FI_MSG, buffer_patterned(size, seed), size, 0, FI_MORE, expect(op));
}

TEST(a_held_burst_needs_no_further_call)
{
    struct pair pair = dgram_pair(HOST_V4, 0);
    struct op sends[20];
    poll_stop(pair.a);
    for (size_t i = 0; i < COUNT(sends); i++)
        send_more(pair.a, SMALL, i, &sends[i]);
    for (size_t i = 0; i < COUNT(sends); i++)
        absorb(pair.b, SMALL, i);
}

static void send_more_and_exit(int names)
{
    struct card card;
    struct op send;
    CHECK_EQ(read(names, &card, sizeof card), sizeof card);
    struct node *node = dgram_open(HOST_V4, NULL, 0);
    node_insert(node, &card);
    send_more(node, SMALL, 2, &send);
    exit(0);
}

TEST(a_held_burst_survives_close_and_exit)
{
    /* ThreadSanitizer lets a child start a progress thread only if its parent had no thread at the
     * fork. */
    int names[2];
    CHECK_EQ(pipe(names), 0);
    if (fork() == 0) {
        close(names[1]);
        send_more_and_exit(names[0]);
    }
    struct pair pair = dgram_pair(HOST_V4, 0);
    struct op send;
    send_more(pair.a, SMALL, 1, &send);
    node_close(pair.a);
    absorb(pair.b, SMALL, 1);
    CHECK_EQ(write(names[1], &pair.b->card, sizeof pair.b->card), sizeof pair.b->card);
    absorb(pair.b, SMALL, 2);
    CHECK(wait(NULL) > 0);
}

TEST(vectors_are_gathered_and_scattered_up_to_their_limit)
{
    struct pair pair = dgram_pair(HOST_V4, 0);
    uint8_t *out = buffer_patterned(30, 1), *in = buffer_blank(30);
    struct iovec from[] = {{out, 10}, {NULL, 0}, {out + 10, 20}};
    struct iovec into[] = {{in, 3}, {in + 3, 20}, {NULL, 0}, {in + 23, 7}, {NULL, 0}};
    struct op send, receive;
    CHECK_EQ(fi_recvv(pair.b->ep, into, NULL, COUNT(into), 0, NULL), -FI_EINVAL);
    CHECK_EQ(fi_sendv(pair.a->ep, into, NULL, COUNT(into), 0, NULL), -FI_EINVAL);
    POST(fi_recvv(pair.b->ep, into, NULL, 4, 0, expect(&receive)));
    POST(fi_sendv(pair.a->ep, from, NULL, COUNT(from), 0, expect(&send)));
    FINISH(&send);
    FINISH(&receive);
    CHECK_PATTERN(in, 30, 1);
}

TEST(what_cannot_be_done_is_refused)
{
    struct pair pair = dgram_pair(HOST_V4, 0);
    struct fid_ep *ep = pair.a->ep;
    struct fi_msg empty = {0};
    CHECK_EQ(fi_inject(ep, "", 0, UINT64_C(1) << 32), -FI_EINVAL);
    CHECK_EQ(fi_sendmsg(ep, &empty, FI_DELIVERY_COMPLETE), -FI_EBADFLAGS);
    CHECK_EQ(fi_sendmsg(ep, &empty, FI_REMOTE_CQ_DATA), -FI_EBADFLAGS);
    CHECK_EQ(fi_recvmsg(ep, &empty, FI_MULTI_RECV), -FI_EBADFLAGS);
    CHECK_EQ(fi_trecv(ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, 0, NULL), -FI_EOPNOTSUPP);
    CHECK_EQ(fi_inject_write(ep, "", 0, 0, 0, 0), -FI_EOPNOTSUPP);
    CHECK(!ask(NULL, NULL, 0, dgram_hints(FI_TAGGED, 0)));
    CHECK(!ask(NULL, NULL, 0, dgram_hints(FI_SOURCE_ERR, 0)));
}

TEST(truncation_is_an_error_and_spares_the_next_datagram)
{
    struct pair pair = dgram_pair(HOST_V4, 0);
    uint8_t *in = buffer_blank(10);
    struct op receive;
    emit(pair.a, 100, 1);
    emit(pair.a, 100, 2);
    post_receive(pair.b, FI_MSG, in, 10, 0, &receive);
    FINISH_WITH(&receive, FI_ETRUNC);
    CHECK(receive.entry.len == 10 && receive.entry.olen == 90);
    CHECK_PATTERN(in, 10, 1);
    absorb(pair.b, 100, 2);
}

TEST(a_send_with_no_route_fails_alone)
{
    struct pair pair = dgram_pair(HOST_V4, 0);
    struct op lost[3];
    CHECK_EQ(fi_av_insertsvc(pair.a->av, "10.77.9.9", "9", &pair.a->peer, 0, NULL), 1);
    for (size_t i = 0; i < COUNT(lost); i++)
        send_more(pair.a, SMALL, i, &lost[i]);
    pair.a->peer = 0;
    emit(pair.a, SMALL, 9);
    for (size_t i = 0; i < COUNT(lost); i++)
        FINISH_WITH(&lost[i], FI_ENETUNREACH);
    absorb(pair.b, SMALL, 9);
}

TEST(a_cancelled_receive_takes_nothing)
{
    struct pair pair = dgram_pair(HOST_V4, 0);
    uint8_t *in = buffer_blank(SMALL);
    struct op receive;
    post_receive(pair.b, FI_MSG, in, SMALL, 0, &receive);
    CHECK_OK(fi_cancel(&pair.b->ep->fid, &receive));
    FINISH_WITH(&receive, FI_ECANCELED);
    CHECK_EQ(fi_cancel(&pair.b->ep->fid, &receive), -FI_ENOENT);
    emit(pair.a, SMALL, 1);
    absorb(pair.b, SMALL, 1);
    CHECK_BLANK(in, SMALL);
}

TEST(a_full_receive_queue_pushes_back_and_a_small_completion_queue_loses_nothing)
{
    struct fi_info *offer = ask(HOST_V4, NULL, FI_SOURCE, dgram_hints(0, 0));
    struct op receives[100];
    uint64_t in[COUNT(receives)];
    offer->rx_attr->size = COUNT(receives);
    struct node *node = open_offer(offer, (struct node_options){.cq_size = 2, .counters = true});
    node_insert(node, &node->card);
    for (size_t i = 0; i < COUNT(in); i++)
        CHECK_OK(fi_recv(node->ep, &in[i], sizeof *in, NULL, 0, expect(&receives[i])));
    CHECK_EQ(fi_recv(node->ep, in, sizeof *in, NULL, 0, NULL), -FI_EAGAIN);
    for (uint64_t i = 0; i < COUNT(in); i++)
        CHECK_OK(fi_inject(node->ep, &i, sizeof i, 0));
    CHECK_OK(fi_cntr_wait(node->counters[COUNTER_RECV], COUNT(in), PATIENCE * 1000));
    for (size_t i = 0; i < COUNT(in); i++) {
        FINISH(&receives[i]);
        CHECK_EQ(in[i], i);
    }
}

/* The neighbour that never answers makes the kernel hold our datagrams, and so fills the socket. */
TEST(a_full_socket_pushes_back_and_a_waiting_send_can_be_cancelled)
{
    set_setting("SEND_BUFFER", "4k");
    struct node *node = dgram_open(HOST_V4, NULL, 0);
    struct op sends[1000];
    uint8_t *out = buffer_blank(1400);
    size_t posted = 0;
    ssize_t result = 0;
    CHECK_EQ(fi_av_insertsvc(node->av, "10.77.0.99", "9", NULL, 0, NULL), 1);
    while (posted < COUNT(sends) && result == 0) {
        result = fi_send(node->ep, out, 1400, NULL, 0, expect(&sends[posted]));
        posted += result == 0;
    }
    CHECK_EQ(result, -FI_EAGAIN);
    CHECK_OK(fi_cancel(&node->ep->fid, &sends[posted - 1]));
    FINISH_WITH(&sends[posted - 1], FI_ECANCELED);
    for (size_t i = 0; i + 1 < posted; i++)
        fi_cancel(&node->ep->fid, &sends[i]);
    for (size_t i = 0; i < posted; i++)
        WAIT_UNTIL(is_done(&sends[i]));
}

TEST(an_unknown_sender_is_reported_with_its_address)
{
    for (size_t h = 0; h < COUNT(hosts); h++) {
        struct node *server = dgram_open(hosts[h], NULL, FI_SOURCE | FI_SOURCE_ERR);
        struct node *client = dgram_open(hosts[h], NULL, 0);
        struct fi_cq_err_entry error = {0};
        struct fi_cq_tagged_entry entry;
        uint8_t *in = buffer_blank(SMALL);
        struct op receive;
        node_insert(client, &server->card);
        poll_stop(server);
        post_receive(server, FI_MSG, in, SMALL, 0, &receive);
        emit(client, SMALL, 1);
        WAIT_UNTIL(fi_cq_read(server->cq, &entry, 1) == -FI_EAVAIL);
        CHECK_EQ(fi_cq_readerr(server->cq, &error, 0), 1);
        CHECK(error.err == FI_EADDRNOTAVAIL && error.len == SMALL);
        CHECK_PATTERN(in, SMALL, 1);
        CHECK_EQ(error.err_data_size, client->card.size);
        CHECK_SAME(error.err_data, client->card.bytes, client->card.size);
        CHECK_TEXT(fi_cq_strerror(server->cq, error.prov_errno, error.err_data, NULL, 0), "sender");
        node_insert(server, &server->card);
        CHECK_EQ(fi_av_insert(server->av, error.err_data, 1, NULL, 0, NULL), 1);
        poll_start(server);
        post_receive(server, FI_MSG, in, SMALL, 0, &receive);
        emit(client, SMALL, 2);
        FINISH(&receive);
        CHECK_EQ(receive.source, 1);
    }
}

TEST(an_ipv6_wildcard_also_serves_ipv4)
{
    struct node *server = open_offer(ask("::", "7000", FI_SOURCE, dgram_hints(0, FI_SOCKADDR)),
                                     (struct node_options){0});
    struct node *client = dgram_open(HOST_V4, NULL, 0);
    CHECK_EQ(fi_av_insertsvc(client->av, HOST_V4, "7000", &client->peer, 0, NULL), 1);
    node_insert(server, &client->card);
    emit(client, SMALL, 1);
    absorb(server, SMALL, 1);
    emit(server, SMALL, 2);
    absorb(client, SMALL, 2);
}

TEST(naming_and_enabling_report_what_is_wrong_and_leak_nothing)
{
    struct node *node = dgram_open(HOST_V4, "7000", 0);
    struct sockaddr_storage foreign = socket_address("10.77.0.2", 0),
                            free_port = socket_address(HOST_V4, 0);
    struct sockaddr_in name;
    size_t descriptors = count_descriptors(), size = 1;
    struct fid_ep *ep;
    CHECK_OK(fi_endpoint(node->domain, node->info, &ep, NULL));
    CHECK_EQ(fi_inject(ep, "", 0, 0), -FI_EOPBADSTATE);
    CHECK_EQ(fi_enable(ep), -FI_ENOCQ);
    CHECK_OK(fi_ep_bind(ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK_EQ(fi_enable(ep), -FI_ENOAV);
    CHECK_OK(fi_ep_bind(ep, &node->av->fid, 0));
    CHECK_EQ(fi_enable(ep), -FI_EADDRINUSE);
    CHECK_EQ(fi_setname(&ep->fid, &foreign, sizeof name), -FI_EADDRNOTAVAIL);
    CHECK_EQ(fi_setname(&ep->fid, &free_port, sizeof name - 1), -FI_EINVAL);
    CHECK_EQ(count_descriptors(), descriptors);
    CHECK_OK(fi_setname(&ep->fid, &free_port, sizeof name));
    CHECK_EQ(fi_getname(&ep->fid, &name, &size), -FI_ETOOSMALL);
    CHECK_OK(fi_getname(&ep->fid, &name, &size));
    CHECK(size == sizeof name && name.sin_port != 0);
    CHECK_OK(fi_enable(ep));
    CHECK_EQ(fi_setname(&ep->fid, &free_port, sizeof name), -FI_EOPBADSTATE);
    CHECK_OK(fi_close(&ep->fid));
    CHECK_EQ(count_descriptors(), descriptors);
}

TEST(the_descriptor_rests_until_a_waiting_datagram_has_a_receive)
{
    struct node *node = open_offer(ask(HOST_V4, NULL, FI_SOURCE, dgram_hints(0, 0)),
                                   (struct node_options){.wait = FI_WAIT_FD});
    struct pollfd news = {.events = POLLIN};
    struct fid *cq = &node->cq->fid;
    struct op receive;
    CHECK_OK(fi_control(cq, FI_GETWAIT, &news.fd));
    node_insert(node, &node->card);
    emit(node, SMALL, 1);
    WAIT_UNTIL(fi_trywait(node->fabric, &cq, 1) == 0 && poll(&news, 1, 0) == 0);
    post_receive(node, FI_MSG, buffer_blank(SMALL), SMALL, 0, &receive);
    CHECK(fi_trywait(node->fabric, &cq, 1) == -FI_EAGAIN || poll(&news, 1, PATIENCE * 1000) == 1);
    FINISH(&receive);
}
