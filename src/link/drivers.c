#include "link/sctp/sctp.h"
#include "link/shm/shm.h"
#include "link/tcp/tcp.h"

static const struct rs_driver_ops *const drivers[RS_LINK_KINDS] = {
    [RS_LINK_SHM] = &rs_shm_driver,
    [RS_LINK_TCP] = &rs_tcp_driver,
    [RS_LINK_SCTP] = &rs_sctp_driver,
    [RS_LINK_SCTP_UDP] = &rs_sctp_udp_driver,
};

unsigned rs_link_kinds_chosen(const struct rs_settings *settings)
{
    unsigned others = settings->links & ~(1U << RS_LINK_SCTP);

    return others == settings->links ? others : others | 1U << rs_sctp_kind(settings);
}

const struct rs_driver_ops *rs_driver_for(enum rs_link_kind kind)
{
    return drivers[kind];
}
