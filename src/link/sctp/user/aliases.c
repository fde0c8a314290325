#include "link/sctp/user/aliases.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16, PORTS = UINT16_MAX + 1 };

void rs_sctp_aliases_init(struct rs_sctp_aliases *aliases)
{
    *aliases = (struct rs_sctp_aliases){0};
    rs_hash_init(&aliases->by_remote);
}

void rs_sctp_aliases_clear(struct rs_sctp_aliases *aliases)
{
    for (size_t port = 0; port < aliases->capacity; port++)
        free(aliases->by_port[port]);
    free((void *)aliases->by_port);
    rs_hash_clear(&aliases->by_remote);
    rs_sctp_aliases_init(aliases);
}

static bool grow(struct rs_sctp_aliases *aliases)
{
    size_t capacity = rs_max(2 * aliases->capacity, FIRST_CAPACITY);
    struct rs_sctp_alias **larger =
        capacity <= PORTS ? realloc((void *)aliases->by_port, capacity * sizeof(void *)) : NULL;

    if (!larger)
        return false;
    while (aliases->capacity < capacity)
        larger[aliases->capacity++] = NULL;
    aliases->by_port = larger;
    return true;
}

static struct rs_sctp_alias *add(struct rs_sctp_aliases *aliases,
                                 const struct rs_sctp_remote *remote, uint64_t hash)
{
    /* Port 0 is not one. */
    if (aliases->by_remote.count + 1 >= aliases->capacity && !grow(aliases))
        return NULL;

    struct rs_sctp_alias *alias = malloc(sizeof *alias);
    if (!alias)
        return NULL;
    do
        aliases->last_given = aliases->last_given % (aliases->capacity - 1) + 1;
    while (aliases->by_port[aliases->last_given]);
    *alias = (struct rs_sctp_alias){
        .remote = *remote,
        .port = (uint16_t)aliases->last_given,
        .used = true,
    };
    aliases->by_port[alias->port] = alias;
    rs_hash_insert(&aliases->by_remote, &alias->by_remote, hash);
    return alias;
}

struct rs_sctp_alias *rs_sctp_alias_for(struct rs_sctp_aliases *aliases,
                                        const struct rs_sctp_remote *remote)
{
    uint64_t hash = rs_hash_bytes(remote, sizeof *remote);

    rs_hash_each(member, &aliases->by_remote, hash) {
        struct rs_sctp_alias *alias = rs_hash_entry(member, struct rs_sctp_alias, by_remote);
        if (memcmp(&alias->remote, remote, sizeof *remote) == 0) {
            alias->used = true;
            return alias;
        }
    }
    return add(aliases, remote, hash);
}

void rs_sctp_aliases_sweep(struct rs_sctp_aliases *aliases)
{
    for (size_t port = 0; port < aliases->capacity; port++) {
        struct rs_sctp_alias *alias = aliases->by_port[port];
        if (alias && alias->used) {
            alias->used = false;
        } else if (alias) {
            rs_hash_remove(&aliases->by_remote, &alias->by_remote);
            aliases->by_port[port] = NULL;
            free(alias);
        }
    }
}
