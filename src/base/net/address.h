/* An IP address of either family, as a plain value. */
#ifndef RS_BASE_NET_ADDRESS_H
#define RS_BASE_NET_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/util.h"

/* An IPv4 address is held IPv4-mapped (::ffff:a.b.c.d). All zeros means "none" or "any". */
struct rs_ip {
    uint8_t bytes[16];
};

union rs_sockaddr {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Room for "[address]:port" and the terminator. */
enum { RS_ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN + 8 };

struct rs_ip rs_ip_from_v4(const uint8_t bytes[4]);
bool rs_ip_is_v4(const struct rs_ip *ip);
/* True for both :: and 0.0.0.0. */
bool rs_ip_is_any(const struct rs_ip *ip);
bool rs_ip_is_loopback(const struct rs_ip *ip);
bool rs_ip_equal(const struct rs_ip *a, const struct rs_ip *b);
/* The prefix counts bits of the 128-bit form, so an IPv4 /24 is 120. */
bool rs_ip_same_prefix(const struct rs_ip *a, const struct rs_ip *b, unsigned prefix);

/* False unless the family is AF_INET or AF_INET6. The port is in host order and may be NULL. */
bool rs_ip_from_sockaddr(const struct sockaddr *address, struct rs_ip *ip, uint16_t *port);
/* Returns the length of the socket address. */
socklen_t rs_ip_to_sockaddr(const struct rs_ip *ip, uint16_t port, union rs_sockaddr *address);

/* A numeric address of either family. */
bool rs_ip_parse(const char *text, struct rs_ip *ip);
/* Writes "address:port", or the address alone for port 0, and returns the text. */
const char *rs_ip_text(const struct rs_ip *ip, uint16_t port, char text[RS_ADDRESS_TEXT_SIZE]);

#endif
