#include "front/ofi/address/candidate.h"

#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "front/ofi/format.h"

/* More would overflow the number at the end of a host name. */
enum { SUFFIX_DIGITS_MOST = 18 };

static const char *destination_fault(const struct rs_ip_port *ip_port)
{
    if (rs_ip_is_any(&ip_port->ip))
        return "it is the wildcard address";
    return ip_port->port ? NULL : "it has no port";
}

static void read_ip_port(uint32_t format, const void *bytes, struct rs_candidate *candidate)
{
    candidate->fault = rs_format_read(format, bytes, SIZE_MAX, &candidate->name.ip_port);
    if (!candidate->fault)
        candidate->fault = destination_fault(&candidate->name.ip_port);
}

/* The manual asks for an array of pointers, while programs written for `shm` pass the strings
 * themselves, end to end. No pointer to user memory has the bytes of "fi_socka". */
static void read_texts(const void *names, size_t count, struct rs_candidate *candidates)
{
    static const char start[] = "fi_socka";
    const char *packed = count > 0 && strncmp(names, start, strlen(start)) == 0 ? names : NULL;

    for (size_t i = 0; i < count; i++) {
        read_ip_port(FI_ADDR_STR, packed ? packed : ((const char *const *)names)[i],
                     &candidates[i]);
        if (packed)
            packed += strlen(packed) + 1;
    }
}

void rs_candidates_read(uint32_t format, const void *names, size_t count,
                        struct rs_candidate *candidates)
{
    const char *next = names;

    if (format == FI_ADDR_STR) {
        read_texts(names, count, candidates);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (rs_format_holds_ip_ports(format)) {
            read_ip_port(format, next, &candidates[i]);
            next += rs_format_stride(format, next);
        } else {
            memcpy(&candidates[i].name.card, next, sizeof(struct rs_card));
            candidates[i].fault = rs_card_fault(&candidates[i].name.card);
            next += sizeof(struct rs_card);
        }
    }
}

static const char *advance_ip(struct rs_ip *ip, size_t steps)
{
    bool v4 = rs_ip_is_v4(ip);
    uint64_t carry = steps;

    for (size_t i = sizeof ip->bytes; i-- > 0; carry >>= 8) {
        carry += ip->bytes[i];
        ip->bytes[i] = (uint8_t)carry;
    }
    return carry || v4 != rs_ip_is_v4(ip) ? "the range runs past the last address" : NULL;
}

/* host08, host09, host10: the number keeps its width. */
static bool advance_host(const char *first, size_t steps, char host[NI_MAXHOST])
{
    int length = (int)strnlen(first, NI_MAXHOST), stem = length;

    while (stem > 0 && length - stem < SUFFIX_DIGITS_MOST &&
           isdigit((unsigned char)first[stem - 1]))
        stem--;
    return stem < length && snprintf(host, NI_MAXHOST, "%.*s%0*llu", stem, first, length - stem,
                                     strtoull(first + stem, NULL, 10) + steps) < NI_MAXHOST;
}

static const char *resolve_node(int family, const char *first, size_t steps, const char *service,
                                struct rs_ip_port *ip_port)
{
    char host[NI_MAXHOST];

    if (!rs_format_resolve(first, service, family, AI_NUMERICHOST, ip_port))
        return advance_ip(&ip_port->ip, steps);
    if (steps == 0)
        return rs_format_resolve(first, service, family, 0, ip_port);
    if (strstr(first, "://") || !advance_host(first, steps, host))
        return "a range of hosts needs a name that ends in a number";
    return rs_ip_port_resolve(host, service, family, 0, ip_port);
}

void rs_candidates_resolve(uint32_t format, const char *node, size_t node_count,
                           const char *service, size_t service_count,
                           struct rs_candidate *candidates)
{
    for (size_t i = 0; i < node_count; i++) {
        struct rs_candidate first = {0};

        first.fault = resolve_node(rs_format_family(format), node, i, service, &first.name.ip_port);
        if (!first.fault)
            first.fault = destination_fault(&first.name.ip_port);
        for (size_t j = 0; j < service_count; j++, candidates++) {
            *candidates = first;
            candidates->name.ip_port.port = (uint16_t)(first.name.ip_port.port + j);
            if (!first.fault && first.name.ip_port.port + j > UINT16_MAX)
                candidates->fault = "the range runs past port 65535";
        }
    }
}
