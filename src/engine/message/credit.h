/* Credit: how much of a peer's may wait here for a receive. */
#ifndef RS_ENGINE_MESSAGE_CREDIT_H
#define RS_ENGINE_MESSAGE_CREDIT_H

#include "engine/engine.h"

enum {
    /* What a message costs in credit beyond its payload: about what keeping it takes. */
    RS_MESSAGE_COST = 192,
    RS_FIRST_CREDIT = 128 * 1024,
};

/* Whether the application has been waiting since the scheduler had made so many empty polls. */
bool rs_application_waits(const struct rs_engine *engine, uint64_t empty_polls);
/* Lets the peer have so much more here, without granting it. False at the ceiling. */
bool rs_credit_stretch(struct rs_peer *peer, size_t size);
/* For a closing engine, which keeps nothing: lets the peer send all that it still has. */
void rs_credit_waive(struct rs_peer *peer);
void rs_credit_reset(struct rs_peer *peer);
/* Tells the peer that we wait for credit. Returns -FI_EAGAIN. */
int rs_credit_beg(struct rs_peer *peer);
void rs_credit_grant(struct rs_peer *peer);
void rs_credit_note_rts(struct rs_peer *peer, size_t size);
void rs_credit_alarm(struct rs_peer *peer);
const char *rs_on_credit(struct rs_peer *peer, unsigned flags, struct rs_reader *body);
const char *rs_on_starved(struct rs_peer *peer, unsigned flags, struct rs_reader *body);

/* A message of this session no longer takes memory here. */
RS_INLINE void rs_credit_free(struct rs_peer *peer, size_t cost)
{
    struct rs_credit *credit = &peer->credit;

    credit->freed += cost;
    if (rs_unlikely(credit->freed >= credit->window / 4 || credit->starved))
        rs_credit_grant(peer);
}

#endif
