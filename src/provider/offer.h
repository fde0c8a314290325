/* The fi_info that describes one kind of endpoint to a program with given hints. */
#ifndef RS_PROVIDER_OFFER_H
#define RS_PROVIDER_OFFER_H

#include "provider/kind.h"

/* The hints, and any of their parts, may be NULL. Returns 0, -FI_ENOMEM, or -FI_ENODATA if the
 * hints ask for more than the kind has. */
int rs_offer_make(const struct rs_endpoint_kind *kind, uint32_t version,
                  const struct fi_info *hints, struct fi_info **offer);

#endif
