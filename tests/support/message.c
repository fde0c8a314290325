#include "support/message.h"

#include <stdlib.h>

void post_send(struct node *node, uint64_t kind, const void *buffer, size_t size, uint64_t tag,
               struct op *op)
{
    if (kind == FI_TAGGED)
        POST(fi_tsend(node->ep, buffer, size, NULL, node->peer, tag, expect(op)));
    else
        POST(fi_send(node->ep, buffer, size, NULL, node->peer, expect(op)));
}

void post_receive(struct node *node, uint64_t kind, void *buffer, size_t size, uint64_t tag,
                  struct op *op)
{
    if (kind == FI_TAGGED)
        POST(fi_trecv(node->ep, buffer, size, NULL, FI_ADDR_UNSPEC, tag, 0, expect(op)));
    else
        POST(fi_recv(node->ep, buffer, size, NULL, FI_ADDR_UNSPEC, expect(op)));
}

void post_sendmsg(struct node *node, uint64_t kind, const void *buffer, size_t size, uint64_t tag,
                  uint64_t flags, void *context)
{
    struct iovec iov = {(void *)buffer, size};
    struct fi_msg_tagged tagged = {&iov, NULL, 1, node->peer, tag, 0, context, 0};
    struct fi_msg plain = {&iov, NULL, 1, node->peer, context, 0};
    if (kind == FI_TAGGED)
        POST(fi_tsendmsg(node->ep, &tagged, flags));
    else
        POST(fi_sendmsg(node->ep, &plain, flags));
}

void post_recvmsg(struct node *node, uint64_t kind, void *buffer, size_t size, uint64_t tag,
                  uint64_t flags, void *context)
{
    struct iovec iov = {buffer, size};
    struct fi_msg_tagged tagged = {&iov, NULL, 1, FI_ADDR_UNSPEC, tag, 0, context, 0};
    struct fi_msg plain = {&iov, NULL, 1, FI_ADDR_UNSPEC, context, 0};
    if (kind == FI_TAGGED)
        POST(fi_trecvmsg(node->ep, &tagged, flags));
    else
        POST(fi_recvmsg(node->ep, &plain, flags));
}

/* Unlike a buffer, it is freed at once: tests of memory use send a great many. */
static uint8_t *scratch(size_t size)
{
    uint8_t *memory = malloc(size ? size : 1);
    CHECK(memory);
    fill_blank(memory, size);
    return memory;
}

void send_pattern(struct node *node, size_t size, uint64_t tag)
{
    struct op send;
    uint8_t *out = scratch(size);
    fill_pattern(out, size, tag);
    post_sendmsg(node, FI_TAGGED, out, size, tag, FI_COMPLETION, expect(&send));
    FINISH(&send);
    free(out);
}

static void finish_pattern(const struct op *receive, uint8_t *in, size_t size, uint64_t tag)
{
    FINISH(receive);
    CHECK_EQ(receive->entry.len, size);
    CHECK_EQ(receive->entry.tag, tag);
    CHECK_PATTERN(in, size, tag);
    free(in);
}

void receive_pattern(struct node *node, size_t size, uint64_t tag)
{
    struct op receive;
    uint8_t *in = scratch(size);
    post_recvmsg(node, FI_TAGGED, in, size, tag, FI_COMPLETION, expect(&receive));
    finish_pattern(&receive, in, size, tag);
}

void pass(struct node *from, struct node *to, size_t size)
{
    struct op receive;
    uint8_t *in = scratch(size);
    post_recvmsg(to, FI_TAGGED, in, size, FIXTURE_TAG, FI_COMPLETION, expect(&receive));
    send_pattern(from, size, FIXTURE_TAG);
    finish_pattern(&receive, in, size, FIXTURE_TAG);
}

void settle(struct pair pair)
{
    pass(pair.a, pair.b, 1);
    pass(pair.b, pair.a, 1);
}
