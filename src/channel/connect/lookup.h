/* Peers that are known by socket address.
 *
 * A channel's lookup is such an address. While it is unbound, the channel's card is a stand-in that
 * leads there, it admits no operation, and its links only inquire: they ask who is there. The
 * answer is a card, which the channel takes before it connects in the usual way. A peer that dials
 * first binds the lookup that its own card names, and one that has left or failed is asked for
 * anew. */
#ifndef RS_CHANNEL_CONNECT_LOOKUP_H
#define RS_CHANNEL_CONNECT_LOOKUP_H

#include "base/net/ip_port.h"
#include "channel/channel.h"

enum { RS_CONN_DATA_MOST = 256 };

/* What an application sends with a request for a connection, or with its answer. */
struct rs_conn_data {
    size_t size;
    uint8_t bytes[RS_CONN_DATA_MOST];
};

struct rs_lookup {
    struct rs_channel *channel;
    struct rs_hashed in_node;
    struct rs_ip_port ip_port;
    bool bound;
    const struct rs_conn_data *request;
};

/* The socket address by which a card's endpoint goes: its first of the same family as `like`, or
 * else its first of all. */
struct rs_ip_port rs_card_ip_port(const struct rs_card *card, const struct rs_ip *like);

/* Lets anyone who reaches the node's listeners learn its card. One node per dialer at most. */
void rs_node_publish(struct rs_node *node, const struct rs_ip *ip);
struct rs_channel *rs_node_find_lookup(const struct rs_node *node,
                                       const struct rs_ip_port *ip_port);

/* A card for a new channel that is about to get this lookup. */
struct rs_card rs_lookup_stand_in(const struct rs_node *node, const struct rs_ip_port *ip_port);
/* Gives that channel its lookup, unbound. With a `request`, which must outlive the answer, it asks
 * a passive endpoint for a connection: at once, and for one answer. False without memory. */
bool rs_lookup_attach(struct rs_channel *channel, const struct rs_ip_port *ip_port,
                      const struct rs_conn_data *request);
/* The peer was at this address a moment ago, so refusals there mean that it is gone. */
void rs_channel_vouch(struct rs_channel *channel, const struct rs_ip *ip);
/* There is other reason to think that the peer may be gone. If it has yet to be reached, refusals
 * at its first address now settle that. */
void rs_channel_suspect(struct rs_channel *channel);

/* The socket address by which the peer is known, or NULL. */
static inline const struct rs_ip_port *rs_channel_ip_port(const struct rs_channel *channel)
{
    return channel->lookup ? &channel->lookup->ip_port : NULL;
}

static inline bool rs_channel_unbound(const struct rs_channel *channel)
{
    return channel->lookup && !channel->lookup->bound;
}

/* The rest is private to this layer. */

void rs_lookup_detach(struct rs_channel *channel);
/* Makes a closed or failed channel idle and unbound. False if it has no lookup to ask again. */
bool rs_lookup_renew(struct rs_channel *channel);
/* Whether a card that is new to the node will never get a channel. */
bool rs_node_admits_nobody(const struct rs_node *node);
/* The channel for a card that has proved itself and is new to a node that is not exclusive, or NULL
 * for now. */
struct rs_channel *rs_node_take_in(struct rs_node *node, const struct rs_card *card);
/* Takes the card from an answer, which is new to the node. */
void rs_lookup_bind(struct rs_channel *channel, const struct rs_card *card);
/* An inquiry is over, and so is its link. `card` is NULL for a rejection. The channel may be gone
 * afterwards. */
void rs_lookup_answered(struct rs_channel *channel, const struct rs_card *card,
                        const struct rs_conn_data *data);
/* An inquiry has failed with an errno. */
void rs_lookup_unanswered(struct rs_channel *channel, int error);

#endif
