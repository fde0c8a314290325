/* Peers that are known by socket address.
 *
 * A channel's alias is such an address. While it is unbound, the channel's card is a stand-in that
 * leads there, it admits no operation, and its links only knock: they ask who is there. The answer
 * is a card, which the channel takes before it connects in the usual way. A peer that dials first
 * binds the alias that its own card names, and one that has left or failed is asked for anew. */
#ifndef RS_CHANNEL_ALIAS_H
#define RS_CHANNEL_ALIAS_H

#include "base/place.h"
#include "channel/channel.h"

enum { RS_NOTE_MOST = 256 };

/* What an application sends with a request for a connection, or with its answer. */
struct rs_note {
    size_t size;
    uint8_t bytes[RS_NOTE_MOST];
};

struct rs_alias {
    struct rs_channel *channel;
    struct rs_hashed in_node;
    struct rs_place place;
    bool bound;
    const struct rs_note *request;
};

/* The socket address by which a card's endpoint goes: its first of the same family as `like`, or
 * else its first of all. */
struct rs_place rs_card_place(const struct rs_card *card, const struct rs_ip *like);

/* Lets anyone who reaches the node's listeners learn its card. One node per dialer at most. */
void rs_node_publish(struct rs_node *node, const struct rs_ip *ip);
struct rs_channel *rs_node_find_alias(const struct rs_node *node, const struct rs_place *place);

/* A card for a new channel that is about to get this alias. */
struct rs_card rs_alias_stand_in(const struct rs_node *node, const struct rs_place *place);
/* Gives that channel its alias, unbound. With a `request`, which must outlive the answer, it asks a
 * passive endpoint for a connection: at once, and for one answer. False without memory. */
bool rs_alias_attach(struct rs_channel *channel, const struct rs_place *place,
                     const struct rs_note *request);
/* The peer was at this address a moment ago, so refusals there mean that it is gone. */
void rs_channel_vouch(struct rs_channel *channel, const struct rs_ip *ip);

static inline bool rs_channel_unbound(const struct rs_channel *channel)
{
    return channel->alias && !channel->alias->bound;
}

/* The rest is private to this layer. */

void rs_alias_detach(struct rs_channel *channel);
/* Makes a closed or failed channel idle and unbound. False if it has no alias to ask again. */
bool rs_alias_renew(struct rs_channel *channel);
/* Whether a card that is new to the node will never get a channel. */
bool rs_node_admits_nobody(const struct rs_node *node);
/* The channel for a card that has proved itself and is new to a node that is not exclusive, or NULL
 * for now. */
struct rs_channel *rs_node_take_in(struct rs_node *node, const struct rs_card *card);
/* Takes the card from an answer, which is new to the node. */
void rs_alias_bind(struct rs_channel *channel, const struct rs_card *card);
/* A knock is over, and so is its link. `card` is NULL for a rejection. The channel may be gone
 * afterwards. */
void rs_alias_answered(struct rs_channel *channel, const struct rs_card *card,
                       const struct rs_note *note);
/* A knock has failed with an errno. */
void rs_alias_unanswered(struct rs_channel *channel, int error);

#endif
