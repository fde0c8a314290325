/* Short ways to send and receive. A kind is FI_MSG, which has no use for the tag, or FI_TAGGED.
 * Sends go to the node's peer, and receives take from anyone. */
#ifndef SUPPORT_MESSAGE_H
#define SUPPORT_MESSAGE_H

#include "support/buffer.h"
#include "support/wait.h"

/* The top bit of a tag is the fixture's own, so a test's wildcard leaves it out. */
#define FIXTURE_TAG (UINT64_C(1) << 63)
#define ANY_TAG (FIXTURE_TAG - 1)

void post_send(struct node *node, uint64_t kind, const void *buffer, size_t size, uint64_t tag,
               struct op *op);
void post_receive(struct node *node, uint64_t kind, void *buffer, size_t size, uint64_t tag,
                  struct op *op);

/* The same through the calls that take flags, with a context from expect or expect_many. */
void post_sendmsg(struct node *node, uint64_t kind, const void *buffer, size_t size, uint64_t tag,
                  uint64_t flags, void *context);
void post_recvmsg(struct node *node, uint64_t kind, void *buffer, size_t size, uint64_t tag,
                  uint64_t flags, void *context);

/* Each waits for its completion. The payload is the pattern whose seed is the tag. */
void send_pattern(struct node *node, size_t size, uint64_t tag);
void receive_pattern(struct node *node, size_t size, uint64_t tag);

/* Sends a tagged message from one node of this process to another, and checks it. */
void pass(struct node *from, struct node *to, size_t size);

/* A round trip. Messages keep their order, so all that either node sent before has now arrived,
 * and a completion that is still missing is not merely late. */
void settle(struct pair pair);

#endif
