/* A channel as `ripstop status` shows it. Nothing is changed, and no secret is told. */
#ifndef RS_CHANNEL_DESCRIBE_H
#define RS_CHANNEL_DESCRIBE_H

#include "base/json.h"
#include "channel/channel.h"

/* Adds "peer": HOST:PID while there is a session that has told us, and otherwise the first address.
 * "peer_rank" goes with it if its launcher gave it one. */
void rs_describe_name(struct rs_json *json, const struct rs_channel *channel);
/* Adds its state, links and traffic to an open object. */
void rs_describe_channel(struct rs_json *json, const struct rs_channel *channel);

#endif
