#include "job/root/member.h"

#include <poll.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "base/os/fd.h"

/* The root is told this member's deadline, and its list of who is missing is worth waiting for. */
#define GRACE (3 * RS_SECOND)

static int explain_loss(int error)
{
    if (error == ENOMEM)
        return rs_job_no_memory();
    if (error == ETIME)
        return rs_job_fail(ETIMEDOUT, "rank 0 was found, but then did not answer in time");
    if (error == EPROTO)
        return rs_job_fail(EPROTO, "rank 0 broke the job protocol");
    if (error == EPIPE)
        return rs_job_fail(ECONNRESET, "rank 0 ended without leaving the job");
    return rs_job_fail(ECONNRESET, "rank 0 died or became unreachable: %s", rs_errno_text(error));
}

static int take_result(const struct rs_root_message *message, uint32_t size,
                       struct ripstop_blob **all)
{
    struct ripstop_blob *views = calloc(size, sizeof *views);

    if (!views)
        return rs_job_no_memory();
    int result = rs_result_read(message, views, size) ? rs_blobs_copy(views, size, all)
                                                      : explain_loss(EPROTO);

    free(views);
    return result;
}

static int await_result(struct rs_member *member, rs_time deadline, struct ripstop_blob **all)
{
    uint32_t size = member->job.size;
    uint64_t most = all ? rs_result_most(size) : RS_MESSAGE_SHORT + 4 * (uint64_t)size;
    struct rs_job_failure failure;
    struct rs_root_message message;
    int result = rs_conn_receive(&member->conn, most, deadline, &message);

    if (result)
        return explain_loss(-result);
    if (rs_job_failure_read(&message, &failure))
        return rs_job_fail(failure.error, "%s", failure.text);
    return take_result(&message, size, all);
}

static int meet(struct ripstop_job *job, enum rs_call call, struct ripstop_blob mine,
                struct ripstop_blob **all)
{
    struct rs_member *member = rs_container_of(job, struct rs_member, job);
    struct rs_bytes bytes = {0};
    int result = rs_entry_write(&bytes, call, mine) ? 0 : rs_job_no_memory();

    if (result == 0) {
        int failed = rs_conn_send(&member->conn, &bytes, RS_NEVER);

        /* A root that has hung up may have given a reason, which is still there to read. */
        result = failed == -ETIMEDOUT
                     ? explain_loss(ETIMEDOUT)
                     : await_result(member, failed ? rs_now() + GRACE : RS_NEVER, all);
    }
    /* A failure of this member's own must reach the others, even if it goes on living. */
    if (result)
        rs_conn_close(&member->conn);
    return result;
}

static void leave(struct ripstop_job *job)
{
    struct rs_member *member = rs_container_of(job, struct rs_member, job);
    struct rs_bytes bytes = {0};

    if (!job->error && rs_entry_write(&bytes, RS_CALL_LEAVE, (struct ripstop_blob){0}))
        rs_conn_send(&member->conn, &bytes, rs_now() + GRACE);
    rs_member_destroy(member);
}

/* Between rounds a root sends nothing but a failure. */
static bool has_failed(struct ripstop_job *job)
{
    struct pollfd root = {rs_container_of(job, struct rs_member, job)->conn.fd, .events = POLLIN};

    return poll(&root, 1, 0) > 0;
}

void rs_member_destroy(struct rs_member *member)
{
    rs_conn_close(&member->conn);
    rs_server_destroy(member->server);
    free(member);
}

struct rs_hello rs_member_hello(uint32_t rank, uint32_t size, rs_time deadline)
{
    struct rs_hello hello = {.rank = rank, .size = size};

    hello.time_left = deadline == RS_NEVER ? RS_NEVER : rs_time_left(deadline);
    rs_process_label(hello.label);
    return hello;
}

static struct rs_member *create(const struct rs_hello *hello)
{
    static const struct rs_job_ops ops = {meet, leave, has_failed};
    struct rs_member *member = calloc(1, sizeof *member);

    if (member) {
        rs_job_init(&member->job, &ops, hello->rank, hello->size);
        member->conn = rs_conn_of(-1);
    }
    return member;
}

static int connect_to_own_server(struct rs_member *member, const struct rs_hello *hello)
{
    int ends[2] = {-1, -1};

    rs_fd_begin();
    int failed = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends);
    int mine = rs_fd_end(failed ? -1 : ends[0]);

    if (failed)
        return rs_job_fail(-mine, "cannot make a socket: %s", rs_errno_text(-mine));
    rs_fd_begin();
    int servers = rs_fd_end(ends[1]);

    if (mine < 0 || servers < 0) {
        rs_fd_close(&mine);
        rs_fd_close(&servers);
        return rs_job_no_memory();
    }
    member->conn = rs_conn_of(mine);
    rs_server_admit(member->server, rs_conn_of(servers), hello);
    return 0;
}

int rs_member_of_server(const struct rs_hello *hello, rs_time timeout, struct rs_member **member)
{
    struct rs_member *made = create(hello);

    if (!made)
        return rs_job_no_memory();
    int result = rs_server_create(hello->size, timeout, &made->server);

    if (result == 0)
        result = connect_to_own_server(made, hello);
    if (result)
        rs_member_destroy(made);
    else
        *member = made;
    return result;
}

int rs_member_of_conn(struct rs_conn conn, const struct rs_hello *hello, rs_time timeout,
                      struct rs_member **member)
{
    struct rs_member *made = create(hello);
    struct rs_bytes bytes = {0};

    if (!made || !rs_hello_write(&bytes, hello)) {
        rs_conn_close(&conn);
        free(made);
        return rs_job_no_memory();
    }
    made->conn = conn;
    rs_conn_watch(&made->conn, timeout);
    /* A failure shows when the answer is read. */
    rs_conn_send(&made->conn, &bytes, rs_now() + GRACE);
    *member = made;
    return 0;
}

int rs_member_await_start(struct rs_member *member, rs_time deadline, struct ripstop_job **job)
{
    int result = await_result(member, deadline == RS_NEVER ? RS_NEVER : deadline + GRACE, NULL);

    if (result)
        rs_member_destroy(member);
    else
        *job = &member->job;
    return result;
}
