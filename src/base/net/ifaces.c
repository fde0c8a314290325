#include "base/net/ifaces.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/net/iface_class.h"
#include "base/net/iface_filter.h"
#include "base/net/iface_scan.h"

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

static bool read_wanted(const struct rs_scanned *entry, const char *filter, bool down,
                        struct rs_iface *iface)
{
    const unsigned running = IFF_UP | IFF_RUNNING;

    *iface = entry->iface;
    if (((entry->flags & running) != running) != down || is_v6_link_local(&iface->ip) ||
        !rs_iface_filter_allows(filter, iface->name, &iface->ip))
        return false;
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

static int list_best(const struct rs_iface_scan *scan, const char *filter, bool down,
                     struct rs_ifaces *list)
{
    struct candidate *candidates = calloc(scan->count + 1, sizeof *candidates);
    size_t count = 0;

    if (!candidates)
        return -ENOMEM;
    for (size_t i = 0; i < scan->count; i++)
        if (read_wanted(&scan->entries[i], filter, down, &candidates[count].iface))
            rank_newest(candidates, count++, scan->entries[i].flags);
    qsort(candidates, count, sizeof *candidates, better_first);
    list->count = rs_min(count, RS_IFACES_MOST);
    for (size_t i = 0; i < list->count; i++)
        list->entries[i] = candidates[i].iface;
    free(candidates);
    return 0;
}

static int list_either(const char *filter, bool down, struct rs_ifaces *list)
{
    struct rs_iface_scan scan;
    int result = rs_iface_scan(&scan);

    list->count = 0;
    if (!result)
        result = list_best(&scan, filter, down, list);
    free(scan.entries);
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
