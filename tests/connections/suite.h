/* What the files of this suite share. It runs on a private host with these addresses. */
#ifndef CONNECTIONS_SUITE_H
#define CONNECTIONS_SUITE_H

#include <netinet/in.h>
#include <string.h>

#include "support/support.h"

#define HOST "10.77.0.1"
#define HOST6 "fd77::1"
#define FOREIGN_HOST "10.77.0.99"

/* No test has more. */
enum { DESCRIPTORS_MOST = 256 };

struct sockaddr_in address_of(const char *host, uint16_t port);
/* The name of an object whose format is FI_SOCKADDR_IN. */
struct sockaddr_in name_of(struct fid *fid);

/* A plain TCP connection to a port of this host, over which these bytes have been sent. */
int call_and_say(uint16_t port, const void *bytes, size_t size);
/* Waits for its end, closes it, and returns how many bytes came first. */
size_t await_hang_up(int fd);

bool on_shared_memory(void);
bool on_sctp(void);
/* Waits until this many ends of channels have said that they use the link under test. */
void await_link(size_t ends);
/* Both look at the sockets of this process. Only a test that resets may resume. */
size_t count_tcp_ends(void);
void reset_a_tcp_connection(void);

/* The start of an INQUIRY frame of this size, as this version sends it. Returns its length. */
size_t start_inquiry(uint8_t *frame, uint32_t size, bool is_request);

#endif
