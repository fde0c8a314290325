#include "provider/offer.h"

#include <stdlib.h>
#include <string.h>

#include "provider/cq.h"
#include "provider/endpoint.h"
#include "provider/provider.h"

#define OPERATION_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define TRANSMIT_CAPS (OPERATION_CAPS | FI_SEND | FI_READ | FI_WRITE)
#define RECEIVE_CAPS                                                                  \
    (OPERATION_CAPS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_DIRECTED_RECV | \
     FI_MULTI_RECV | FI_SOURCE | FI_RMA_EVENT)
#define DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)

enum {
    /* Only memory and descriptors limit these, but programs size their own tables by them. */
    USUAL_QUEUE_SIZE = 16384,
    USUAL_OBJECT_COUNT = 1024,
    USUAL_REGION_COUNT = 1 << 20,
    /* FI_PROGRESS_CONTROL_UNIFIED of libfabric 2. */
    LAST_CONTROL_PROGRESS = 3,
};

/* The domain's attributes as libfabric 2.5 lays them out. */
struct domain_attr_2_5 {
    struct fi_domain_attr common;
    size_t max_ep_auth_key;
    uint32_t max_group_id;
    uint64_t max_cntr_value, max_err_cntr_value;
};

/* A copy of the hints in which no part is missing. Zero always means "no wish". */
struct wishes {
    struct fi_info info;
    struct fi_tx_attr tx;
    struct fi_rx_attr rx;
    struct fi_ep_attr ep;
    struct fi_domain_attr domain;
    struct fi_fabric_attr fabric;
};

static void read_hints(const struct fi_info *hints, struct wishes *wishes)
{
    memset(wishes, 0, sizeof *wishes);
    if (!hints)
        return;
    wishes->info = *hints;
    if (hints->tx_attr)
        wishes->tx = *hints->tx_attr;
    if (hints->rx_attr)
        wishes->rx = *hints->rx_attr;
    if (hints->ep_attr)
        wishes->ep = *hints->ep_attr;
    if (hints->domain_attr)
        wishes->domain = *hints->domain_attr;
    if (hints->fabric_attr)
        wishes->fabric = *hints->fabric_attr;
}

static bool within(uint64_t wanted, uint64_t offered)
{
    return (wanted & ~offered) == 0;
}

static bool name_fits(const char *name)
{
    return !name || strcmp(name, RS_PROVIDER_NAME) == 0;
}

static bool addresses_fit(const struct rs_endpoint_kind *kind, const struct fi_info *wish)
{
    return (wish->addr_format == FI_FORMAT_UNSPEC || wish->addr_format == kind->address_format) &&
           !wish->src_addr &&
           (!wish->dest_addr || kind->is_address(wish->dest_addr, wish->dest_addrlen));
}

static bool transmit_fits(const struct rs_endpoint_kind *kind, const struct fi_tx_attr *wish)
{
    return within(wish->op_flags, RS_TRANSMIT_DEFAULTS) && within(wish->msg_order, kind->order) &&
           wish->comp_order == FI_ORDER_NONE && wish->inject_size <= kind->inject_size &&
           wish->iov_limit <= RS_IOV_MOST && wish->rma_iov_limit <= RS_IOV_MOST;
}

static bool receive_fits(const struct rs_endpoint_kind *kind, const struct fi_rx_attr *wish)
{
    return within(wish->op_flags, RS_RECEIVE_DEFAULTS) && within(wish->msg_order, kind->order) &&
           wish->comp_order == FI_ORDER_NONE && wish->iov_limit <= RS_IOV_MOST;
}

static bool endpoint_fits(const struct fi_ep_attr *ours, const struct fi_ep_attr *wish)
{
    return (wish->type == FI_EP_UNSPEC || wish->type == ours->type) &&
           (wish->protocol == FI_PROTO_UNSPEC || wish->protocol == ours->protocol) &&
           wish->protocol_version <= ours->protocol_version &&
           wish->max_msg_size <= ours->max_msg_size &&
           wish->max_order_raw_size <= ours->max_order_raw_size &&
           wish->max_order_war_size <= ours->max_order_war_size &&
           wish->max_order_waw_size <= ours->max_order_waw_size &&
           wish->tx_ctx_cnt <= ours->tx_ctx_cnt && wish->rx_ctx_cnt <= ours->rx_ctx_cnt &&
           wish->auth_key_size == 0;
}

static bool models_fit(const struct fi_domain_attr *wish)
{
    return wish->threading <= FI_THREAD_ENDPOINT &&
           (unsigned)wish->control_progress <= LAST_CONTROL_PROGRESS &&
           wish->data_progress <= FI_PROGRESS_MANUAL && wish->resource_mgmt <= FI_RM_ENABLED &&
           wish->av_type <= FI_AV_TABLE;
}

static bool domain_fits(const struct fi_domain_attr *wish)
{
    return name_fits(wish->name) && models_fit(wish) && within(wish->caps, DOMAIN_CAPS) &&
           wish->mr_key_size <= sizeof(uint64_t) && wish->cq_data_size <= sizeof(uint64_t) &&
           wish->max_ep_tx_ctx <= 1 && wish->max_ep_rx_ctx <= 1 && wish->max_ep_stx_ctx == 0 &&
           wish->max_ep_srx_ctx == 0 && wish->mr_iov_limit <= 1 && wish->auth_key_size == 0;
}

static bool wishes_fit(const struct rs_endpoint_kind *kind, const struct wishes *wishes)
{
    return addresses_fit(kind, &wishes->info) && transmit_fits(kind, &wishes->tx) &&
           receive_fits(kind, &wishes->rx) && endpoint_fits(&kind->attributes, &wishes->ep) &&
           domain_fits(&wishes->domain) && name_fits(wishes->fabric.name);
}

static uint64_t granted_caps(const struct rs_endpoint_kind *kind, const struct wishes *wishes)
{
    uint64_t whole = rs_kind_grant(kind, wishes->info.caps);

    return whole ? rs_kind_grant(kind, whole | wishes->tx.caps | wishes->rx.caps) : 0;
}

static struct fi_tx_attr offer_transmit(const struct rs_endpoint_kind *kind, uint64_t caps,
                                        const struct fi_tx_attr *wish)
{
    return (struct fi_tx_attr){
        .caps = caps & TRANSMIT_CAPS,
        .op_flags = wish->op_flags,
        .msg_order = kind->order,
        .inject_size = kind->inject_size,
        .size = rs_max(wish->size, USUAL_QUEUE_SIZE),
        .iov_limit = RS_IOV_MOST,
        .rma_iov_limit = RS_IOV_MOST,
    };
}

static struct fi_rx_attr offer_receive(const struct rs_endpoint_kind *kind, uint64_t caps,
                                       const struct fi_rx_attr *wish)
{
    return (struct fi_rx_attr){
        .caps = caps & RECEIVE_CAPS,
        .op_flags = wish->op_flags,
        .msg_order = kind->order,
        .size = rs_max(wish->size, USUAL_QUEUE_SIZE),
        .iov_limit = RS_IOV_MOST,
    };
}

/* We need no mode bit. The two old modes are demands, though, and not offers. */
static int offer_region_mode(uint32_t version, int wish)
{
    if (wish & FI_MR_BASIC)
        return wish & FI_MR_SCALABLE ? FI_MR_SCALABLE : FI_MR_BASIC;
    return (wish & FI_MR_SCALABLE) || version < FI_VERSION(1, 5) ? FI_MR_SCALABLE : 0;
}

/* Models are echoed, not bettered: MPICH compares them for equality. */
static struct fi_domain_attr offer_domain(uint32_t version, const struct fi_domain_attr *wish)
{
    return (struct fi_domain_attr){
        .name = strdup(RS_PROVIDER_NAME),
        .threading = wish->threading ? wish->threading : FI_THREAD_SAFE,
        .control_progress = wish->control_progress ? wish->control_progress : FI_PROGRESS_AUTO,
        .data_progress = wish->data_progress ? wish->data_progress : FI_PROGRESS_MANUAL,
        .resource_mgmt = FI_RM_ENABLED,
        .av_type = wish->av_type ? wish->av_type : FI_AV_TABLE,
        .mr_mode = offer_region_mode(version, wish->mr_mode),
        .mr_key_size = sizeof(uint64_t),
        .cq_data_size = sizeof(uint64_t),
        .cq_cnt = rs_max(wish->cq_cnt, USUAL_OBJECT_COUNT),
        .ep_cnt = rs_max(wish->ep_cnt, USUAL_OBJECT_COUNT),
        .tx_ctx_cnt = rs_max(wish->tx_ctx_cnt, USUAL_OBJECT_COUNT),
        .rx_ctx_cnt = rs_max(wish->rx_ctx_cnt, USUAL_OBJECT_COUNT),
        .max_ep_tx_ctx = 1,
        .max_ep_rx_ctx = 1,
        .cntr_cnt = rs_max(wish->cntr_cnt, USUAL_OBJECT_COUNT),
        .mr_iov_limit = 1,
        .caps = DOMAIN_CAPS,
        .max_err_data = RS_ERROR_DATA_SIZE,
        .mr_cnt = rs_max(wish->mr_cnt, USUAL_REGION_COUNT),
    };
}

static void offer_counter_limits(struct fi_domain_attr *domain)
{
#if FI_MAJOR_VERSION == 1 && FI_MINOR_VERSION < 20
    if (fi_version() >= FI_VERSION(2, 5)) {
        struct domain_attr_2_5 *newer = (struct domain_attr_2_5 *)domain;

        newer->max_cntr_value = newer->max_err_cntr_value = UINT64_MAX;
    }
#elif FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(2, 5)
    domain->max_cntr_value = domain->max_err_cntr_value = UINT64_MAX;
#else
    (void)domain;
#endif
}

static bool offer_destination(struct fi_info *offer, const struct fi_info *wish)
{
    if (!wish->dest_addr)
        return true;
    offer->dest_addr = malloc(wish->dest_addrlen);
    if (!offer->dest_addr)
        return false;
    memcpy(offer->dest_addr, wish->dest_addr, wish->dest_addrlen);
    offer->dest_addrlen = wish->dest_addrlen;
    return true;
}

/* False without memory. */
static bool fill_offer(struct fi_info *offer, const struct rs_endpoint_kind *kind, uint32_t version,
                       const struct wishes *wishes)
{
    offer->caps = granted_caps(kind, wishes);
    offer->addr_format = kind->address_format;
    *offer->tx_attr = offer_transmit(kind, offer->caps, &wishes->tx);
    *offer->rx_attr = offer_receive(kind, offer->caps, &wishes->rx);
    *offer->ep_attr = kind->attributes;
    *offer->domain_attr = offer_domain(version, &wishes->domain);
    offer_counter_limits(offer->domain_attr);
    offer->fabric_attr->name = strdup(RS_PROVIDER_NAME);
    return offer->domain_attr->name && offer->fabric_attr->name &&
           offer_destination(offer, &wishes->info);
}

int rs_offer_make(const struct rs_endpoint_kind *kind, uint32_t version,
                  const struct fi_info *hints, struct fi_info **offer)
{
    struct wishes wishes;
    struct fi_info *info;

    read_hints(hints, &wishes);
    if (!granted_caps(kind, &wishes) || !wishes_fit(kind, &wishes))
        return -FI_ENODATA;
    /* Only the libfabric that is running knows how large its structures are. */
    info = fi_allocinfo();
    if (!info || !fill_offer(info, kind, version, &wishes)) {
        fi_freeinfo(info);
        return -FI_ENOMEM;
    }
    *offer = info;
    return 0;
}
