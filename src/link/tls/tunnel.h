/* A tunnel is one filtered link. Private to this folder. */
#ifndef RS_LINK_TLS_TUNNEL_H
#define RS_LINK_TLS_TUNNEL_H

#include "cipher/cipher.h"
#include "link/reactor.h"
#include "link/tls/tls.h"

enum {
    /* Records go down this many bytes at a time, so the peer decrypts while we encrypt. */
    RS_TLS_BATCH = 24 * RS_TLS_RECORD_MOST,
    RS_TLS_STAGE_SIZE = RS_TLS_BATCH + 2 * RS_TLS_RECORD_MOST,
};

/* What the tunnels of one listener share. */
struct rs_tls_filter {
    struct rs_reactor *reactor;
    struct rs_keyring *keyring;
    uint64_t local_salt;
    struct rs_list lingering; /* closed tunnels with bytes still to send, oldest first */
    size_t lingering_count;
    bool told_other_key, told_no_key, told_damage;

    size_t staged; /* 0 between calls and during events */
    uint8_t stage[RS_TLS_STAGE_SIZE];
    uint8_t outbound[RS_TLS_RECORD_MOST], inbound[RS_TLS_RECORD_MOST]; /* plaintext */
};

/* Takes the link, unless it returns NULL for lack of memory. */
struct rs_link *rs_tunnel_open(struct rs_tls_filter *filter, struct rs_link *below, bool dialled);
void rs_tunnel_drop_oldest(struct rs_tls_filter *filter);

/* Tells the user, once for each cause, why a link has failed, where no channel will. */
void rs_tls_filter_explain(struct rs_tls_filter *filter, const struct rs_link *link, bool dialled,
                           int error);

#endif
