/* Links over shared memory, between processes of one user on one host. */
#ifndef RS_LINK_SHM_SHM_H
#define RS_LINK_SHM_SHM_H

#include "link/link.h"

extern const struct rs_driver_ops rs_shm_driver;

#endif
