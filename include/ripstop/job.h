/* libripstop-job: how the processes of a libfabric program find each other without MPI.
 *
 * It works with any provider, under a PMIx or PMI-1 launcher or with none. Build with
 * `pkg-config --cflags --libs ripstop-job`, or link the CMake target ripstop::job.
 *
 * Errors. A function that can fail returns 0 or a negative errno, which is also libfabric's code.
 * It then leaves its outputs alone, and ripstop_job_error() gives the cause.
 *
 *   -ETIMEDOUT   a member did not join in time
 *   -EEXIST      two members claim one rank
 *   -ECONNRESET  a member died, left or became unreachable
 *   -EINVAL      a bad argument or setting, or members disagree on the size or on the call
 *   -ENOSYS      this build or launcher cannot do it
 *   -EPROTO      a peer or the launcher broke its protocol
 *
 * Collective calls. Every member makes the same ones in the same order. They sleep for as long as
 * the other members live, and drive no libfabric progress. Once a job has failed, all of them
 * return that same error, and it only remains to leave.
 *
 * Threads. One thread at a time may use a job or a port. A forked child may use neither.
 *
 * Compatibility. Later versions only add functions; what is declared here does not change. */
#ifndef RIPSTOP_JOB_H
#define RIPSTOP_JOB_H

#include <stddef.h>

#include <rdma/fabric.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

struct ripstop_job;
struct ripstop_port;

struct ripstop_blob {
    const void *data;
    size_t size;
};

/* Joins the job that this process was started in, and returns once all members have. A process
 * that was started alone is a job of one. Under a launcher, a process can join only once.
 *
 * The name keeps apart jobs that are started by hand with the same root. It has at most 64
 * printable ASCII characters and may be NULL; RIPSTOP_JOB overrides it. RIPSTOP_TIMEOUT bounds the
 * wait. */
int ripstop_job_join(const char *name, struct ripstop_job **job);

/* From 0 to one less than the size. */
int ripstop_job_rank(const struct ripstop_job *job);
int ripstop_job_size(const struct ripstop_job *job);

/* Collective. Gives every member the blob of each, as an array in rank order. Sizes may differ,
 * from 0 to 1 GiB. The data is aligned for any type, and one free(*blobs) releases it all. */
int ripstop_job_exchange(struct ripstop_job *job, const void *data, size_t size,
                         struct ripstop_blob **blobs);

/* Collective. Inserts the name of every member's endpoint, this one's included, into the address
 * vector in rank order. So in an empty FI_AV_TABLE a member's address is its rank. `addresses` is
 * NULL or has room for one per member. On failure, some may have been inserted and written. */
int ripstop_job_fill_av(struct ripstop_job *job, struct fid_ep *endpoint, struct fid_av *av,
                        fi_addr_t *addresses);

/* Collective. Returns once every member has called it. */
int ripstop_job_barrier(struct ripstop_job *job);

/* Frees the job, which may be NULL. Collective calls that others make from now on fail. Under a
 * launcher it waits for the others, up to RIPSTOP_TIMEOUT. To exit without leaving is to die. */
void ripstop_job_leave(struct ripstop_job *job);

/* One line of printable ASCII about this thread's latest failure in this library, naming the rank
 * at fault if there is one. It is valid until the thread's next call. */
const char *ripstop_job_error(void);

/* Ports join two unrelated programs in a job of two: the one that accepts is rank 0, and the one
 * that connects is rank 1. A negative timeout waits for ever. */

/* The port's name is one word of printable ASCII, valid until the port is closed. Hand it over in
 * any way; whoever has it can connect. */
int ripstop_port_open(struct ripstop_port **port, const char **name);
/* Waits for the next program to connect. The port stays usable whatever the result. */
int ripstop_port_accept(struct ripstop_port *port, int timeout_ms, struct ripstop_job **job);
/* Waits until the port's owner accepts. White space around the name is ignored. */
int ripstop_port_connect(const char *name, int timeout_ms, struct ripstop_job **job);
/* The port may be NULL. Jobs that it accepted go on. */
void ripstop_port_close(struct ripstop_port *port);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
