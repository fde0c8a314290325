/* How likely an interface is to reach the other hosts of a cluster. */
#ifndef RS_BASE_NET_IFACE_CLASS_H
#define RS_BASE_NET_IFACE_CLASS_H

#include "base/util.h"

/* Best first. */
enum rs_iface_class {
    RS_IFACE_ORDINARY, /* hardware, bonds, VLANs, a container's own veth, a routed bridge */
    RS_IFACE_BRIDGE,   /* a bridge that may or may not have a port on a real network */
    RS_IFACE_VIRTUAL,  /* tunnels, dummies, and the bridges of containers and virtual machines */
    RS_IFACE_LOOPBACK,
};

/* Whether a default route of either family leaves by this interface. False if that is unknown. */
bool rs_iface_is_routed(const char *name);

/* The flags are the interface's IFF_* bits. */
enum rs_iface_class rs_iface_classify(const char *name, unsigned flags, bool routed);

#endif
