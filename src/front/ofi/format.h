/* Places in the forms in which programs pass them: FI_SOCKADDR, FI_SOCKADDR_IN, FI_SOCKADDR_IN6,
 * libfabric 2's FI_SOCKADDR_IP, and FI_ADDR_STR. Cards have the format FI_FORMAT_UNSPEC. */
#ifndef RS_FRONT_OFI_FORMAT_H
#define RS_FRONT_OFI_FORMAT_H

#include <rdma/fabric.h>

#include "base/net/ip_port.h"

/* Room for a socket address in any format. */
enum { RS_FORMATTED_SIZE = 96 };

bool rs_format_holds_ip_ports(uint32_t format);
/* The only family that it can hold, or AF_UNSPEC. */
int rs_format_family(uint32_t format);

/* Reads at most `size` bytes, which is SIZE_MAX where the call gives no length. Returns NULL, or
 * else what is wrong with them. */
const char *rs_format_read(uint32_t format, const void *bytes, size_t size,
                           struct rs_ip_port *ip_port);
/* How far it is from this socket address to the next one of an array. */
size_t rs_format_stride(uint32_t format, const void *bytes);

/* Returns the size, which for text counts the terminator. */
size_t rs_format_write(uint32_t format, const struct rs_ip_port *ip_port,
                       char bytes[RS_FORMATTED_SIZE]);
/* As rs_copy_out does, for fi_getname and its like. */
int rs_format_copy_out(uint32_t format, const struct rs_ip_port *ip_port, void *to, size_t *room);
/* Replaces an address of an fi_info. False without memory. */
bool rs_format_store(uint32_t format, const struct rs_ip_port *ip_port, void **address,
                     size_t *size);

/* As rs_ip_port_resolve, but the node may also be an FI_ADDR_STR address, with no service. */
const char *rs_format_resolve(const char *node, const char *service, int family, int flags,
                              struct rs_ip_port *ip_port);

#endif
