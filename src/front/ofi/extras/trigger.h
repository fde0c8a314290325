/* Triggered operations: each waits until a counter reaches its threshold. Those of one counter
 * start in order of threshold, and then of posting. All calls need the domain's lock. */
#ifndef RS_FRONT_OFI_EXTRAS_TRIGGER_H
#define RS_FRONT_OFI_EXTRAS_TRIGGER_H

#include "front/ofi/transfer/request.h"

/* Keeps a copy of the request, whose context is a struct fi_triggered_context. Returns 0 or a
 * negative FI_E* code. */
int rs_trigger_hold(const struct rs_request *request);
/* Starts those that are due. Polls do that too. */
void rs_trigger_run(struct rs_domain *domain);
/* Ends one with FI_ECANCELED. False if the endpoint has none with this context. */
bool rs_trigger_cancel(struct rs_endpoint *endpoint, const void *context);
/* Drops all of the endpoint's, with no completion. */
void rs_trigger_discard(struct rs_endpoint *endpoint);

#endif
