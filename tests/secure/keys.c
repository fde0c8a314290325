/* Who can talk to whom, under key files and auth_key. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/support.h"

enum { KEY_SIZE = 32 };

/* A key of equal bytes; 0 is no key. */
static struct node *open_keyed(uint8_t byte, const struct node_options *options)
{
    char path[] = "/dev/shm/keyXXXXXX";
    int fd = mkstemp(path);

    CHECK(fd >= 0);
    for (int i = 0; i < KEY_SIZE; i++)
        dprintf(fd, "%02x", byte);
    close(fd);
    set_setting("KEY_FILE", byte ? path : NULL);

    struct node *node = node_open(options);
    set_setting("KEY_FILE", NULL);
    unlink(path);
    return node;
}

static struct node *open_with_key_file(uint8_t byte)
{
    return open_keyed(byte, NULL);
}

static uint8_t *new_key(uint8_t byte, size_t size)
{
    uint8_t *key = malloc(size);

    CHECK(key);
    return memset(key, byte, size);
}

static struct pair introduce(struct node *a, struct node *b)
{
    node_insert(a, &b->card);
    node_insert(b, &a->card);
    return (struct pair){a, b};
}

/* All at once, since each takes seconds to fail. */
TEST(another_key_or_none_gets_nothing_delivered)
{
    static const uint8_t keys[][2] = {{1, 2}, {0, 2}, {1, 0}};
    static struct op sends[COUNT(keys)], receives[COUNT(keys)];
    uint8_t *buffer = buffer_blank(SMALL);

    for (size_t i = 0; i < COUNT(keys); i++) {
        struct pair pair =
            introduce(open_with_key_file(keys[i][0]), open_with_key_file(keys[i][1]));

        post_receive(pair.b, FI_TAGGED, buffer, SMALL, 1, &receives[i]);
        post_sendmsg(pair.a, FI_TAGGED, buffer_patterned(SMALL, 1), SMALL, 1, FI_TRANSMIT_COMPLETE,
                     expect(&sends[i]));
    }
    poll_gently();
    for (size_t i = 0; i < COUNT(keys); i++) {
        FINISH_WITH(&sends[i], FI_EKEYREJECTED);
        CHECK(!is_done(&receives[i]));
    }
    CHECK_BLANK(buffer, SMALL);
    CHECK_EQ(log_count("peer .*: we share no job key.*it has another job key"), 1);
    CHECK_EQ(log_count("peer .*: we share no job key.*only one of us has"), 2);
    CHECK_EQ(log_count("refused a caller at .*: it has another job key"), 1);
    CHECK_EQ(log_count("refused a caller at .*: it has no job key"), 1);
    CHECK_EQ(log_count("refused a caller at .*we have no job key"), 1);
}

TEST(a_keyless_call_to_a_socket_address_is_told_why_it_fails)
{
    const struct node_options by_address = {.host = "127.0.0.1"};
    struct node *caller = open_keyed(0, &by_address), *called = open_keyed(1, &by_address);
    ssize_t result;

    node_insert(caller, &called->card);
    poll_gently();
    /* Nothing is accepted for a socket address until it has led to an endpoint. */
    ATTEMPT(result, fi_inject(caller->ep, "x", 1, caller->peer));
    CHECK_EQ(result, -FI_EKEYREJECTED);
    CHECK_EQ(log_count("peer .*: we share no job key.*only one of us has"), 1);
    CHECK_EQ(log_count("refused a caller at .*: it has no job key"), 1);
}

TEST(only_links_under_a_key_are_called_encrypted)
{
    set_setting("VERBOSE", "on");
    set_setting("LINKS", "tcp");
    settle(introduce(open_with_key_file(0), open_with_key_file(0)));
    CHECK_EQ(log_count("over tcp [^ ]+$"), 2);
    settle(introduce(open_with_key_file(1), open_with_key_file(1)));
    CHECK_EQ(log_count("over tcp [^ ]+ \\(encrypted\\)$"), 2);
}

TEST(neighbours_with_one_key_share_memory)
{
    set_setting("VERBOSE", "on");
    settle(introduce(open_with_key_file(1), open_with_key_file(1)));
    CHECK_EQ(log_count("over shm$"), 2);
}

static void check_auth_key_is_the_file(struct node_options options)
{
    set_setting("LINKS", "tcp");

    struct pair pair = introduce(node_open(&options), open_with_key_file(7));
    pass(pair.a, pair.b, LARGE);
    pass(pair.b, pair.a, SMALL);
    CHECK_EQ(log_count_complaints(), 0);
}

static void set_domain_key(struct fi_info *hints)
{
    hints->domain_attr->auth_key = new_key(7, KEY_SIZE);
    hints->domain_attr->auth_key_size = KEY_SIZE;
}

static void set_endpoint_key(struct fi_info *hints)
{
    hints->ep_attr->auth_key = new_key(7, KEY_SIZE);
    hints->ep_attr->auth_key_size = KEY_SIZE;
}

TEST(a_domain_takes_an_auth_key)
{
    check_auth_key_is_the_file((struct node_options){.edit_hints = set_domain_key});
}

TEST(an_endpoint_takes_an_auth_key)
{
    check_auth_key_is_the_file((struct node_options){.edit_hints = set_endpoint_key});
}

TEST(a_domain_has_one_key_of_a_sound_size)
{
    struct node *node = open_with_key_file(1);
    struct fid_ep *second;

    set_endpoint_key(node->info);
    CHECK_EQ(fi_endpoint(node->domain, node->info, &second, NULL), -FI_EINVAL);
    CHECK_EQ(log_count("share one key"), 1);
    memset(node->info->ep_attr->auth_key, 1, KEY_SIZE);
    CHECK_OK(fi_endpoint(node->domain, node->info, &second, NULL));
    CHECK_OK(fi_close(&second->fid));
    memset(node->info->ep_attr->auth_key, 0, KEY_SIZE);
    CHECK_EQ(fi_endpoint(node->domain, node->info, &second, NULL), -FI_EINVAL);
    CHECK_EQ(log_count("auth_key holds only zeros"), 1);
    node->info->ep_attr->auth_key_size--;
    CHECK_EQ(fi_endpoint(node->domain, node->info, &second, NULL), -FI_EINVAL);
    CHECK_EQ(log_count("auth_key must point to between 32 and 256 bytes"), 1);
}

static void ask_for_keyed_datagrams(struct fi_info *hints)
{
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_DGRAM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = 0;
    set_domain_key(hints);
}

TEST(datagrams_under_a_key_need_consent)
{
    const struct node_options options = {.edit_hints = ask_for_keyed_datagrams};
    struct node *node;

    CHECK_EQ(node_try_open(&options, &node), -FI_EACCES);
    CHECK_EQ(log_count("FI_RIPSTOP_CLEAR_DATAGRAMS"), 1);
    set_setting("CLEAR_DATAGRAMS", "on");
    CHECK_OK(node_try_open(&options, &node));
}

TEST(a_missing_key_file_opens_nothing)
{
    struct node *node;

    set_setting("KEY_FILE", "/no/such.key");
    CHECK(node_try_open(NULL, &node) < 0);
    CHECK_EQ(log_count("key file /no/such.key cannot be opened on h1: "), 1);
}
