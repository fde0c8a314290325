/* An alias of an endpoint: a second handle with default flags of its own. It is a copy of the
 * endpoint that lists no peers, so it shares the endpoint's calls, which pay nothing for it. */
#ifndef RS_FRONT_OFI_EXTRAS_EP_ALIAS_H
#define RS_FRONT_OFI_EXTRAS_EP_ALIAS_H

#include "front/ofi/endpoint.h"

/* These need the domain's lock. */

/* An alias with the flags of `model`, which holds its origin open. NULL without memory. */
struct rs_endpoint *rs_ep_alias_new(const struct rs_endpoint *model);
void rs_ep_alias_free(struct rs_endpoint *alias);
/* Gives its aliases what an endpoint has settled as it was enabled. */
void rs_ep_alias_enable_all(const struct rs_endpoint *origin);

#endif
