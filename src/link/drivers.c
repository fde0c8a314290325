#include "link/shm/shm.h"
#include "link/tcp/tcp.h"

static const struct rs_driver_ops *const drivers[RS_LINK_KINDS] = {
    [RS_LINK_SHM] = &rs_shm_driver,
    [RS_LINK_TCP] = &rs_tcp_driver,
};

const struct rs_driver_ops *rs_driver_for(enum rs_link_kind kind)
{
    return drivers[kind];
}
