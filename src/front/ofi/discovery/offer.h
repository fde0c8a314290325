/* The fi_info that describes one kind of endpoint to a program with given hints. */
#ifndef RS_FRONT_OFI_DISCOVERY_OFFER_H
#define RS_FRONT_OFI_DISCOVERY_OFFER_H

#include "front/ofi/discovery/route.h"
#include "front/ofi/kind.h"

/* The hints, and any of their parts, may be NULL. */

/* Whether the kind has all that the hints ask for, addresses aside. */
bool rs_offer_fits(const struct rs_endpoint_kind *kind, const struct fi_info *hints);
/* Whether the addresses in the hints are those of an endpoint of this kind that has a card. */
bool rs_offer_suits_cards(const struct rs_endpoint_kind *kind, const struct fi_info *hints);
/* The hints fit. With NULL for `ends`, the endpoint is named by a card. NULL without memory. */
struct fi_info *rs_offer_make(const struct rs_endpoint_kind *kind, const struct rs_query *query,
                              const struct rs_ends *ends);

#endif
