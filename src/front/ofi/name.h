/* The socket addresses of endpoints that have channels. Calls
 * return 0 or a negative FI_E* code, having told the user why. */
#ifndef RS_FRONT_OFI_NAME_H
#define RS_FRONT_OFI_NAME_H

#include "core/core.h"
#include "front/ofi/format.h"

/* FI_SOCKADDR where the program has left it open. */
uint32_t rs_name_format(const struct fi_info *info);
/* `call` names the function whose argument it is. */
int rs_name_read(uint32_t format, const void *bytes, size_t size, const char *call,
                 struct rs_ip_port *ip_port);
/* The source address, or without one, any address of the format's family. */
int rs_name_source(const struct fi_info *info, struct rs_ip_port *ip_port);

#endif
