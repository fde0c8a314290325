#include "base/net/iface_class.h"

#include <fnmatch.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>

static const char *const tunnel_drivers[] = {"tun",   "wireguard", "vxlan", "geneve",
                                             "*gre*", "ipip",      "sit",   "dummy"};
static const char *const bridge_drivers[] = {"bridge", "openvswitch"};
static const char *const container_names[] = {
    "docker*", "br-*",  "virbr*",   "lxcbr*", "lxdbr*", "incusbr*", "podman*",
    "cni*",    "cali*", "flannel*", "veth*",  "vmnet*", "vboxnet*", "cilium*",
};

static bool matches_any(const char *text, const char *const globs[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(globs[i], text, 0) == 0)
            return true;
    return false;
}

/* The format picks the interface and the mask or prefix length out of a line of the table. */
static bool has_default_route(const char *table, const char *format, bool name_first,
                              const char *name)
{
    FILE *file = fopen(table, "re");
    char line[256];
    bool found = false;

    if (!file)
        return false;
    while (!found && fgets(line, sizeof line, file)) {
        char fields[2][IF_NAMESIZE];

        if (sscanf(line, format, fields[0], fields[1]) != 2)
            continue;
        const char *mask = fields[name_first];

        found = mask[strspn(mask, "0")] == '\0' && strcmp(fields[!name_first], name) == 0;
    }
    fclose(file);
    return found;
}

bool rs_iface_is_routed(const char *name)
{
    return has_default_route("/proc/net/route", "%15s %*s %*s %*s %*s %*s %*s %15s", true, name) ||
           has_default_route("/proc/net/ipv6_route", "%*s %15s %*s %*s %*s %*s %*s %*s %*s %15s",
                             false, name);
}

/* Asked through a socket, because a container's /sys may show another network namespace. The
 * driver's name stays empty if the kernel will not say. */
static void ask_driver(const char *name, struct ethtool_drvinfo *info)
{
    struct ifreq request = {.ifr_data = (void *)info};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    *info = (struct ethtool_drvinfo){.cmd = ETHTOOL_GDRVINFO};
    if (fd < 0)
        return;
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    if (ioctl(fd, SIOCETHTOOL, &request) != 0)
        info->driver[0] = '\0';
    close(fd);
}

enum rs_iface_class rs_iface_classify(const char *name, unsigned flags, bool routed)
{
    struct ethtool_drvinfo info;

    if (flags & IFF_LOOPBACK)
        return RS_IFACE_LOOPBACK;
    ask_driver(name, &info);
    /* A VPN often takes the default route, and is still the slow way to a neighbour. */
    if (flags & IFF_POINTOPOINT ||
        matches_any(info.driver, tunnel_drivers, rs_countof(tunnel_drivers)))
        return RS_IFACE_VIRTUAL;
    if (routed)
        return RS_IFACE_ORDINARY;
    if (matches_any(name, container_names, rs_countof(container_names)))
        return RS_IFACE_VIRTUAL;
    if (matches_any(info.driver, bridge_drivers, rs_countof(bridge_drivers)))
        return RS_IFACE_BRIDGE;
    return RS_IFACE_ORDINARY;
}
