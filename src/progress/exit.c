/* The end of a process that has left endpoints open. */
#include <openssl/crypto.h>

#include "progress/progress.h"

#define LAST_CHANCE RS_SECOND
#define LOCK_PATIENCE (200 * RS_MILLISECOND)
#define STEP RS_MILLISECOND

/* A peer that exits too would otherwise wait for this in vain, and then warn. */
static void acknowledge(struct rs_loop *loop)
{
    rs_site_acknowledge(&loop->site);
    rs_site_settle(&loop->site);
}

static void send_what_is_owed(struct rs_loop *loop)
{
    rs_time end = rs_now() + LAST_CHANCE;

    /* This very thread may hold the lock, if a signal handler has called exit. */
    if (!rs_lock_borrow(&loop->lock, rs_now() + LOCK_PATIENCE))
        return;
    /* Datagrams that are held for the next poll belong to no channel. */
    rs_reactor_poll_hot(&loop->reactor);
    acknowledge(loop);
    while (rs_site_owes(&loop->site) && rs_now() < end) {
        bool quiet = rs_loop_serve(loop);
        acknowledge(loop);
        if (quiet)
            rs_block(rs_loop_fd(loop), -1, rs_now() + STEP);
    }
    if (rs_site_owes(&loop->site))
        rs_say("exiting with an endpoint open; its last messages may not have arrived");
    /* Later handlers may free the buffers of unfinished operations. */
    rs_site_recall_loans(&loop->site, LAST_CHANCE);
    rs_lock_give_back(&loop->lock);
}

void rs_progress_shut_down(void)
{
    rs_keeper_stop(send_what_is_owed);
}

void rs_progress_watch_exit(void)
{
    /* Handlers run last to first, and the keeper must end before OpenSSL's own clean-up. Better
     * still if there is none: a later handler of the application's may yet need to connect. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    if (atexit(rs_progress_shut_down) != 0)
        rs_say("no memory for an exit handler: close all endpoints before exiting");
}
