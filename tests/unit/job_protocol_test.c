/* The job library's parsers and its coordinator, with no socket. */
#include <stdio.h>
#include <string.h>

#include "job/pmi/pmi_text.h"
#include "job/root/coordinator.h"
#include "job/root/port_name.h"
#include "unit.h"

static struct rs_root_message parsed(const struct rs_bytes *bytes)
{
    struct rs_root_message message;

    assert_int_equal(rs_message_parse(bytes->data, bytes->size, RS_MESSAGE_SHORT, &message), 0);
    return message;
}

static void a_message_is_incomplete_until_its_last_byte(void **state RS_UNUSED)
{
    struct rs_hello sent = {.rank = 2, .size = 3, .time_left = RS_NEVER, .label = "h\033:1"}, got;
    struct rs_bytes bytes = {0};
    struct rs_root_message message;

    assert_true(rs_hello_write(&bytes, &sent));
    for (size_t size = 0; size < bytes.size; size++)
        assert_in_range(rs_message_parse(bytes.data, size, RS_MESSAGE_SHORT, &message), 1,
                        bytes.size - size);
    assert_int_equal(rs_message_parse(bytes.data, bytes.size, 10, &message), -1);
    message = parsed(&bytes);
    assert_true(rs_hello_read(&message, &got));
    assert_true(got.rank == 2 && got.size == 3 && got.time_left == RS_NEVER);
    assert_string_equal(got.label, "h?:1");
    message.size -= strlen(got.label);
    while (message.size-- > 0)
        assert_false(rs_hello_read(&message, &got));
    rs_bytes_free(&bytes);
}

static void a_result_must_account_for_every_byte(void **state RS_UNUSED)
{
    const struct rs_bytes blobs[] = {{(uint8_t *)"abc", 3, 3}, {0}};
    struct ripstop_blob views[3];
    struct rs_bytes bytes = {0};

    assert_true(rs_result_write(&bytes, blobs, 2));
    struct rs_root_message message = parsed(&bytes);

    assert_false(rs_result_read(&message, views, 1));
    assert_false(rs_result_read(&message, views, 3));
    assert_true(rs_result_read(&message, views, 2));
    assert_memory_equal(views[0].data, "abc", 3);
    memset(bytes.data + RS_MESSAGE_HEADER_SIZE, 0xff, 4);
    assert_false(rs_result_read(&message, views, 2));
    rs_bytes_free(&bytes);
}

static void a_greeting_of_another_version_is_recognised(void **state RS_UNUSED)
{
    struct rs_greeting greeting = {.version = 2, .name = "x"};
    struct rs_bytes bytes = {0};

    assert_true(rs_greeting_write(&bytes, &greeting));
    struct rs_root_message message = parsed(&bytes);

    assert_true(rs_greeting_read(&message, &greeting));
    assert_int_equal(greeting.version, 2);
    bytes.data[RS_MESSAGE_HEADER_SIZE] ^= 1;
    assert_false(rs_greeting_read(&message, &greeting));
    rs_bytes_free(&bytes);
}

static void admit(struct rs_coordinator *coordinator, uint32_t rank, rs_time time_left)
{
    struct rs_hello hello = {.rank = rank, .size = coordinator->size, .time_left = time_left};
    struct rs_job_failure refusal;

    assert_true(rs_coordinator_admit(coordinator, &hello, 0, &refusal));
}

static void assert_failed(const struct rs_coordinator *coordinator, int error, const char *phrase)
{
    struct rs_root_message message = parsed(&coordinator->failure);
    struct rs_job_failure failure;

    assert_true(rs_job_failure_read(&message, &failure));
    assert_int_equal(failure.error, error);
    assert_non_null(strstr(failure.text, phrase));
}

static void the_least_patient_member_sets_the_deadline(void **state RS_UNUSED)
{
    struct rs_coordinator coordinator;

    assert_true(rs_coordinator_init(&coordinator, 3));
    admit(&coordinator, 0, 9 * RS_SECOND);
    admit(&coordinator, 2, RS_SECOND);
    rs_coordinator_tick(&coordinator, RS_SECOND - 1);
    assert_int_equal(rs_coordinator_output(&coordinator, 2).size, 0);
    rs_coordinator_tick(&coordinator, RS_SECOND);
    assert_failed(&coordinator, ETIMEDOUT, "rank 1 of 3");
    rs_coordinator_destroy(&coordinator);
}

static void a_member_cannot_run_ahead_of_its_result(void **state RS_UNUSED)
{
    const uint8_t barrier = RS_CALL_BARRIER;
    struct rs_coordinator coordinator;

    assert_true(rs_coordinator_init(&coordinator, 2));
    admit(&coordinator, 0, RS_NEVER);
    admit(&coordinator, 1, RS_NEVER);
    rs_coordinator_receive(&coordinator, 1,
                           &(struct rs_root_message){RS_MESSAGE_ENTRY, &barrier, 1});
    assert_failed(&coordinator, EPROTO, "rank 1");
    /* The result that rank 0 has not yet been sent still comes before the failure. */
    assert_int_equal(*(const uint8_t *)rs_coordinator_output(&coordinator, 0).data,
                     RS_MESSAGE_RESULT);
    rs_coordinator_sent(&coordinator, 0, rs_coordinator_output(&coordinator, 0).size);
    assert_int_equal(*(const uint8_t *)rs_coordinator_output(&coordinator, 0).data,
                     RS_MESSAGE_FAILURE);
    rs_coordinator_destroy(&coordinator);
}

static void a_hello_that_comes_too_late_is_refused_alone(void **state RS_UNUSED)
{
    struct rs_job_failure refusal;
    struct rs_coordinator coordinator;

    assert_true(rs_coordinator_init(&coordinator, 1));
    admit(&coordinator, 0, RS_NEVER);
    assert_false(rs_coordinator_admit(&coordinator, &(struct rs_hello){.size = 1}, 0, &refusal));
    assert_int_equal(refusal.error, EEXIST);
    assert_int_equal(coordinator.failure.size, 0);
    rs_coordinator_destroy(&coordinator);
}

static void roots_are_parsed(void **state RS_UNUSED)
{
    static const char *const good[][2] = {
        {"a", "a 27460"},       {"a:1", "a 1"},         {"::1", "::1 27460"},
        {"[::1]", "::1 27460"}, {"[::1]:80", "::1 80"},
    };
    static const char *const bad[] = {"", ":1", "a:", "a:0", "a:x", "[::1", "[]", "[::1]8", "a b"};
    char host[RS_HOST_NAME_SIZE], text[2 * RS_HOST_NAME_SIZE];
    uint16_t port;

    for (size_t i = 0; i < rs_countof(good); i++) {
        assert_true(rs_job_env_parse_root(good[i][0], host, &port));
        snprintf(text, sizeof text, "%s %u", host, port);
        assert_string_equal(text, good[i][1]);
    }
    for (size_t i = 0; i < rs_countof(bad); i++)
        assert_false(rs_job_env_parse_root(bad[i], host, &port));
}

static void the_longest_port_name_survives_and_no_prefix_of_it(void **state RS_UNUSED)
{
    struct rs_port_name name, read;
    char text[RS_PORT_NAME_SIZE];

    memset(&name, 0xab, sizeof name);
    memset(&read, 0xab, sizeof read);
    memset(read.pass, 0, sizeof read.pass);
    name.count = RS_SEARCH_ADDRESSES_MOST;
    rs_port_name_format(&name, text);
    assert_null(rs_port_name_parse(text, &read));
    assert_memory_equal(&name, &read, sizeof name);
    for (size_t length = strlen(text); length-- > 0;) {
        text[length] = '\0';
        assert_non_null(rs_port_name_parse(text, &read));
    }
    assert_non_null(strstr(rs_port_name_parse("ripstop2/x", &read), "another version"));
}

static void pmi_fields_and_pieces_are_checked(void **state RS_UNUSED)
{
    static const char *const bad[] = {"", "-", "0", "0g", "00x", "00--"};
    struct rs_bytes bytes = {0};
    uint64_t number;

    assert_true(rs_pmi_number("cmd=x  keylen=1 key=64", "key", &number) && number == 64);
    assert_false(rs_pmi_number("key=-1", "key", &number));
    assert_true(rs_pmi_succeeded("cmd=x src=1"));
    assert_false(rs_pmi_succeeded("cmd=x rc=-1"));
    assert_false(rs_pmi_succeeded("cmd=publish_result info=fail"));
    assert_false(rs_pmi_succeeded("cmd=publish_result info=failed"));
    assert_true(rs_pmi_succeeded("cmd=publish_result info=ok"));
    for (size_t i = 0; i < rs_countof(bad); i++)
        assert_int_equal(rs_pmi_piece_read((struct rs_word){bad[i], strlen(bad[i])}, &bytes),
                         -EPROTO);
    assert_int_equal(bytes.size, 0);
    rs_bytes_free(&bytes);
}

static void many_ranks_are_cut_short(void **state RS_UNUSED)
{
    bool marked[40] = {0};
    char text[RS_RANKS_TEXT_SIZE];

    for (size_t rank = 0; rank < rs_countof(marked); rank += 2)
        marked[rank] = true;
    assert_int_equal(rs_ranks_text(marked, rs_countof(marked), text), 20);
    assert_string_equal(text, "ranks 0, 2, 4, 6, 8, 10 and 14 more");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_incomplete_until_its_last_byte),
        cmocka_unit_test(a_result_must_account_for_every_byte),
        cmocka_unit_test(a_greeting_of_another_version_is_recognised),
        cmocka_unit_test(the_least_patient_member_sets_the_deadline),
        cmocka_unit_test(a_member_cannot_run_ahead_of_its_result),
        cmocka_unit_test(a_hello_that_comes_too_late_is_refused_alone),
        cmocka_unit_test(roots_are_parsed),
        cmocka_unit_test(the_longest_port_name_survives_and_no_prefix_of_it),
        cmocka_unit_test(pmi_fields_and_pieces_are_checked),
        cmocka_unit_test(many_ranks_are_cut_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
