/* What becomes of the auth_key of an endpoint that fails to open. */
#include <sys/resource.h>

#include "suite.h"

typedef int open_call(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
                      void *context);

static void fail_to_open_with_a_key(struct node *node, open_call *open_endpoint)
{
    uint8_t key[32] = {7};
    struct fi_ep_attr attr = *node->info->ep_attr;
    struct fi_info info = *node->info;
    struct rlimit usual;
    struct fid_ep *ep;
    attr.auth_key = key;
    attr.auth_key_size = sizeof key;
    info.ep_attr = &attr;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &usual));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}));
    int result = open_endpoint(node->domain, &info, &ep, NULL);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &usual));
    CHECK_EQ(result, -FI_EMFILE);
}

static void check_key_is_forgotten(open_call *open_endpoint)
{
    struct node *node =
        node_open(&(struct node_options){.no_endpoint = true, .without_caps = FI_DIRECTED_RECV});
    struct node *keyless = node_open(NULL);
    fail_to_open_with_a_key(node, open_endpoint);
    CHECK_OK(fi_endpoint(node->domain, node->info, &node->ep, NULL));
    CHECK_OK(fi_ep_bind(node->ep, &node->av->fid, 0));
    node_bind_queues(node);
    CHECK_OK(fi_enable(node->ep));
    node_insert(node, &keyless->card);
    pass(node, keyless, SMALL);
}

TEST(an_endpoint_that_fails_to_open_leaves_no_key_on_its_domain)
{
    check_key_is_forgotten(fi_endpoint);
}

TEST(a_scalable_endpoint_that_fails_to_open_leaves_no_key_on_its_domain)
{
    check_key_is_forgotten(fi_scalable_ep);
}
