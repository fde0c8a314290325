#include "base/ifaces.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "base/iface_class.h"
#include "base/iface_filter.h"

/* An address with the keys that rank it, most significant first. */
struct candidate {
    struct rs_iface iface;
    enum rs_iface_class class;
    unsigned turn; /* how many addresses of the same interface go before it */
    bool routed;
    size_t position; /* in the kernel's list */
};

static bool is_v6_link_local(const struct rs_ip *ip)
{
    static const struct rs_ip block = {{0xfe, 0x80}};

    return rs_ip_same_prefix(ip, &block, 10);
}

static unsigned prefix_of(const struct sockaddr *netmask, const struct rs_ip *ip)
{
    struct rs_ip mask;
    size_t first = rs_ip_is_v4(ip) ? sizeof mask.bytes - 4 : 0;
    unsigned prefix = 8 * (unsigned)first;

    if (!netmask || !rs_ip_from_sockaddr(netmask, &mask, NULL))
        return 8 * sizeof mask.bytes;
    for (size_t i = first; i < sizeof mask.bytes; i++)
        prefix += (unsigned)__builtin_popcount(mask.bytes[i]);
    return prefix;
}

static bool read_wanted(const struct ifaddrs *entry, const char *filter, bool down,
                        struct rs_iface *iface)
{
    const unsigned running = IFF_UP | IFF_RUNNING;

    memset(iface, 0, sizeof *iface);
    if (!entry->ifa_addr || ((entry->ifa_flags & running) != running) != down ||
        !rs_ip_from_sockaddr(entry->ifa_addr, &iface->ip, NULL) || is_v6_link_local(&iface->ip))
        return false;
    /* An address labelled eth0:1 belongs to eth0. */
    memcpy(iface->name, entry->ifa_name, rs_min(strcspn(entry->ifa_name, ":"), IF_NAMESIZE - 1));
    if (!rs_iface_filter_allows(filter, iface->name, &iface->ip))
        return false;
    iface->prefix = prefix_of(entry->ifa_netmask, &iface->ip);
    iface->index = if_nametoindex(iface->name);
    return true;
}

/* Ranks the last of the candidates among the earlier addresses of its interface. */
static void rank_newest(struct candidate *candidates, size_t position, unsigned flags)
{
    struct candidate *newest = &candidates[position];
    const struct candidate *sibling = NULL;

    newest->position = position;
    for (struct candidate *other = candidates; other < newest; other++) {
        if (strcmp(other->iface.name, newest->iface.name) != 0)
            continue;
        sibling = other;
        if (rs_ip_is_v4(&newest->iface.ip) && !rs_ip_is_v4(&other->iface.ip))
            other->turn++;
        else
            newest->turn++;
    }
    newest->routed = sibling ? sibling->routed : rs_iface_is_routed(newest->iface.name);
    newest->class =
        sibling ? sibling->class : rs_iface_classify(newest->iface.name, flags, newest->routed);
}

static int better_first(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    if (a->class != b->class)
        return a->class < b->class ? -1 : 1;
    if (a->turn != b->turn)
        return a->turn < b->turn ? -1 : 1;
    if (a->routed != b->routed)
        return a->routed ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static int list_best(const struct ifaddrs *entries, const char *filter, bool down,
                     struct rs_ifaces *list)
{
    size_t room = 1;
    size_t count = 0;

    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        room++;
    struct candidate *candidates = calloc(room, sizeof *candidates);

    if (!candidates)
        return -ENOMEM;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        if (read_wanted(entry, filter, down, &candidates[count].iface))
            rank_newest(candidates, count++, entry->ifa_flags);
    qsort(candidates, count, sizeof *candidates, better_first);
    list->count = rs_min(count, RS_IFACES_MOST);
    for (size_t i = 0; i < list->count; i++)
        list->entries[i] = candidates[i].iface;
    free(candidates);
    return 0;
}

static int list_either(const char *filter, bool down, struct rs_ifaces *list)
{
    struct ifaddrs *entries;

    list->count = 0;
    if (getifaddrs(&entries) != 0)
        return -errno;
    int result = list_best(entries, filter, down, list);

    freeifaddrs(entries);
    return result;
}

int rs_ifaces_list(const char *filter, struct rs_ifaces *list)
{
    return list_either(filter, false, list);
}

int rs_ifaces_list_down(const char *filter, struct rs_ifaces *list)
{
    return list_either(filter, true, list);
}

const struct rs_iface *rs_ifaces_find(const struct rs_ifaces *list, const struct rs_ip *ip)
{
    for (size_t i = 0; i < list->count; i++)
        if (rs_ip_equal(&list->entries[i].ip, ip))
            return &list->entries[i];
    return NULL;
}
