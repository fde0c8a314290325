/* The language of FI_RIPSTOP_IFACES: a list of interface names, globs, addresses and CIDR blocks.
 * Everything after a ^ is excluded, as in FI_PROVIDER and Open MPI's lists, so "^docker0,tun*"
 * excludes both and "eth*,^eth3" allows each eth but one. With nothing before the ^, or an empty
 * list, all that is not excluded is allowed. */
#ifndef RS_BASE_NET_IFACE_FILTER_H
#define RS_BASE_NET_IFACE_FILTER_H

#include "base/net/address.h"

bool rs_iface_filter_valid(const char *filter);

/* Whether the filter allows this address of this interface. An invalid item matches nothing. */
bool rs_iface_filter_allows(const char *filter, const char *name, const struct rs_ip *ip);

#endif
