/* The TLS filter between two links in memory, whose room and timing the test decides. */
#include "link/tls/tunnel.h"

#include <errno.h>
#include <stdlib.h>

#include "unit.h"

enum { ROOM = 1 << 20, PAYLOAD = 2 * RS_TLS_BATCH + 12345 };

struct end {
    struct rs_link below;
    struct rs_link *link;
    size_t room; /* what the link below will still take */
    bool calling, closed, graceful, close_on_input;
    unsigned writables;
    int error;
    size_t wire_size, got_size;
    uint8_t wire[ROOM], got[ROOM];
};

static struct rs_reactor reactor;
static struct rs_tls_filter *filter;
static struct end dialler, listener;
static uint8_t payload[PAYLOAD];

static size_t write_below(struct rs_link *link, const struct iovec *iov, size_t count)
{
    struct end *end = rs_container_of(link, struct end, below);
    size_t size = rs_min(iov->iov_len, end->room);

    assert_int_equal(count, 1);
    assert_false(end->closed);
    memcpy(end->wire + end->wire_size, iov->iov_base, size);
    end->wire_size += size;
    end->room -= size;
    return size;
}

static void close_below(struct rs_link *link, bool graceful)
{
    struct end *end = rs_container_of(link, struct end, below);

    assert_false(end->closed);
    end->closed = true;
    end->graceful = graceful;
}

static struct end *event_for(void *owner)
{
    struct end *end = owner;

    assert_false(end->calling);
    assert_non_null(end->link);
    return end;
}

static void close_end(struct end *end, bool graceful)
{
    struct rs_link *link = end->link;

    end->link = NULL;
    if (link)
        link->ops->close(link, graceful);
}

static void connected(void *owner)
{
    event_for(owner);
}

static void received(void *owner, const void *bytes, size_t size)
{
    struct end *end = event_for(owner);

    memcpy(end->got + end->got_size, bytes, size);
    end->got_size += size;
    if (end->close_on_input)
        close_end(end, false);
}

/* In place at times, and in pieces that are no whole records. */
static size_t landing(void *owner, struct iovec parts[RS_IOV_MOST])
{
    struct end *end = event_for(owner);

    parts[0] = (struct iovec){end->got + end->got_size, 5001};
    return end->got_size % 2;
}

static void landed(void *owner, size_t size)
{
    event_for(owner)->got_size += size;
}

static void writable(void *owner)
{
    event_for(owner)->writables++;
}

static void broken(void *owner, int error)
{
    event_for(owner)->error = error;
    close_end(owner, false);
}

static void open_end(struct end *end)
{
    static const struct rs_link_ops ops = {.write = write_below, .close = close_below};
    static const struct rs_link_events events = {connected, received, landing,
                                                 landed,    writable, broken};

    memset(end, 0, offsetof(struct end, wire));
    end->below = (struct rs_link){.ops = &ops, .kind = RS_LINK_TCP};
    end->link = &end->below;
    end->room = ROOM;
    assert_int_equal(rs_tls_filter_apply(filter, end == &dialler, &end->link), 0);
    end->link->events = &events;
    end->link->owner = end;
}

static void carry(struct end *from, struct end *to)
{
    size_t size = from->wire_size;

    from->wire_size = 0;
    if (size > 0 && !to->closed)
        to->below.events->received(to->below.owner, from->wire, size);
}

/* In three parts, one of them empty. */
static size_t write_payload(struct end *end, size_t from, size_t to)
{
    size_t head = rs_min(to - from, 25);
    const struct iovec parts[] = {
        {payload + from, head}, {NULL, 0}, {payload + from + head, to - from - head}};

    end->calling = true;
    size_t taken = end->link->ops->write(end->link, parts, rs_countof(parts));
    end->calling = false;
    return taken;
}

static void give_room(struct end *end, size_t room)
{
    end->room = room;
    end->below.events->writable(end->below.owner);
}

static void connect_ends(void)
{
    close_end(&dialler, false);
    close_end(&listener, false);
    open_end(&dialler);
    open_end(&listener);
    dialler.below.events->connected(dialler.below.owner);
    assert_int_equal(write_payload(&dialler, 0, 1), 0);
    carry(&dialler, &listener);
    carry(&listener, &dialler);
    carry(&dialler, &listener);
    assert_int_equal(dialler.writables, 1);
}

static int set_up(void **state RS_UNUSED)
{
    for (size_t i = 0; i < PAYLOAD; i++)
        payload[i] = (uint8_t)rs_mix(i);
    assert_int_equal(rs_reactor_open(&reactor), 0);
    assert_int_equal(rs_tls_filter_open(&reactor, &(struct rs_key){.size = 32}, &filter), 0);
    connect_ends();
    return 0;
}

static int tear_down(void **state RS_UNUSED)
{
    close_end(&dialler, false);
    close_end(&listener, false);
    rs_tls_filter_close(filter);
    assert_true(dialler.closed && listener.closed);
    rs_reactor_destroy(&reactor);
    return 0;
}

static void check_received(size_t size)
{
    assert_int_equal(listener.got_size, size);
    assert_memory_equal(listener.got, payload, size);
}

static void taken_bytes_get_out_without_another_write(void **state RS_UNUSED)
{
    for (size_t taken = 0; taken < PAYLOAD;) {
        unsigned writables = dialler.writables;

        dialler.room = 10;
        taken += write_payload(&dialler, taken, taken ? PAYLOAD : 7);
        while (dialler.room == 0) {
            assert_int_equal(dialler.writables, writables);
            give_room(&dialler, 7777);
            carry(&dialler, &listener);
        }
        check_received(taken);
        assert_int_equal(dialler.writables - writables, taken > 7 && taken < PAYLOAD);
    }
}

static void a_graceful_close_sends_the_backlog(void **state RS_UNUSED)
{
    dialler.room = 0;
    size_t taken = write_payload(&dialler, 0, PAYLOAD);

    assert_in_range(taken, 1, PAYLOAD - 1);
    close_end(&dialler, true);
    assert_false(dialler.closed);
    give_room(&dialler, ROOM);
    assert_true(dialler.closed && dialler.graceful);
    carry(&dialler, &listener);
    check_received(taken);
}

static void a_backlog_that_never_leaves_goes_with_the_filter(void **state RS_UNUSED)
{
    dialler.room = 0;
    write_payload(&dialler, 0, 1);
    close_end(&dialler, true);
    assert_false(dialler.closed);
}

static void a_handler_may_close_its_link(void **state RS_UNUSED)
{
    listener.close_on_input = true;
    write_payload(&dialler, 0, PAYLOAD);
    carry(&dialler, &listener);
    check_received(RS_TLS_RECORD_MOST);
}

static void pass_seconds(unsigned seconds)
{
    static rs_time now;

    for (unsigned i = 0; i < 2 * seconds; i++) {
        rs_reactor_tick(&reactor, now += RS_SECOND / 2);
        rs_reactor_poll_hot(&reactor);
    }
}

/* Even in the length, where the reader is left waiting for bytes that never come. */
static void any_flipped_bit_breaks_the_link(void **state RS_UNUSED)
{
    enum { RECORD_SIZE = 5 + 2 + 1 + 16 };

    for (size_t bit = 0; bit < (size_t)8 * RECORD_SIZE; bit++) {
        connect_ends();
        write_payload(&dialler, 0, 2);
        assert_int_equal(dialler.wire_size, RECORD_SIZE);
        dialler.wire[bit / 8] ^= (uint8_t)(1 << bit % 8);
        carry(&dialler, &listener);
        pass_seconds(8);
        assert_int_equal(listener.error, EBADMSG);
        assert_int_equal(listener.got_size, 0);
    }
}

static void a_slow_or_idle_link_is_left_alone(void **state RS_UNUSED)
{
    dialler.room = 0;
    size_t taken = write_payload(&dialler, 0, PAYLOAD);

    while (dialler.room == 0) {
        give_room(&dialler, 10000);
        carry(&dialler, &listener);
        pass_seconds(1);
    }
    pass_seconds(60);
    assert_int_equal(listener.error, 0);
    check_received(taken);
}

static bool emit_to_wire(struct rs_cipher *cipher RS_UNUSED, const void *bytes, size_t size)
{
    return write_below(&dialler.below, &(struct iovec){(void *)bytes, size}, 1) == size;
}

static void the_traffic_key_is_replaced_in_time(void **state RS_UNUSED)
{
    struct rs_cipher cipher;
    uint8_t none;

    close_end(&listener, false);
    open_end(&listener);
    assert_true(rs_cipher_open(&cipher, filter->keyring, true, emit_to_wire));
    assert_int_equal(rs_cipher_read(&cipher, &none, 1), 0);
    carry(&dialler, &listener);
    rs_cipher_feed(&cipher, listener.wire, listener.wire_size);
    assert_int_equal(rs_cipher_read(&cipher, &none, 1), 0);
    carry(&dialler, &listener);

    size_t sizes[3];
    cipher.records_left = 2;
    for (size_t i = 0; i < rs_countof(sizes); i++) {
        assert_true(rs_cipher_write(&cipher, payload + 10 * i, 10));
        sizes[i] = dialler.wire_size;
        carry(&dialler, &listener);
    }
    assert_true(sizes[1] > sizes[0] && sizes[2] == sizes[0]);
    check_received(30);
    rs_cipher_close(&cipher);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(taken_bytes_get_out_without_another_write),
        TEST(a_graceful_close_sends_the_backlog),
        TEST(a_backlog_that_never_leaves_goes_with_the_filter),
        TEST(a_handler_may_close_its_link),
        TEST(any_flipped_bit_breaks_the_link),
        TEST(a_slow_or_idle_link_is_left_alone),
        TEST(the_traffic_key_is_replaced_in_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
