#include "link/sctp/user/port_map.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16, PORTS = UINT16_MAX + 1 };

void rs_sctp_port_map_init(struct rs_sctp_port_map *port_map)
{
    *port_map = (struct rs_sctp_port_map){0};
    rs_hash_init(&port_map->by_remote);
}

void rs_sctp_port_map_clear(struct rs_sctp_port_map *port_map)
{
    for (size_t port = 0; port < port_map->capacity; port++)
        free(port_map->by_port[port]);
    free((void *)port_map->by_port);
    rs_hash_clear(&port_map->by_remote);
    rs_sctp_port_map_init(port_map);
}

static bool grow(struct rs_sctp_port_map *port_map)
{
    size_t capacity = rs_max(2 * port_map->capacity, FIRST_CAPACITY);
    struct rs_sctp_mapped_port **larger =
        capacity <= PORTS ? realloc((void *)port_map->by_port, capacity * sizeof(void *)) : NULL;

    if (!larger)
        return false;
    while (port_map->capacity < capacity)
        larger[port_map->capacity++] = NULL;
    port_map->by_port = larger;
    return true;
}

static struct rs_sctp_mapped_port *add(struct rs_sctp_port_map *port_map,
                                       const struct rs_sctp_remote *remote, uint64_t hash)
{
    /* Port 0 is not one. */
    if (port_map->by_remote.count + 1 >= port_map->capacity && !grow(port_map))
        return NULL;

    struct rs_sctp_mapped_port *mapped_port = malloc(sizeof *mapped_port);
    if (!mapped_port)
        return NULL;
    do
        port_map->last_given = port_map->last_given % (port_map->capacity - 1) + 1;
    while (port_map->by_port[port_map->last_given]);
    *mapped_port = (struct rs_sctp_mapped_port){
        .remote = *remote,
        .port = (uint16_t)port_map->last_given,
        .used = true,
    };
    port_map->by_port[mapped_port->port] = mapped_port;
    rs_hash_insert(&port_map->by_remote, &mapped_port->by_remote, hash);
    return mapped_port;
}

struct rs_sctp_mapped_port *rs_sctp_mapped_port_for(struct rs_sctp_port_map *port_map,
                                                    const struct rs_sctp_remote *remote)
{
    uint64_t hash = rs_hash_bytes(remote, sizeof *remote);

    rs_hash_each(member, &port_map->by_remote, hash) {
        struct rs_sctp_mapped_port *mapped_port =
            rs_hash_entry(member, struct rs_sctp_mapped_port, by_remote);
        if (memcmp(&mapped_port->remote, remote, sizeof *remote) == 0) {
            mapped_port->used = true;
            return mapped_port;
        }
    }
    return add(port_map, remote, hash);
}

void rs_sctp_port_map_sweep(struct rs_sctp_port_map *port_map)
{
    for (size_t port = 0; port < port_map->capacity; port++) {
        struct rs_sctp_mapped_port *mapped_port = port_map->by_port[port];
        if (mapped_port && mapped_port->used) {
            mapped_port->used = false;
        } else if (mapped_port) {
            rs_hash_remove(&port_map->by_remote, &mapped_port->by_remote);
            port_map->by_port[port] = NULL;
            free(mapped_port);
        }
    }
}
