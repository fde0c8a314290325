#include "base/net/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum { V4_OFFSET = 12 };

static const uint8_t v4_prefix[V4_OFFSET] = {[10] = 0xff, [11] = 0xff};

struct rs_ip rs_ip_from_v4(const uint8_t bytes[4])
{
    struct rs_ip ip;

    memcpy(ip.bytes, v4_prefix, V4_OFFSET);
    memcpy(ip.bytes + V4_OFFSET, bytes, 4);
    return ip;
}

bool rs_ip_is_v4(const struct rs_ip *ip)
{
    return memcmp(ip->bytes, v4_prefix, V4_OFFSET) == 0;
}

bool rs_ip_is_any(const struct rs_ip *ip)
{
    static const struct rs_ip zero;
    size_t skip = rs_ip_is_v4(ip) ? V4_OFFSET : 0;

    return memcmp(ip->bytes + skip, zero.bytes, sizeof zero.bytes - skip) == 0;
}

bool rs_ip_is_loopback(const struct rs_ip *ip)
{
    if (rs_ip_is_v4(ip))
        return ip->bytes[V4_OFFSET] == IN_LOOPBACKNET;
    return memcmp(ip->bytes, &in6addr_loopback, sizeof ip->bytes) == 0;
}

bool rs_ip_equal(const struct rs_ip *a, const struct rs_ip *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool rs_ip_same_prefix(const struct rs_ip *a, const struct rs_ip *b, unsigned prefix)
{
    unsigned whole = prefix / 8;
    unsigned rest = prefix % 8;

    if (whole >= sizeof a->bytes)
        return rs_ip_equal(a, b);
    if (memcmp(a->bytes, b->bytes, whole) != 0)
        return false;
    return (a->bytes[whole] ^ b->bytes[whole]) >> (8 - rest) == 0;
}

bool rs_ip_from_sockaddr(const struct sockaddr *address, struct rs_ip *ip, uint16_t *port)
{
    union rs_sockaddr copy = {0};

    /* Copied piecewise, because an application's address need not be aligned. */
    memcpy(&copy.any.sa_family, address, sizeof copy.any.sa_family);
    if (copy.any.sa_family == AF_INET) {
        memcpy(&copy.v4, address, sizeof copy.v4);
        *ip = rs_ip_from_v4((const uint8_t *)&copy.v4.sin_addr);
    } else if (copy.any.sa_family == AF_INET6) {
        memcpy(&copy.v6, address, sizeof copy.v6);
        memcpy(ip->bytes, &copy.v6.sin6_addr, sizeof ip->bytes);
    } else {
        return false;
    }
    if (port)
        *port = ntohs(copy.any.sa_family == AF_INET ? copy.v4.sin_port : copy.v6.sin6_port);
    return true;
}

socklen_t rs_ip_to_sockaddr(const struct rs_ip *ip, uint16_t port, union rs_sockaddr *address)
{
    memset(address, 0, sizeof *address);
    if (rs_ip_is_v4(ip)) {
        address->v4.sin_family = AF_INET;
        address->v4.sin_port = htons(port);
        memcpy(&address->v4.sin_addr, ip->bytes + V4_OFFSET, 4);
        return sizeof address->v4;
    }
    address->v6.sin6_family = AF_INET6;
    address->v6.sin6_port = htons(port);
    memcpy(&address->v6.sin6_addr, ip->bytes, sizeof ip->bytes);
    return sizeof address->v6;
}

bool rs_ip_parse(const char *text, struct rs_ip *ip)
{
    memcpy(ip->bytes, v4_prefix, V4_OFFSET);
    return inet_pton(AF_INET, text, ip->bytes + V4_OFFSET) == 1 ||
           inet_pton(AF_INET6, text, ip->bytes) == 1;
}

const char *rs_ip_text(const struct rs_ip *ip, uint16_t port, char text[RS_ADDRESS_TEXT_SIZE])
{
    char bare[INET6_ADDRSTRLEN];
    bool v4 = rs_ip_is_v4(ip);

    inet_ntop(v4 ? AF_INET : AF_INET6, ip->bytes + (v4 ? V4_OFFSET : 0), bare, sizeof bare);
    if (port == 0)
        snprintf(text, RS_ADDRESS_TEXT_SIZE, "%s", bare);
    else
        snprintf(text, RS_ADDRESS_TEXT_SIZE, v4 ? "%s:%u" : "[%s]:%u", bare, port);
    return text;
}
