/* The job protocols: a live root fed by three members, what a member reads, and PMI-1's text.
 * The input is a run of messages, each after one byte for its sender and one for its length. */
#include "fuzz.h"
#include "job/pmi/pmi_text.h"
#include "job/root/coordinator.h"

enum { MEMBERS = 3 };

static void read_as_member(const struct rs_root_message *message)
{
    struct ripstop_blob blobs[MEMBERS], *copy;
    struct rs_greeting greeting;
    struct rs_job_failure failure;

    if (rs_greeting_read(message, &greeting) && greeting.version == RS_JOB_PROTOCOL)
        REQUIRE(is_printable(greeting.name));
    if (rs_job_failure_read(message, &failure))
        REQUIRE(failure.error > 0 && is_printable(failure.text));
    if (rs_result_read(message, blobs, MEMBERS) && rs_blobs_copy(blobs, MEMBERS, &copy) == 0)
        free(copy);
}

/* Whatever it has been told, a root says only what a member can read. */
static void drain(struct rs_coordinator *coordinator, uint32_t rank)
{
    struct ripstop_blob output;
    struct rs_root_message message;

    while (rs_coordinator_is_connected(coordinator, rank) &&
           (output = rs_coordinator_output(coordinator, rank)).size > 0) {
        REQUIRE(rs_message_parse(output.data, output.size, UINT32_MAX, &message) == 0);
        read_as_member(&message);
        rs_coordinator_sent(coordinator, rank, output.size);
    }
}

static void tell_root(struct rs_coordinator *coordinator, uint32_t rank,
                      const struct rs_root_message *message)
{
    struct rs_job_failure refusal;
    struct rs_hello hello;

    if (rs_hello_read(message, &hello)) {
        REQUIRE(is_printable(hello.label));
        if (rs_coordinator_admit(coordinator, &hello, RS_SECOND, &refusal))
            REQUIRE(hello.rank < MEMBERS);
    } else if (coordinator->ranks[rank].state == RS_RANK_ABSENT) {
        hello = (struct rs_hello){.rank = rank, .size = MEMBERS, .time_left = RS_SECOND};
        rs_coordinator_admit(coordinator, &hello, RS_SECOND, &refusal);
    } else if (rs_coordinator_is_connected(coordinator, rank)) {
        rs_coordinator_receive(coordinator, rank, message);
    }
}

static void take_step(struct rs_coordinator *coordinator, struct rs_reader *input)
{
    uint8_t choice = rs_get_u8(input);
    uint32_t rank = (choice & 3U) % MEMBERS;
    size_t size = rs_get_u8(input);
    uint8_t *body = malloc(rs_max(size, 1));
    struct rs_root_message message = {(choice >> 2 & 7U) % 5 + 1, body, rs_min(size, input->left)};

    REQUIRE(body);
    rs_get_bytes(input, body, message.size);
    read_as_member(&message);
    if (choice >> 5 == 7)
        rs_coordinator_tick(coordinator, size * RS_SECOND);
    else if (choice >> 5 == 6 && rs_coordinator_is_connected(coordinator, rank))
        rs_coordinator_lose(coordinator, rank, size % 2 ? EPIPE : EPROTO);
    else
        tell_root(coordinator, rank, &message);
    free(body);
    for (rank = 0; rank < MEMBERS; rank++)
        drain(coordinator, rank);
}

static void read_as_pmi(const char *line)
{
    struct rs_bytes bytes = {0};
    struct rs_word value;
    uint64_t number;

    rs_pmi_succeeded(line);
    rs_pmi_field_is(line, "cmd", "get_result");
    rs_pmi_number(line, "vallen_max", &number);
    if (rs_pmi_field(line, "value", &value) && rs_pmi_piece_read(value, &bytes) >= 0)
        REQUIRE(bytes.size == value.length / 2);
    rs_bytes_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rs_reader input = rs_reader_of(data, size);
    struct rs_root_message message;
    struct rs_coordinator coordinator;
    char *line = text_of(data, size);

    read_as_pmi(line);
    free(line);
    if (rs_message_parse(data, size, RS_MESSAGE_SHORT, &message) == 0)
        read_as_member(&message);
    REQUIRE(rs_coordinator_init(&coordinator, MEMBERS));
    while (input.left > 0 && !rs_coordinator_is_over(&coordinator))
        take_step(&coordinator, &input);
    rs_coordinator_destroy(&coordinator);
    return 0;
}
