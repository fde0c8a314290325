/* The job key's filter. It turns any network link into one that carries the same bytes under TLS.
 *
 * A filtered link is `connected` as soon as the link below is, so that a peer whose process is slow
 * to answer still counts as alive; until the handshake is over, writes are short. It breaks with
 * EKEYREJECTED if the peer has another key, ENOKEY if it has none, and EBADMSG on damaged bytes. */
#ifndef RS_LINK_TLS_TLS_H
#define RS_LINK_TLS_TLS_H

#include "link/link.h"

struct rs_tls_filter;

/* Gives NULL for no key, which every call below takes as a filter that changes nothing. Returns 0
 * or a negative errno, having told the user why. */
int rs_tls_filter_open(struct rs_reactor *reactor, const struct rs_key *key,
                       struct rs_tls_filter **filter);
/* Its links are closed by now, and their drivers are still open. */
void rs_tls_filter_close(struct rs_tls_filter *filter);

/* Replaces a new link by a filtered one, unless it is local. Without memory it closes the link and
 * returns -ENOMEM. */
int rs_tls_filter_apply(struct rs_tls_filter *filter, bool dialled, struct rs_link **link);

/* Local links are not encrypted. Under this name, endpoints with different keys never make one. */
uint64_t rs_tls_filter_local_name(const struct rs_tls_filter *filter, uint64_t name);

#endif
