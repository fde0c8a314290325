/* The store of a PMI-1 launcher, such as MPICH's mpiexec, over the socket in PMI_FD. */
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/os/clock.h"
#include "job/net.h"
#include "job/pmi/pmi_exit.h"
#include "job/pmi/pmi_text.h"
#include "job/pmi/store.h"

enum {
    SPACE_NAME_SIZE = 257,
    KEY_SIZE = 64,
    /* Of a put, besides the name of the space and the value. */
    PUT_OVERHEAD = KEY_SIZE + 32,
    INPUT_SIZE = 4 * RS_PMI_LINE_MOST,
};

struct pmi {
    struct rs_store store;
    int fd; /* the launcher's, so it is neither closed nor changed */
    char space[SPACE_NAME_SIZE];
    size_t key_room, value_room; /* with the terminator */
    bool announced;              /* this rank is in the launcher's name service */
    bool in_barrier;
    bool broken;
    char line[INPUT_SIZE]; /* the latest reply */
    char input[INPUT_SIZE];
    size_t input_size;
};

static struct pmi *pmi_of(struct rs_store *store)
{
    return rs_container_of(store, struct pmi, store);
}

static int write_line(struct pmi *pmi, const char *line, rs_time deadline)
{
    for (size_t left = strlen(line); left > 0;) {
        ssize_t sent = rs_net_write(pmi->fd, line, left);
        int result = sent == 0 ? rs_net_wait(pmi->fd, POLLOUT, deadline) : 0;

        if (sent < 0 || result)
            return result ? result : (int)sent;
        line += sent;
        left -= (size_t)sent;
    }
    return 0;
}

static int read_line(struct pmi *pmi, rs_time deadline)
{
    const char *end;

    while (!(end = memchr(pmi->input, '\n', pmi->input_size))) {
        size_t room = sizeof pmi->input - pmi->input_size;
        int result = room > 0 ? rs_net_wait(pmi->fd, POLLIN, deadline) : -EPROTO;
        ssize_t got = result ? result : rs_net_read(pmi->fd, pmi->input + pmi->input_size, room);

        if (got < 0)
            return (int)got;
        pmi->input_size += (size_t)got;
    }
    size_t length = (size_t)(end - pmi->input);

    rs_plain_text(pmi->line, sizeof pmi->line, pmi->input, length);
    pmi->input_size -= length + 1;
    memmove(pmi->input, end + 1, pmi->input_size);
    return 0;
}

static int explain_loss(struct pmi *pmi, int error)
{
    pmi->broken = true;
    if (error == ETIME)
        return rs_job_fail(ETIMEDOUT, "the launcher did not answer on PMI_FD in time");
    if (error == EPROTO)
        return rs_job_fail(EPROTO, "the launcher sent a PMI line that is too long");
    if (error == EPIPE || error == ECONNRESET)
        return rs_job_fail(ECONNRESET, "the launcher hung up, as it does when a member has died");
    return rs_job_fail(error, "cannot talk to the launcher on PMI_FD=%d: %s", pmi->fd,
                       rs_errno_text(error));
}

static int expect(struct pmi *pmi, const char *reply)
{
    if (!rs_pmi_field_is(pmi->line, "cmd", reply)) {
        pmi->broken = true;
        return rs_job_fail(EPROTO, "the launcher sent \"%.200s\" instead of %s", pmi->line, reply);
    }
    if (!rs_pmi_succeeded(pmi->line))
        return rs_job_fail(EPROTO, "the launcher refused a request: \"%.200s\"", pmi->line);
    return 0;
}

/* Sends a line, and leaves the reply in pmi->line. A refusal alone does not set pmi->broken. */
RS_PRINTF(3, 4) static int ask(struct pmi *pmi, const char *reply, const char *format, ...)
{
    rs_time deadline = rs_now() + pmi->store.timeout;
    char line[RS_PMI_LINE_MOST];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    int result = write_line(pmi, line, deadline);

    if (result == 0)
        result = read_line(pmi, deadline);
    /* A barrier that was given up on may end at any time. */
    if (result == 0 && pmi->in_barrier && rs_pmi_field_is(pmi->line, "cmd", "barrier_out")) {
        pmi->in_barrier = false;
        result = read_line(pmi, deadline);
    }
    return result ? explain_loss(pmi, -result) : expect(pmi, reply);
}

static int make_key(const struct pmi *pmi, uint32_t rank, size_t piece, char key[KEY_SIZE])
{
    int length = snprintf(key, KEY_SIZE, "rs%" PRIx64 "-%x-%zx", pmi->store.round, rank, piece);

    if ((size_t)length >= pmi->key_room)
        return rs_job_fail(ENOSYS, "the launcher's limit of %zu on a key's length is too low",
                           pmi->key_room);
    return 0;
}

static int put(struct rs_store *store, const struct rs_bytes *value)
{
    struct pmi *pmi = pmi_of(store);
    char key[KEY_SIZE], text[RS_PMI_LINE_MOST];
    int result = 0;

    for (size_t done = 0, piece = 0; result == 0 && done < value->size; piece++) {
        done += rs_pmi_piece_write(text, pmi->value_room, value->data + done, value->size - done);
        result = make_key(pmi, store->job.rank, piece, key);
        if (result == 0)
            result = ask(pmi, "put_result", "cmd=put kvsname=%s key=%s value=%s\n", pmi->space, key,
                         text);
    }
    return result;
}

/* Returns 1 if another piece follows. */
static int get_piece(struct pmi *pmi, uint32_t rank, size_t piece, struct rs_bytes *value)
{
    char key[KEY_SIZE];
    struct rs_word text = {0};
    int result = make_key(pmi, rank, piece, key);

    if (result)
        return result;
    result = ask(pmi, "get_result", "cmd=get kvsname=%s key=%s\n", pmi->space, key);
    if (result && pmi->broken)
        return result;
    if (result)
        return rs_job_fail(ECONNRESET, "rank %u has died, or is not using this library", rank);
    rs_pmi_field(pmi->line, "value", &text);
    result = value->size > RS_BLOB_MOST + 1 ? -EPROTO : rs_pmi_piece_read(text, value);
    if (result == -EPROTO)
        return rs_job_fail(EPROTO, "the launcher returned a damaged value for rank %u", rank);
    return result == -ENOMEM ? rs_job_no_memory() : result;
}

static int get(struct rs_store *store, uint32_t rank, struct rs_bytes *value)
{
    int result = 1;

    for (size_t piece = 0; result == 1; piece++)
        result = get_piece(pmi_of(store), rank, piece, value);
    return result;
}

static int fence(struct rs_store *store, rs_time deadline)
{
    struct pmi *pmi = pmi_of(store);
    int result = write_line(pmi, "cmd=barrier_in\n", deadline);

    if (result == 0)
        result = read_line(pmi, deadline);
    pmi->in_barrier = result == -ETIME;
    if (result)
        return pmi->in_barrier ? result : explain_loss(pmi, -result);
    return expect(pmi, "barrier_out");
}

/* Keys reach other hosts only at a barrier, so they cannot tell who is keeping it from ending. The
 * name service can. A launcher that has none refuses, and then the missing go unnamed. */
static int announce(struct pmi *pmi)
{
    int result = ask(pmi, "publish_result", "cmd=publish_name service=ripstop-%s-%u port=joined\n",
                     pmi->space, pmi->store.job.rank);

    pmi->announced = result == 0;
    return pmi->broken ? result : 0;
}

static void find_missing(struct rs_store *store, bool *missing)
{
    struct pmi *pmi = pmi_of(store);

    for (uint32_t rank = 0; pmi->announced && !pmi->broken && rank < store->job.size; rank++) {
        ask(pmi, "lookup_result", "cmd=lookup_name service=ripstop-%s-%u\n", pmi->space, rank);
        missing[rank] = !pmi->broken && !rs_pmi_field_is(pmi->line, "port", "joined");
    }
    /* Others may be about to look for this rank. */
    pmi->announced = false;
}

static void close_store(struct rs_store *store)
{
    struct pmi *pmi = pmi_of(store);
    char cause[RS_JOB_ERROR_SIZE];

    snprintf(cause, sizeof cause, "%s", ripstop_job_error());
    if (pmi->announced && !pmi->broken)
        ask(pmi, "unpublish_result", "cmd=unpublish_name service=ripstop-%s-%u\n", pmi->space,
            store->job.rank);
    /* Not after a failure: the launcher then ends the job with this process, so none is left. */
    if (!pmi->broken && !store->job.error && !(pmi->in_barrier && store->round == 1)) {
        ask(pmi, "finalize_ack", "cmd=finalize\n");
        rs_pmi_exit_disarm();
    }
    rs_job_explain("%s", cause);
    free(pmi);
}

static int learn_space(struct pmi *pmi)
{
    struct rs_word name;
    int result = ask(pmi, "my_kvsname", "cmd=get_my_kvsname\n");

    if (result)
        return result;
    if (!rs_pmi_field(pmi->line, "kvsname", &name) || name.length >= sizeof pmi->space)
        return rs_job_fail(EPROTO, "the launcher gave no usable name for its store");
    memcpy(pmi->space, name.start, name.length);
    return 0;
}

static int learn_limits(struct pmi *pmi)
{
    uint64_t key_room, value_room;
    int result = ask(pmi, "maxes", "cmd=get_maxes\n");

    if (result)
        return result;
    if (!rs_pmi_number(pmi->line, "keylen_max", &key_room) ||
        !rs_pmi_number(pmi->line, "vallen_max", &value_room) || value_room < RS_PMI_VALUE_LEAST)
        return rs_job_fail(EPROTO, "the launcher gave no usable limits: \"%.200s\"", pmi->line);
    pmi->key_room = rs_min(key_room, KEY_SIZE);
    pmi->value_room = rs_min(value_room, RS_PMI_LINE_MOST - PUT_OVERHEAD - strlen(pmi->space));
    return 0;
}

static int greet(struct pmi *pmi)
{
    int result = ask(pmi, "response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n");

    if (result)
        return result;
    rs_pmi_exit_arm(pmi->fd, pmi->store.job.rank);
    result = learn_space(pmi);
    if (result == 0)
        result = learn_limits(pmi);
    return result ? result : announce(pmi);
}

int rs_pmi1_join(const struct rs_job_env *env, struct ripstop_job **job)
{
    static const struct rs_store_ops ops = {put, fence, get, find_missing, close_store};
    int result = rs_store_claim_launcher();

    if (result)
        return result;
    struct pmi *pmi = calloc(1, sizeof *pmi);

    if (!pmi)
        return rs_job_no_memory();
    rs_store_init(&pmi->store, &ops, env->rank, env->size, env->timeout);
    pmi->fd = env->pmi_fd;
    result = greet(pmi);
    if (result) {
        free(pmi);
        return result;
    }
    return rs_store_join(&pmi->store, job);
}
