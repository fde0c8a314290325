/* Socket addresses in discovery and in address vectors. */
#include "suite.h"

static void check_address(const void *got, size_t size, const char *host, uint16_t port)
{
    struct sockaddr_storage wanted = socket_address(host, port);
    CHECK_EQ(size, wanted.ss_family == AF_INET ? sizeof(struct sockaddr_in)
                                               : sizeof(struct sockaddr_in6));
    CHECK_SAME(got, &wanted, size);
}

static void check_entry(struct node *node, fi_addr_t address, const char *host, uint16_t port)
{
    struct sockaddr_storage got;
    size_t size = sizeof got;
    CHECK_OK(fi_av_lookup(node->av, address, &got, &size));
    check_address(&got, size, host, port);
}

static struct node *open_with_format(uint32_t format)
{
    return open_offer(ask(NULL, NULL, 0, dgram_hints(0, format)), (struct node_options){0});
}

TEST(a_destination_brings_the_source_that_leads_to_it)
{
    static const char *const cases[][3] = {{"h2", "10.77.0.2", HOST_V4},
                                           {"fd77::2", "fd77::2", HOST_V6},
                                           {"localhost", "127.0.0.1", "127.0.0.1"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct fi_info *offer = ask(cases[i][0], "7000", 0, dgram_hints(0, FI_FORMAT_UNSPEC));
        CHECK(offer);
        CHECK_EQ(offer->addr_format, i == 1 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN);
        check_address(offer->dest_addr, offer->dest_addrlen, cases[i][1], 7000);
        check_address(offer->src_addr, offer->src_addrlen, cases[i][2], 0);
        offer = ask(NULL, NULL, 0, offer);
        check_address(offer->dest_addr, offer->dest_addrlen, cases[i][1], 7000);
        fi_freeinfo(offer);
    }
}

TEST(a_service_alone_is_the_wildcard_but_the_name_is_usable)
{
    struct fi_info *offer = ask(NULL, "7000", FI_SOURCE, dgram_hints(0, FI_FORMAT_UNSPEC));
    CHECK(offer && !offer->dest_addr);
    check_address(offer->src_addr, offer->src_addrlen, "0.0.0.0", 7000);
    struct node *node = open_offer(offer, (struct node_options){0});
    check_address(node->card.bytes, node->card.size, HOST_V4, 7000);
}

TEST(a_reliable_endpoint_keeps_its_card_when_no_address_is_named)
{
    struct node *node = node_open(NULL);
    CHECK_EQ(node->info->addr_format, FI_FORMAT_UNSPEC);
    CHECK_EQ(node->card.size, 48);
    CHECK_EQ(fi_av_insertsvc(node->av, "h2", "7000", NULL, 0, NULL), -FI_ENOSYS);
}

TEST(what_does_not_resolve_gets_no_offer)
{
    CHECK(!ask("h2", "7000", FI_NUMERICHOST, dgram_hints(0, FI_FORMAT_UNSPEC)));
    CHECK(!ask(HOST_V4, "70000", 0, dgram_hints(0, FI_FORMAT_UNSPEC)));
    CHECK(!ask(HOST_V4, "no-such-service", 0, dgram_hints(0, FI_FORMAT_UNSPEC)));
    CHECK(!ask(HOST_V6, "7000", 0, dgram_hints(0, FI_SOCKADDR_IN)));
    CHECK(!ask("fi_sockaddr://10.77.0.2:1", "7000", 0, dgram_hints(0, FI_ADDR_STR)));
    CHECK(!ask("fi_sockaddr_in6://[fd77::2:1", NULL, 0, dgram_hints(0, FI_ADDR_STR)));
    struct fi_info *hints = ask(HOST_V6, "7000", FI_SOURCE, dgram_hints(0, FI_SOCKADDR));
    hints->src_addrlen--;
    CHECK(!ask(NULL, NULL, 0, hints));
}

TEST(text_names_serve_everywhere)
{
    struct fi_info *offer =
        ask("fi_sockaddr://[fd77::1]:7000?qos=1", NULL, FI_SOURCE, dgram_hints(0, FI_ADDR_STR));
    struct node *node = open_offer(offer, (struct node_options){0});
    CHECK_OK(strcmp((char *)node->card.bytes, "fi_sockaddr_in6://[fd77::1]:7000"));
    const char *names[] = {"nonsense", "fi_sockaddr_in://h2:1", (char *)node->card.bytes};
    CHECK_EQ(fi_av_insert(node->av, names, COUNT(names), NULL, 0, NULL), 2);
    CHECK_EQ(node_insert(node, &node->card), 2);
    char text[64];
    CHECK_OK(fi_av_lookup(node->av, 0, text, &(size_t){sizeof text}));
    CHECK_OK(strcmp(text, "fi_sockaddr_in://10.77.0.2:1"));
    node->peer = 1;
    emit(node, SMALL, 1);
    absorb(node, SMALL, 1);
}

TEST(an_array_may_mix_families_and_hold_bad_addresses)
{
    struct node *node = open_with_format(FI_SOCKADDR);
    struct sockaddr_storage each[] = {socket_address("fd77::2", 1),
                                      socket_address("0.0.0.0", 2),
                                      {0},
                                      socket_address("10.77.0.2", 0),
                                      socket_address("10.77.0.2", 5)};
    uint8_t packed[sizeof each], *end = packed;
    for (size_t i = 0; i < COUNT(each); i++)
        end = mempcpy(end, &each[i], i ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6));
    fi_addr_t addresses[COUNT(each)];
    int errors[COUNT(each)];
    CHECK_EQ(fi_av_insert(node->av, packed, COUNT(each), addresses, FI_SYNC_ERR, errors), 2);
    for (size_t i = 1; i <= 3; i++)
        CHECK(errors[i] == FI_EINVAL && addresses[i] == FI_ADDR_NOTAVAIL);
    check_entry(node, addresses[0], "fd77::2", 1);
    check_entry(node, addresses[4], "10.77.0.2", 5);
    CHECK_EQ(log_count("address 2 of 5 is unusable: it is the wildcard"), 1);
}

TEST(ranges_count_through_ports_then_hosts)
{
    struct node *node = open_with_format(FI_SOCKADDR_IN);
    CHECK_EQ(fi_av_insertsym(node->av, "10.77.0.255", 2, "5000", 2, NULL, 0, NULL), 4);
    check_entry(node, 1, "10.77.0.255", 5001);
    check_entry(node, 2, "10.77.1.0", 5000);
    CHECK_EQ(fi_av_insertsym(node->av, "h1", 2, "65535", 2, NULL, 0, NULL), 2);
    check_entry(node, 5, "10.77.0.2", 65535);
    CHECK_EQ(fi_av_insertsym(node->av, "localhost", 2, "1", 1, NULL, 0, NULL), 1);
    CHECK_EQ(fi_av_insertsym(node->av, "h1", SIZE_MAX, "1", 2, NULL, 0, NULL), -FI_EINVAL);
}

TEST(a_removed_number_is_invalid_until_it_is_reused)
{
    struct node *node = open_with_format(FI_SOCKADDR_IN6);
    fi_addr_t address = 1;
    char text[64];
    size_t size = sizeof text;
    CHECK_EQ(fi_av_insertsym(node->av, "fd77::2", 3, "1", 1, NULL, 0, NULL), 3);
    CHECK_OK(fi_av_remove(node->av, &address, 1, 0));
    CHECK_EQ(fi_av_lookup(node->av, 1, text, &size), -FI_EINVAL);
    CHECK_EQ(fi_inject(node->ep, "", 0, 1), -FI_EINVAL);
    CHECK_EQ(fi_av_insertsvc(node->av, "fd77::9", "9", &address, 0, NULL), 1);
    CHECK_EQ(address, 1);
    check_entry(node, 1, "fd77::9", 9);
    struct sockaddr_storage name = socket_address("fd77::9", 9);
    CHECK_OK(strcmp(fi_av_straddr(node->av, &name, text, &size), "fi_sockaddr_in6://[fd77::9]:9"));
    CHECK_EQ(size, strlen(text) + 1);
}
