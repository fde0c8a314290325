/* Passive endpoints: their names, their states, and the requests that reach them. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "suite.h"

enum { PORT = 7000, REQUEST_SIZE = 66 };
#define SERVICE "7000"

static void connect_one(const struct listener *listener)
{
    struct pair pair = {node_open(NULL), node_open(NULL)};
    node_connect(pair.a, &listener->name);
    node_accept(pair.b, listener);
    EVENT(pair.a->eq, FI_CONNECTED);
    EVENT(pair.b->eq, FI_CONNECTED);
    settle(pair);
}

TEST(names_are_checked_set_and_told)
{
    struct listener listener = listener_prepare(HOST, NULL);
    struct fid *pep = &listener.pep->fid;
    struct sockaddr_in first = name_of(pep), wanted = address_of(FOREIGN_HOST, PORT);
    size_t size = 2;
    CHECK(first.sin_port != 0);
    CHECK_EQ(fi_getname(pep, &wanted, &size), -FI_ETOOSMALL);
    CHECK_EQ(size, sizeof wanted);

    CHECK_EQ(fi_setname(pep, &wanted, sizeof wanted), -FI_EADDRNOTAVAIL);
    wanted = address_of(HOST, PORT);
    CHECK_EQ(fi_setname(pep, &wanted, sizeof wanted - 1), -FI_EINVAL);
    CHECK_EQ(fi_setname(pep, &(struct sockaddr_in){.sin_family = AF_UNIX}, size), -FI_EINVAL);
    CHECK_EQ(name_of(pep).sin_port, first.sin_port);

    CHECK_OK(fi_setname(pep, &wanted, sizeof wanted));
    CHECK_OK(fi_getname(pep, listener.name.bytes, &listener.name.size));
    CHECK_SAME(listener.name.bytes, &wanted, sizeof wanted);
    CHECK_OK(fi_listen(listener.pep));
    connect_one(&listener);
    CHECK_EQ(fi_setname(pep, &first, sizeof first), -FI_EOPBADSTATE);
    CHECK_EQ(fi_listen(listener.pep), -FI_EOPBADSTATE);
    listener_close(&listener);
}

TEST(a_wildcard_is_named_by_an_address_that_peers_can_dial)
{
    struct listener listener = listener_open("0.0.0.0", SERVICE);
    struct sockaddr_in wanted = address_of(HOST, PORT), other = address_of("127.0.0.1", PORT);
    CHECK_SAME(listener.name.bytes, &wanted, sizeof wanted);
    memcpy(listener.name.bytes, &other, sizeof other);
    connect_one(&listener);
    listener_close(&listener);
}

TEST(ipv6_works_too)
{
    struct listener listener = listener_open(HOST6, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    CHECK_EQ(listener.name.size, sizeof(struct sockaddr_in6));
    node_renew(pair.a, connected_info(NULL, HOST6, NULL));
    CHECK_OK(fi_connect(pair.a->ep, listener.name.bytes, NULL, 0));
    node_accept(pair.b, &listener);
    EVENT(pair.a->eq, FI_CONNECTED);
    EVENT(pair.b->eq, FI_CONNECTED);
    settle(pair);
    listener_close(&listener);
}

TEST(a_port_is_taken_once_and_is_free_again_at_once)
{
    for (int i = 0; i < 2; i++) {
        struct listener listener = listener_open(HOST, SERVICE);
        struct fid_pep *second = NULL;
        CHECK_EQ(fi_passive_ep(listener.fabric, listener.info, &second, NULL), -FI_EADDRINUSE);
        CHECK(!second);
        connect_one(&listener);
        listener_close(&listener);
    }
    CHECK_EQ(log_count("cannot listen at " HOST ":" SERVICE), 2);
}

TEST(listening_needs_a_queue_and_what_is_in_use_cannot_be_closed)
{
    struct listener listener = listener_open(HOST, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    struct fid_pep *bare = NULL;
    CHECK_OK(fi_passive_ep(listener.fabric, listener.info, &bare, NULL));
    CHECK_EQ(fi_listen(bare), -FI_ENOEQ);
    CHECK_OK(fi_close(&bare->fid));

    CHECK_EQ(fi_close(&listener.eq->fid), -FI_EBUSY);
    CHECK_EQ(fi_close(&listener.fabric->fid), -FI_EBUSY);
    node_connect(pair.a, &listener.name);
    node_renew(pair.b, EVENT(listener.eq, FI_CONNREQ).info);
    CHECK_EQ(fi_close(&listener.pep->fid), -FI_EBUSY);
    CHECK_OK(fi_accept(pair.b->ep, NULL, 0));
    listener_close(&listener);
    EVENT(pair.a->eq, FI_CONNECTED);
}

static struct fi_info *info_with_handle(struct fid_pep *pep)
{
    struct fi_info *info = connected_info(NULL, HOST, NULL);
    info->handle = &pep->fid;
    return info;
}

/* Of the socket that listens on PORT. */
static ino_t listening_inode(void)
{
    for (int fd = 0; fd < DESCRIPTORS_MOST; fd++) {
        struct sockaddr_in name = {0};
        struct stat status;
        if (getsockname(fd, (struct sockaddr *)&name, &(socklen_t){sizeof name}) == 0 &&
            name.sin_family == AF_INET && name.sin_port == htons(PORT) && fstat(fd, &status) == 0)
            return status.st_ino;
    }
    FAIL("nothing listens there");
}

TEST(an_endpoint_takes_over_its_socket)
{
    struct listener giver = listener_prepare(HOST, SERVICE), server = listener_open(HOST, NULL);
    struct pair pair = {node_open(NULL), node_open(NULL)};
    struct sockaddr_in name = address_of(HOST, PORT);
    struct fid_ep *refused = NULL;
    ino_t socket = listening_inode();
    node_renew(pair.a, info_with_handle(giver.pep));
    CHECK_EQ(listening_inode(), socket);
    CHECK_EQ(name_of(&pair.a->ep->fid).sin_port, name.sin_port);
    CHECK_EQ(fi_listen(giver.pep), -FI_EOPBADSTATE);
    CHECK_EQ(fi_setname(&giver.pep->fid, &name, sizeof name), -FI_EOPBADSTATE);
    for (int i = 0; i < 2; i++) {
        struct fi_info *info = info_with_handle(i ? giver.pep : server.pep);
        CHECK_EQ(fi_endpoint(pair.a->domain, info, &refused, NULL), -FI_EOPBADSTATE);
        fi_freeinfo(info);
    }
    listener_close(&giver);
    CHECK_EQ(await_hang_up(call_and_say(PORT, "no frame", 8)), 0);

    CHECK_OK(fi_connect(pair.a->ep, server.name.bytes, NULL, 0));
    struct fi_info *request = EVENT(server.eq, FI_CONNREQ).info;
    CHECK_SAME(request->dest_addr, &name, sizeof name);
    node_renew(pair.b, request);
    CHECK_OK(fi_accept(pair.b->ep, NULL, 0));
    EVENT(pair.a->eq, FI_CONNECTED);
    listener_close(&server);
}

TEST(a_rejection_carries_data_and_leaves_no_descriptor)
{
    struct listener listener = listener_open(HOST, NULL);
    struct node *client = node_open(NULL);
    const uint8_t *data = buffer_patterned(CM_DATA_MOST + 1, 1);
    node_renew(client, NULL);
    size_t descriptors = count_descriptors();

    CHECK_OK(fi_connect(client->ep, listener.name.bytes, NULL, 0));
    struct fi_info *request = EVENT(listener.eq, FI_CONNREQ).info;
    CHECK_EQ(fi_reject(listener.pep, request->handle, data, CM_DATA_MOST + 1), -FI_EINVAL);
    CHECK_OK(fi_reject(listener.pep, request->handle, data, CM_DATA_MOST));
    CHECK_EQ(fi_reject(listener.pep, request->handle, NULL, 0), -FI_EINVAL);
    fi_freeinfo(request);

    struct event refusal = EVENT_ERROR(client->eq, FI_ECONNREFUSED);
    CHECK(refusal.subject == &client->ep->fid);
    CHECK_EQ(refusal.size, CM_DATA_MOST);
    CHECK_PATTERN(refusal.data, CM_DATA_MOST, 1);
    CHECK_EQ(count_descriptors(), descriptors);
    CHECK_EQ(log_count_complaints(), 0);
    listener_close(&listener);
}

static bool has_event(struct fid_eq *eq)
{
    struct fi_eq_cm_entry entry;
    uint32_t type;
    return fi_eq_read(eq, &type, &entry, sizeof entry, FI_PEEK) > 0;
}

TEST(closing_ends_the_requests_that_wait)
{
    struct node *read = node_open(NULL), *unread = node_open(NULL);
    node_renew(read, NULL);
    node_renew(unread, NULL);
    size_t descriptors = count_descriptors();

    struct listener listener = listener_open(HOST, NULL);
    node_connect(read, &listener.name);
    fi_freeinfo(EVENT(listener.eq, FI_CONNREQ).info);
    node_connect(unread, &listener.name);
    WAIT_UNTIL(has_event(listener.eq));
    CHECK_OK(fi_close(&listener.pep->fid));
    listener.pep = NULL;
    CHECK(!has_event(listener.eq));
    listener_close(&listener);
    EVENT_ERROR(read->eq, FI_ECONNREFUSED);
    EVENT_ERROR(unread->eq, FI_ECONNREFUSED);
    CHECK_EQ(count_descriptors(), descriptors);
}

/* A whole request with no data, from a made-up endpoint that says it is at FOREIGN_HOST. */
static void make_request(uint8_t frame[REQUEST_SIZE])
{
    const struct card card = node_open(NULL)->card;
    const struct sockaddr_in claimed = address_of(FOREIGN_HOST, 0);
    memset(frame, 0, REQUEST_SIZE);
    uint8_t *in_frame =
        memcpy(frame + start_inquiry(frame, REQUEST_SIZE, true), card.bytes, card.size);
    memcpy(in_frame + 16, &claimed.sin_addr, sizeof claimed.sin_addr);
}

TEST(requests_beyond_the_backlog_wait_their_turn)
{
    struct listener listener = listener_open(HOST, SERVICE);
    struct node *first = node_open(NULL), *second = node_open(NULL);
    uint8_t frame[REQUEST_SIZE];
    CHECK_EQ(fi_control(&listener.pep->fid, FI_BACKLOG, &(int){0}), -FI_EINVAL);
    CHECK_OK(fi_control(&listener.pep->fid, FI_BACKLOG, &(int){1}));
    node_connect(first, &listener.name);
    struct fi_info *request = EVENT(listener.eq, FI_CONNREQ).info;
    node_connect(second, &listener.name);
    make_request(frame);
    CHECK(await_hang_up(call_and_say(PORT, frame, sizeof frame)) > 0);
    CHECK(!has_event(listener.eq));

    CHECK_OK(fi_close(request->handle));
    fi_freeinfo(request);
    EVENT_ERROR(first->eq, FI_ECONNREFUSED);
    node_accept(node_open(NULL), &listener);
    EVENT(second->eq, FI_CONNECTED);
    listener_close(&listener);
}

TEST(a_request_may_come_in_pieces_and_is_not_believed_about_its_origin)
{
    struct listener listener = listener_open(HOST, SERVICE);
    uint8_t frame[REQUEST_SIZE];
    make_request(frame);
    int fd = call_and_say(PORT, frame, 20);
    connect_one(&listener);
    CHECK_EQ(send(fd, frame + 20, sizeof frame - 20, MSG_NOSIGNAL), sizeof frame - 20);

    struct fi_info *request = EVENT(listener.eq, FI_CONNREQ).info;
    const struct sockaddr_in *origin = request->dest_addr;
    CHECK_EQ(origin->sin_addr.s_addr, address_of(HOST, 0).sin_addr.s_addr);
    /* The caller has gone, so this must neither raise SIGPIPE nor fail. */
    close(fd);
    CHECK_OK(fi_reject(listener.pep, request->handle, "no", 2));
    fi_freeinfo(request);
    listener_close(&listener);
}

TEST(malformed_and_idle_callers_cost_only_themselves)
{
    struct listener listener = listener_open(HOST, SERVICE);
    uint8_t frame[REQUEST_SIZE];
    int idle[32];
    make_request(frame);
    size_t descriptors = count_descriptors();
    for (size_t i = 0; i < COUNT(idle); i++)
        idle[i] = call_and_say(PORT, frame, i);

    frame[REQUEST_SIZE - 1] = 0xff; /* more data than any request has */
    CHECK_EQ(await_hang_up(call_and_say(PORT, frame, sizeof frame)), 0);
    frame[REQUEST_SIZE - 1] = 1; /* more than this one has */
    CHECK_EQ(await_hang_up(call_and_say(PORT, frame, sizeof frame)), 0);
    start_inquiry(frame, UINT32_MAX, true);
    CHECK_EQ(await_hang_up(call_and_say(PORT, frame, sizeof frame)), 0);
    CHECK(!has_event(listener.eq));

    struct node *client = node_open(NULL);
    node_connect(client, &listener.name);
    struct fi_info *request = EVENT(listener.eq, FI_CONNREQ).info;
    CHECK_OK(fi_close(request->handle));
    fi_freeinfo(request);
    node_close(client);
    for (size_t i = 0; i < COUNT(idle); i++)
        close(idle[i]);
    WAIT_UNTIL(count_descriptors() == descriptors);
    listener_close(&listener);
}

TEST(a_request_outlasts_a_lack_of_descriptors)
{
    struct listener listener = listener_open(HOST, SERVICE);
    struct sockaddr_in address = address_of(HOST, PORT);
    struct fi_eq_cm_entry entry;
    struct rlimit limit;
    uint8_t frame[REQUEST_SIZE];
    uint32_t type;
    make_request(frame);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(fd >= 0);
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)fd, limit.rlim_max}));
    CHECK_OK(connect(fd, (struct sockaddr *)&address, sizeof address));
    CHECK_EQ(send(fd, frame, sizeof frame, MSG_NOSIGNAL), sizeof frame);
    CHECK_EQ(fi_eq_sread(listener.eq, &type, &entry, sizeof entry, 50, 0), -FI_EAGAIN);

    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    fi_freeinfo(EVENT(listener.eq, FI_CONNREQ).info);
    close(fd);
    listener_close(&listener);
}
