/* A process to look at. It joins a group of two whose other member never does, and opens as many
 * more idle peers as its argument says. Then it prints its process ID and makes no more calls. */
#include <rdma/fi_collective.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/support.h"

enum { SECRET_OFFSET = 4 };

static fi_addr_t join_in_vain(struct node *node)
{
    struct node *other = node_open(NULL);
    struct fid_av_set *everyone;
    struct fid_mc *group;
    struct fid_eq *eq;

    CHECK_OK(fi_close(&node->ep->fid));
    CHECK_OK(fi_eq_open(node->fabric, &(struct fi_eq_attr){0}, &eq, NULL));
    CHECK_OK(fi_endpoint(node->domain, node->info, &node->ep, NULL));
    CHECK_OK(fi_ep_bind(node->ep, &eq->fid, 0));
    CHECK_OK(fi_ep_bind(node->ep, &node->av->fid, 0));
    CHECK_OK(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK_OK(fi_enable(node->ep));
    CHECK_OK(fi_getname(&node->ep->fid, node->card.bytes, &node->card.size));
    node_insert(node, &node->card);
    node_insert(node, &other->card);
    CHECK_OK(fi_av_set(node->av, &(struct fi_av_set_attr){.flags = FI_UNIVERSE}, &everyone, NULL));
    CHECK_OK(fi_join_collective(node->ep, FI_ADDR_NOTAVAIL, everyone, 0, &group, NULL));
    return fi_mc_addr(group);
}

/* Joining a group that it is not in makes an endpoint look the members up, and dial none. */
static void add_idle_peers(struct node *node, fi_addr_t parent, uint32_t count)
{
    struct fi_av_set_attr range = {.start_addr = 2, .end_addr = 1 + count, .stride = 1};
    struct fid_av_set *strangers;
    struct fid_mc *group;

    for (uint32_t i = 0; i < count; i++) {
        struct card card = node->card;
        memcpy(card.bytes + SECRET_OFFSET, &i, sizeof i);
        node_insert(node, &card);
    }
    CHECK_OK(fi_av_set(node->av, &range, &strangers, NULL));
    CHECK_OK(fi_join_collective(node->ep, parent, strangers, 0, &group, NULL));
}

int main(int argc, char **argv)
{
    struct node *node = node_open(&(struct node_options){.more_caps = FI_COLLECTIVE});
    fi_addr_t group = join_in_vain(node);

    if (argc > 1)
        add_idle_peers(node, group, (uint32_t)strtoul(argv[1], NULL, 10));
    printf("%d ready\n", getpid());
    fflush(stdout);
    pause();
    return 0;
}
