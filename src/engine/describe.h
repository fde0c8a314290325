/* Engines as `ripstop status` shows them. Nothing is changed, and no payload is told. */
#ifndef RS_ENGINE_DESCRIBE_H
#define RS_ENGINE_DESCRIBE_H

#include "engine/engine.h"

/* Adds an object for each of the scheduler's engines to an open array. The caller holds the lock.
 */
void rs_describe_engines(struct rs_json *json, const struct rs_scheduler *scheduler);
/* Adds the fields that name a peer to an open object. */
void rs_describe_peer_name(struct rs_json *json, const struct rs_peer *peer);

#endif
