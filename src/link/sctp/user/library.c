#include "link/sctp/user/library.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <usrsctp.h>

#include "base/os/thread.h"
#include "link/sctp/stack.h"

enum {
    /* Closed sockets are freed by timers. */
    FINISH_TRIES = 1000,
    FINISH_STEP_MILLISECONDS = 100,
    QUEUED_CHUNKS_MOST = 8192,
    FIRST_WINDOW_PACKETS = 10,
    /* In packets, for one acknowledgement: those come thinned. */
    WINDOW_GROWTH_MOST = 64,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rs_usrsctp_buffers *buffers; /* NULL unless it is running */
/* Withdrawing an address would set the library's thread to work beside us, so they are reused. */
static struct rs_list addresses = {&addresses, &addresses};
static size_t addresses_taken;
static rs_time ticked_at;
/* The library was running at a fork. Ending it would wait for a thread that this process lacks. */
static bool inherited;

static struct rs_usrsctp_address *address_entry(struct rs_list *member)
{
    return rs_container_of(member, struct rs_usrsctp_address, in_library);
}

struct rs_usrsctp_buffers *rs_usrsctp_enter(void)
{
    pthread_mutex_lock(&lock);
    return buffers;
}

static void flush(void)
{
    rs_outbox_flush(&buffers->out);
    rs_outbox_clear(&buffers->out);
}

uint8_t *rs_usrsctp_send(int fd, const struct rs_ip_port *to, const uint8_t *packet, size_t size)
{
    struct rs_outbox *out = &buffers->out;

    if (out->fd < 0)
        rs_outbox_init(out, fd, AF_UNSPEC, NULL);
    if (out->fd != fd || !rs_outbox_has_room(out, size))
        flush();
    out->fd = fd;
    return rs_outbox_add(out, to, &(struct iovec){(void *)packet, size}, 1, (struct rs_ticket){0});
}

void rs_usrsctp_leave(void)
{
    if (buffers && !rs_outbox_empty(&buffers->out))
        flush();
    pthread_mutex_unlock(&lock);
}

static int output(void *handle, void *packet, size_t size, RS_UNUSED uint8_t type_of_service,
                  RS_UNUSED uint8_t dont_fragment)
{
    const struct rs_usrsctp_address *address = handle;

    if (address->owner)
        address->output(address->owner, packet, size);
    return 0;
}

static void set_defaults(void)
{
    usrsctp_enable_crc32c_offload();
    /* Extensions that we do not use are only more code for a stranger to reach. */
    usrsctp_sysctl_set_sctp_auto_asconf(0);
    usrsctp_sysctl_set_sctp_asconf_enable(0);
    usrsctp_sysctl_set_sctp_auth_enable(0);
    usrsctp_sysctl_set_sctp_pr_enable(0);
    usrsctp_sysctl_set_sctp_reconfig_enable(0);
    usrsctp_sysctl_set_sctp_ecn_enable(0);

    usrsctp_sysctl_set_sctp_rto_min_default(RS_SCTP_RTO_LEAST);
    usrsctp_sysctl_set_sctp_rto_initial_default(RS_SCTP_RTO_FIRST);
    usrsctp_sysctl_set_sctp_rto_max_default(RS_SCTP_RTO_MOST);
    usrsctp_sysctl_set_sctp_init_rto_max_default(RS_SCTP_INIT_RTO_MOST);
    usrsctp_sysctl_set_sctp_delayed_sack_time_default(RS_SCTP_SACK_DELAY);
    usrsctp_sysctl_set_sctp_heartbeat_interval_default(RS_SCTP_HEARTBEAT);
    usrsctp_sysctl_set_sctp_init_rtx_max_default(RS_SCTP_RETRIES);
    usrsctp_sysctl_set_sctp_assoc_rtx_max_default(RS_SCTP_RETRIES);
    usrsctp_sysctl_set_sctp_path_rtx_max_default(RS_SCTP_RETRIES);

    usrsctp_sysctl_set_sctp_nr_outgoing_streams_default(RS_SCTP_STREAMS);
    usrsctp_sysctl_set_sctp_nr_incoming_streams_default(RS_SCTP_STREAMS);
    usrsctp_sysctl_set_sctp_default_ss_module(SCTP_SS_ROUND_ROBIN);
    /* Or a peer that stops in the middle of a message would hold up the whole socket. */
    usrsctp_sysctl_set_sctp_default_frag_interleave(1);

    usrsctp_sysctl_set_sctp_max_chunks_on_queue(QUEUED_CHUNKS_MOST);
    usrsctp_sysctl_set_sctp_initial_cwnd(FIRST_WINDOW_PACKETS);
    usrsctp_sysctl_set_sctp_L2_abc_variable(WINDOW_GROWTH_MOST);
    /* Bursts are what makes batches. */
    usrsctp_sysctl_set_sctp_max_burst_default(0);
    usrsctp_sysctl_set_sctp_fr_max_burst_default(0);
}

/* The child lacks the library's thread. If it wants SCTP it starts the library afresh. */
static void forget_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    inherited = inherited || buffers;
    buffers = NULL;
    rs_list_init(&addresses);
    addresses_taken = 0;
}

static bool start(void)
{
    static bool fork_handled;
    sigset_t before;

    fork_handled = fork_handled || pthread_atfork(NULL, NULL, forget_in_child) == 0;
    buffers = fork_handled ? calloc(1, sizeof *buffers) : NULL;
    if (!buffers)
        return false;
    buffers->out.fd = -1;
    rs_inbox_init(&buffers->in);

    /* Despite its name this starts a thread, which inherits our mask. */
    size_t stack = rs_thread_lower_default_stack();
    rs_thread_block_signals(&before);
    usrsctp_init_nothreads(0, output, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    rs_thread_restore_default_stack(stack);
    set_defaults();
    return true;
}

/* If the library will not end, it stays ready for the next address. */
static void finish(void)
{
    if (inherited)
        return;
    for (int tries = 1; usrsctp_finish() != 0; tries++) {
        if (tries == FINISH_TRIES)
            return;
        usrsctp_handle_timers(FINISH_STEP_MILLISECONDS);
        sched_yield();
    }
    free(buffers);
    buffers = NULL;
}

static void free_addresses(void)
{
    rs_list_each(member, &addresses)
        free(address_entry(member));
    rs_list_init(&addresses);
}

static struct rs_usrsctp_address *spare_address(void)
{
    rs_list_each(member, &addresses)
        if (!address_entry(member)->owner)
            return address_entry(member);

    struct rs_usrsctp_address *address = malloc(sizeof *address);
    if (address) {
        rs_list_append(&addresses, &address->in_library);
        usrsctp_register_address(address);
    }
    return address;
}

static void finish_if_unused(void)
{
    if (addresses_taken > 0)
        return;
    if (buffers)
        finish();
    if (!buffers)
        free_addresses();
}

struct rs_usrsctp_address *rs_usrsctp_take_address(const struct rs_usrsctp_address *model)
{
    /* Addresses that outlive the library were evicted: the process is ending. */
    if (!buffers && (addresses_taken > 0 || !start()))
        return NULL;

    struct rs_usrsctp_address *address = spare_address();
    if (!address) {
        finish_if_unused();
        return NULL;
    }
    address->output = model->output;
    address->evict = model->evict;
    address->owner = model->owner;
    addresses_taken++;
    return address;
}

void rs_usrsctp_give_back(struct rs_usrsctp_address *address)
{
    if (buffers)
        flush();
    address->owner = NULL;
    addresses_taken--;
    finish_if_unused();
}

void rs_usrsctp_tick(rs_time now, rs_time most)
{
    if (!buffers || now < ticked_at + RS_MILLISECOND)
        return;

    rs_time milliseconds = (now - ticked_at) / RS_MILLISECOND;
    ticked_at += milliseconds * RS_MILLISECOND;
    usrsctp_handle_timers((uint32_t)rs_min(milliseconds, most / RS_MILLISECOND));
}

/* For endpoints left open: the thread must not outlive its code, and peers should hear of the end.
 * This runs after the provider's own clean-up, which has no priority. This very thread may hold the
 * lock, if a signal handler has called exit. */
__attribute__((destructor(102))) static void unload(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    if (buffers) {
        rs_list_each(member, &addresses)
            if (address_entry(member)->owner)
                address_entry(member)->evict(address_entry(member)->owner);
        flush();
        finish();
    }
    pthread_mutex_unlock(&lock);
}
