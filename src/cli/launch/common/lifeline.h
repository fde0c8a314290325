/* How a far half learns that the hub was killed. Refused calls cannot tell it, since a firewall
 * refuses alike. A lifeline is a TCP connection that carries nothing, and that the hub never ends
 * in order. So an orderly end can only be its kernel's, closing what a dead process has left. */
#ifndef RS_CLI_LAUNCH_COMMON_LIFELINE_H
#define RS_CLI_LAUNCH_COMMON_LIFELINE_H

#include "base/config/settings.h"
#include "wire/card.h"

/* The hub's side. It greets only a caller that knows the job's name, which is a desk's and stays in
 * place. Returns a port that the settings allow, or 0 having said why. */
uint16_t rs_lifelines_open(const struct rs_settings *settings, const char *name);
/* Each host makes room for a few more, and the oldest give way. */
void rs_lifelines_expect_host(void);

/* The far half's side. It calls the card's addresses in turn until one greets it. */
void rs_lifeline_hold(const struct rs_card *card, uint16_t port, const char *name);
/* Call it after each turn of the loop. True for a while after an orderly end. A proxy on the way
 * can cause one too, so the caller also checks that its trunk is down. */
bool rs_lifeline_review(rs_time now);

#endif
