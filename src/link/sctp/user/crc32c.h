/* SCTP's checksum. Distributions build usrsctp with a table, which costs more than all else. */
#ifndef RS_LINK_SCTP_USER_CRC32C_H
#define RS_LINK_SCTP_USER_CRC32C_H

#include "base/util.h"

/* In the byte order of a packet's checksum field. It uses the processor's instruction if it can. */
uint32_t rs_crc32c(const void *bytes, size_t size);

#endif
