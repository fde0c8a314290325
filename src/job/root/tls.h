/* TLS under the job key, on a socket of the root protocol. The root starts the handshake, so that
 * a member still sends nothing to a port that has not spoken first. */
#ifndef RS_JOB_ROOT_TLS_H
#define RS_JOB_ROOT_TLS_H

#include <sys/types.h>

#include "base/config/key.h"

struct rs_job_tls;

/* NULL without memory. */
struct rs_job_tls *rs_job_tls_new(const struct rs_key *key, bool is_root);
/* It may be NULL. */
void rs_job_tls_free(struct rs_job_tls *tls);

/* As rs_net_read, with the errors of rs_cipher_read, and -ENOKEY if the peer has no key. It never
 * reads past a record, so the socket stays readable while a later write of the peer's waits. */
ssize_t rs_job_tls_read(struct rs_job_tls *tls, int fd, void *data, size_t size);
/* As rs_net_write. After a short write, the rest must be offered again. What is written before the
 * handshake is over goes out in the read that ends it, and must be short. */
ssize_t rs_job_tls_write(struct rs_job_tls *tls, int fd, const void *data, size_t size);

/* Whether a stream that starts with this byte is TLS. */
bool rs_job_tls_starts_with(uint8_t byte);

#endif
