/* What arrives, on its way to the part that it concerns. Private to this layer. */
#ifndef RS_CHANNEL_INPUT_H
#define RS_CHANNEL_INPUT_H

#include "channel/session.h"

extern const struct rs_link_events rs_path_events;
void rs_input_destroy(struct rs_path *path);
/* A channel to its own node needs no link: frames and transfers go straight to the other side. */
void rs_input_loop_back(struct rs_channel *channel);

/* control.c: takes a frame that concerns the link. */
void rs_control_receive(struct rs_path *path, struct rs_frame_header header, const void *body);

#endif
