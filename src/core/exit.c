/* The end of a process that has left endpoints open. */
#include <openssl/crypto.h>

#include "core/worker.h"

#define LAST_CHANCE RS_SECOND
#define LOCK_PATIENCE (200 * RS_MILLISECOND)
#define STEP RS_MILLISECOND

/* A peer that exits too would otherwise wait for this in vain, and then warn. */
static void acknowledge(struct rs_worker *worker)
{
    rs_scheduler_acknowledge(&worker->scheduler);
    rs_scheduler_settle(&worker->scheduler);
}

static void send_what_is_owed(struct rs_worker *worker)
{
    rs_time end = rs_now() + LAST_CHANCE;

    /* This very thread may hold the lock, if a signal handler has called exit. */
    if (!rs_lock_borrow(&worker->lock, rs_now() + LOCK_PATIENCE))
        return;
    /* Datagrams that are held for the next poll belong to no channel. */
    rs_reactor_poll_hot(&worker->reactor);
    acknowledge(worker);
    while (rs_scheduler_owes(&worker->scheduler) && rs_now() < end) {
        bool quiet = rs_worker_serve(worker);
        acknowledge(worker);
        if (quiet)
            rs_block(rs_worker_fd(worker), -1, rs_now() + STEP);
    }
    if (rs_scheduler_owes(&worker->scheduler))
        rs_say("exiting with an endpoint open; its last messages may not have arrived");
    /* Later handlers may free the buffers of unfinished operations. */
    rs_scheduler_revoke_grants(&worker->scheduler, LAST_CHANCE);
    rs_lock_give_back(&worker->lock);
}

void rs_progress_shut_down(void)
{
    rs_progress_stop(send_what_is_owed);
}

void rs_progress_watch_exit(void)
{
    /* Handlers run last to first, and the progress thread must end before OpenSSL's own clean-up.
     * Better still if there is none: a later handler of the application's may yet need to connect.
     */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    if (atexit(rs_progress_shut_down) != 0)
        rs_say("no memory for an exit handler: close all endpoints before exiting");
}
