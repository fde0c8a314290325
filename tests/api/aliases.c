/* Aliases of an endpoint, which differ from it by their default flags. */
#include <rdma/fi_trigger.h>

#include "suite.h"

static struct fid_ep *alias_of(struct fid_ep *ep, uint64_t flags)
{
    struct fid_ep *alias = NULL;
    CHECK_OK(fi_ep_alias(ep, &alias, flags));
    return alias;
}

static uint64_t defaults_of(struct fid_ep *ep, uint64_t side)
{
    CHECK_OK(fi_control(&ep->fid, FI_GETOPSFLAG, &side));
    return side;
}

TEST(an_alias_has_flags_of_its_own_and_holds_its_endpoint)
{
    struct node *node = node_open(&(struct node_options){.rx_flags = FI_COMPLETION});
    struct fid_ep *alias = alias_of(node->ep, FI_TRANSMIT | FI_INJECT), *refused;
    struct card name = {.size = sizeof name.bytes};
    CHECK_EQ(defaults_of(alias, FI_TRANSMIT), FI_INJECT);
    CHECK_EQ(defaults_of(alias, FI_RECV), FI_COMPLETION);
    CHECK_OK(fi_control(&alias->fid, FI_SETOPSFLAG, &(uint64_t){FI_RECV | FI_MULTI_RECV}));
    CHECK_EQ(defaults_of(alias, FI_RECV), FI_MULTI_RECV);
    CHECK_EQ(defaults_of(node->ep, FI_RECV), FI_COMPLETION);
    CHECK_EQ(defaults_of(node->ep, FI_TRANSMIT), 0);
    CHECK_EQ(fi_ep_alias(node->ep, &refused, FI_TRANSMIT | FI_RECV), -FI_EINVAL);
    CHECK_EQ(fi_ep_alias(node->ep, &refused, FI_TRANSMIT | FI_TRIGGER), -FI_EBADFLAGS);
    CHECK_OK(fi_getname(&alias->fid, name.bytes, &name.size));
    CHECK_SAME(name.bytes, node->card.bytes, node->card.size);
    CHECK_EQ(fi_close(&node->ep->fid), -FI_EBUSY);
    CHECK_OK(fi_close(&alias->fid));
}

/* Under selective completion, only the alias's flag can make these complete. */
TEST(messages_take_the_flags_of_an_alias)
{
    struct pair pair = pair_open(&(struct node_options){.selective = true});
    struct fid_ep *from = alias_of(pair.a->ep, FI_TRANSMIT | FI_COMPLETION);
    struct fid_ep *to = alias_of(pair.b->ep, FI_RECV | FI_COMPLETION);
    uint8_t *out = buffer_patterned(SMALL, 1), *in = buffer_blank(4 * SMALL);
    fi_addr_t peer = pair.a->peer;
    struct op sends[4], receives[4];
    for (size_t i = 0; i < 2; i++) {
        POST(fi_recv(to, in + i * SMALL, SMALL, NULL, FI_ADDR_UNSPEC, expect(&receives[i])));
        POST(fi_trecv(to, in + (i + 2) * SMALL, SMALL, NULL, FI_ADDR_UNSPEC, 6, 1,
                      expect(&receives[i + 2])));
    }
    POST(fi_send(from, out, SMALL, NULL, peer, expect(&sends[0])));
    POST(fi_senddata(from, out, SMALL, NULL, 11, peer, expect(&sends[1])));
    POST(fi_tsend(from, out, SMALL, NULL, peer, 6, expect(&sends[2])));
    POST(fi_tsenddata(from, out, SMALL, NULL, 13, peer, 7, expect(&sends[3])));
    for (size_t i = 0; i < COUNT(sends); i++) {
        FINISH(&sends[i]);
        FINISH(&receives[i]);
        CHECK_PATTERN(in + i * SMALL, SMALL, 1);
        CHECK_EQ(receives[i].entry.data, i % 2 ? 10 + i : 0);
    }
    CHECK_EQ(receives[3].entry.tag, 7);
    CHECK_OK(fi_close(&from->fid));
    CHECK_OK(fi_close(&to->fid));
}

TEST(reads_writes_and_atomics_take_the_flags_of_an_alias)
{
    struct pair pair = pair_open(&(struct node_options){.selective = true});
    struct fid_ep *ep = alias_of(pair.a->ep, FI_TRANSMIT | FI_COMPLETION);
    static uint64_t window[2];
    const uint64_t five = 5, ten = 10, fifteen = 15;
    uint64_t got[3] = {0};
    fi_addr_t peer = pair.a->peer;
    struct op ops[5];
    node_expose(pair.b, window, sizeof window, REMOTE_ACCESS, 1);
    POST(fi_write(ep, &five, 8, NULL, peer, 8, 1, expect(&ops[0])));
    POST(fi_atomic(ep, &five, 1, NULL, peer, 8, 1, FI_UINT64, FI_SUM, expect(&ops[1])));
    POST(fi_fetch_atomic(ep, &five, 1, NULL, &got[0], NULL, peer, 8, 1, FI_UINT64, FI_SUM,
                         expect(&ops[2])));
    POST(fi_compare_atomic(ep, &ten, 1, NULL, &fifteen, NULL, &got[1], NULL, peer, 8, 1, FI_UINT64,
                           FI_CSWAP, expect(&ops[3])));
    POST(fi_read(ep, &got[2], 8, NULL, peer, 8, 1, expect(&ops[4])));
    for (size_t i = 0; i < COUNT(ops); i++)
        FINISH(&ops[i]);
    CHECK(got[0] == ten && got[1] == fifteen && got[2] == ten && window[0] == 0);
    CHECK_OK(fi_close(&ep->fid));
}

TEST(an_alias_can_make_every_operation_a_triggered_one)
{
    struct pair pair = pair_open(&(struct node_options){.more_caps = FI_TRIGGER, .counters = true});
    struct fid_ep *ep = alias_of(pair.a->ep, FI_TRANSMIT | FI_TRIGGER);
    struct fid_cntr *counter = pair.a->counters[COUNTER_READ];
    struct fi_triggered_context trigger = {.event_type = FI_TRIGGER_THRESHOLD,
                                           .trigger.threshold = {counter, 1}};
    uint8_t *out = buffer_patterned(SMALL, 1), *window = buffer_blank(SMALL);
    struct op ops[3];
    node_expose(pair.b, window, SMALL, FI_REMOTE_WRITE, 1);
    for (size_t i = 0; i < COUNT(ops); i++)
        memcpy(&ops[i].reserved, &trigger, sizeof trigger);
    POST(fi_write(ep, out, SMALL, NULL, pair.a->peer, 0, 1, expect(&ops[0])));
    POST(fi_tsend(ep, out, SMALL, NULL, pair.a->peer, 1, expect(&ops[1])));
    POST(fi_send(ep, out, SMALL, NULL, pair.a->peer, expect(&ops[2])));
    settle(pair);
    CHECK(!is_done(&ops[0]) && !is_done(&ops[1]));
    CHECK_OK(fi_cancel(&ep->fid, &ops[2]));
    FINISH_WITH(&ops[2], FI_ECANCELED);
    CHECK_OK(fi_close(&ep->fid));
    CHECK_OK(fi_cntr_add(counter, 1));
    receive_pattern(pair.b, SMALL, 1);
    FINISH(&ops[0]);
    FINISH(&ops[1]);
    CHECK_PATTERN(window, SMALL, 1);
}

TEST(an_alias_made_before_its_endpoint_is_bound_follows_it)
{
    struct pair pair = pair_open(NULL);
    struct fid_ep *ep;
    CHECK_OK(fi_endpoint(pair.a->domain, pair.a->info, &ep, NULL));
    struct fid_ep *first = alias_of(ep, FI_TRANSMIT), *second = alias_of(first, FI_RECV);
    uint8_t *out = buffer_patterned(SMALL, 1);
    struct op send;
    CHECK_OK(fi_close(&first->fid));
    CHECK_EQ(fi_tsend(second, out, SMALL, NULL, pair.a->peer, 1, &send), -FI_EOPBADSTATE);
    CHECK_OK(fi_ep_bind(second, &pair.a->av->fid, 0));
    CHECK_OK(fi_ep_bind(ep, &pair.a->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK_OK(fi_enable(second));
    POST(fi_tsend(second, out, SMALL, NULL, pair.a->peer, 1, expect(&send)));
    FINISH(&send);
    CHECK_OK(fi_close(&second->fid));
    CHECK_OK(fi_close(&ep->fid));
}
