/* Names by number, and numbers by name: the table behind an address vector. A large job has an
 * entry for every rank, so an entry is kept small. All zeros is empty. */
#ifndef RS_CORE_NAME_TABLE_H
#define RS_CORE_NAME_TABLE_H

#include <rdma/fabric.h>

#include "base/net/ip_port.h"
#include "wire/card.h"

union rs_name {
    struct rs_card card;
    struct rs_ip_port ip_port;
};

struct rs_name_table {
    struct rs_name_table_entry *entries;
    uint32_t *buckets;
    size_t bucket_count; /* a power of two */
    size_t capacity;
    size_t end;           /* no entry from here on has ever been used */
    size_t first_vacancy; /* all entries before it are in use */
    bool holds_ip_ports;  /* and not cards; set while it is empty */
};

void rs_name_table_destroy(struct rs_name_table *name_table);

/* Gives the name the lowest free number, even if it has another. FI_ADDR_NOTAVAIL without memory.
 */
fi_addr_t rs_name_table_add(struct rs_name_table *name_table, const union rs_name *name);
/* The number is in use. */
void rs_name_table_remove(struct rs_name_table *name_table, fi_addr_t number);

/* NULL if the number is not in use, or the name table holds the other sort of name. A name may move
 * when another is added. */
const union rs_name *rs_name_table_name(const struct rs_name_table *name_table, fi_addr_t number);
const struct rs_card *rs_name_table_card(const struct rs_name_table *name_table, fi_addr_t number);
const struct rs_ip_port *rs_name_table_ip_port(const struct rs_name_table *name_table,
                                               fi_addr_t number);

/* The lowest number of this card's endpoint, or of this socket address, or FI_ADDR_NOTAVAIL. */
fi_addr_t rs_name_table_find(const struct rs_name_table *name_table, const struct rs_card *card);
fi_addr_t rs_name_table_find_ip_port(const struct rs_name_table *name_table,
                                     const struct rs_ip_port *ip_port);

#endif
