/* The far end of the probes: a thread that answers each byte with one, to callers whose first eight
 * are the token. */
#ifndef RS_CLI_TOOLS_CHECK_ECHO_H
#define RS_CLI_TOOLS_CHECK_ECHO_H

#include "base/config/settings.h"

struct rs_echo;

/* Listens where the provider would, since firewalls go by port. NULL after saying why not. */
struct rs_echo *rs_echo_start(const struct rs_settings *settings, size_t callers_most,
                              uint16_t *port, uint64_t *token);
void rs_echo_stop(struct rs_echo *echo);

#endif
