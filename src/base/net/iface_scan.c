#include "base/net/iface_scan.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

enum { IP_BITS = 128, V4_PREFIX = 96 };

static int add(struct rs_iface_scan *scan, const char *label, struct rs_ip ip, unsigned prefix,
               unsigned flags)
{
    if (scan->count == scan->room) {
        size_t room = 2 * scan->room + 16;
        struct rs_scanned *entries = reallocarray(scan->entries, room, sizeof *entries);
        if (!entries)
            return -ENOMEM;
        scan->entries = entries;
        scan->room = room;
    }

    struct rs_scanned *entry = &scan->entries[scan->count++];
    *entry = (struct rs_scanned){.iface = {.ip = ip, .prefix = prefix}, .flags = flags};
    /* An address labelled eth0:1 belongs to eth0. */
    memcpy(entry->iface.name, label, rs_min(strcspn(label, ":"), IF_NAMESIZE - 1));
    return 0;
}

static unsigned prefix_of(const struct sockaddr *netmask, const struct rs_ip *ip)
{
    struct rs_ip mask;
    unsigned prefix = rs_ip_is_v4(ip) ? V4_PREFIX : 0;

    if (!netmask || !rs_ip_from_sockaddr(netmask, &mask, NULL))
        return IP_BITS;
    for (size_t i = prefix / 8; i < sizeof mask.bytes; i++)
        prefix += (unsigned)__builtin_popcount(mask.bytes[i]);
    return prefix;
}

static int add_all(struct rs_iface_scan *scan, const struct ifaddrs *entry)
{
    int result = 0;

    for (struct rs_ip ip; entry && !result; entry = entry->ifa_next)
        if (entry->ifa_addr && rs_ip_from_sockaddr(entry->ifa_addr, &ip, NULL))
            result = add(scan, entry->ifa_name, ip, prefix_of(entry->ifa_netmask, &ip),
                         entry->ifa_flags);
    return result;
}

static unsigned flags_of(int fd, const char *name)
{
    struct ifreq request = {0};

    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    return ioctl(fd, SIOCGIFFLAGS, &request) == 0 ? (unsigned short)request.ifr_flags : 0;
}

/* The request holds the address, by which the kernel tells apart those of one label. */
static int add_v4(struct rs_iface_scan *scan, int fd, struct ifreq *request)
{
    struct rs_ip ip;

    if (!rs_ip_from_sockaddr(&request->ifr_addr, &ip, NULL))
        return 0;

    bool masked = ioctl(fd, SIOCGIFNETMASK, request) == 0;
    return add(scan, request->ifr_name, ip, prefix_of(masked ? &request->ifr_netmask : NULL, &ip),
               flags_of(fd, request->ifr_name));
}

static int scan_v4(struct rs_iface_scan *scan, int fd)
{
    struct ifconf list = {0};
    int result = 0;

    /* Without a buffer it gives the size. */
    if (ioctl(fd, SIOCGIFCONF, &list) != 0 || list.ifc_len <= 0)
        return 0;
    list.ifc_req = calloc(1, (size_t)list.ifc_len);
    if (!list.ifc_req)
        return -ENOMEM;
    if (ioctl(fd, SIOCGIFCONF, &list) == 0)
        for (size_t i = 0; i < (size_t)list.ifc_len / sizeof *list.ifc_req && !result; i++)
            result = add_v4(scan, fd, &list.ifc_req[i]);
    free(list.ifc_req);
    return result;
}

static int scan_v6(struct rs_iface_scan *scan, int fd)
{
    FILE *file = fopen("/proc/net/if_inet6", "re");
    char digits[33] = "", prefix[3] = "", name[IF_NAMESIZE];
    int result = 0;

    if (!file)
        return 0;
    while (!result && fscanf(file, "%32s %*s %2s %*s %*s %15s", digits, prefix, name) == 3) {
        struct rs_ip ip;
        uint8_t bits;

        if (rs_hex_decode(ip.bytes, sizeof ip.bytes, digits) && rs_hex_decode(&bits, 1, prefix))
            result = add(scan, name, ip, bits, flags_of(fd, name));
    }
    fclose(file);
    return result;
}

static bool is_shortage(int error)
{
    return error == ENOMEM || error == ENOBUFS || error == EMFILE || error == ENFILE;
}

static int scan_without_netlink(struct rs_iface_scan *scan)
{
    static const uint8_t loopback[4] = {127, 0, 0, 1};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int result = fd < 0 && is_shortage(errno) ? -errno : 0;

    if (fd >= 0) {
        result = scan_v4(scan, fd);
        if (!result)
            result = scan_v6(scan, fd);
        close(fd);
    }
    if (result || scan->count > 0)
        return result;
    return add(scan, "lo", rs_ip_from_v4(loopback), V4_PREFIX + 8,
               IFF_UP | IFF_RUNNING | IFF_LOOPBACK);
}

int rs_iface_scan(struct rs_iface_scan *scan)
{
    struct ifaddrs *entries;

    *scan = (struct rs_iface_scan){0};
    if (getifaddrs(&entries) != 0)
        return is_shortage(errno) ? -errno : scan_without_netlink(scan);

    int result = add_all(scan, entries);
    freeifaddrs(entries);
    return result;
}
