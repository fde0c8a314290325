#include "suite.h"

struct fi_info *dgram_hints(uint64_t more_caps, uint32_t format)
{
    struct fi_info *hints = fi_allocinfo();
    CHECK(hints);
    hints->caps = FI_MSG | more_caps;
    hints->addr_format = format;
    hints->ep_attr->type = FI_EP_DGRAM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->fabric_attr->prov_name = strdup(provider_name());
    return hints;
}

struct fi_info *ask(const char *host, const char *service, uint64_t flags, struct fi_info *hints)
{
    struct fi_info *offer = NULL;
    int error = fi_getinfo(API_VERSION, host, service, flags, hints, &offer);
    CHECK(error == 0 || error == -FI_ENODATA);
    fi_freeinfo(hints);
    return error ? NULL : offer;
}

struct node *open_offer(struct fi_info *offer, struct node_options options)
{
    CHECK(offer);
    options.offer = offer;
    struct node *node = node_open(&options);
    fi_freeinfo(offer);
    return node;
}

struct node *dgram_open(const char *host, const char *service, uint64_t more_caps)
{
    return open_offer(ask(host, service, FI_SOURCE, dgram_hints(more_caps, FI_FORMAT_UNSPEC)),
                      (struct node_options){.events = true, .counters = true});
}

struct pair dgram_pair(const char *host, uint64_t more_caps)
{
    struct pair pair = {dgram_open(host, NULL, more_caps), dgram_open(host, NULL, more_caps)};
    node_insert(pair.a, &pair.b->card);
    node_insert(pair.b, &pair.a->card);
    return pair;
}

struct sockaddr_storage socket_address(const char *host, uint16_t port)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_storage address = {0};
    if (inet_pton(AF_INET, host, &v4.sin_addr) == 1)
        memcpy(&address, &v4, sizeof v4);
    else if (inet_pton(AF_INET6, host, &v6.sin6_addr) == 1)
        memcpy(&address, &v6, sizeof v6);
    else
        FAIL("%s is not numeric", host);
    return address;
}

uint16_t port_of(const struct node *node)
{
    struct sockaddr_in address;
    memcpy(&address, node->card.bytes, sizeof address);
    return ntohs(address.sin_port);
}

void emit(struct node *node, size_t size, uint64_t seed)
{
    struct op send;
    post_send(node, FI_MSG, buffer_patterned(size, seed), size, 0, &send);
    FINISH(&send);
    CHECK_EQ(send.entry.flags, FI_MSG | FI_SEND);
}

void absorb(struct node *node, size_t size, uint64_t seed)
{
    struct op receive;
    uint8_t *in = buffer_blank(size + 1);
    post_receive(node, FI_MSG, in, size + 1, 0, &receive);
    FINISH(&receive);
    CHECK_EQ(receive.entry.flags, FI_MSG | FI_RECV);
    CHECK_EQ(receive.entry.len, size);
    CHECK_PATTERN(in, size, seed);
    CHECK_BLANK(in + size, 1);
}

int main(int argc, char **argv)
{
    if (!getenv("TESTHOSTS"))
        FAIL("these tests use the host's interfaces: start them under tests/rigs/testhosts");
    return runner_main(argc, argv, NULL);
}
