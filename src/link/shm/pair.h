/* A pair of rings and a Unix socket as a link. The socket wakes a sleeper and reveals a death. */
#ifndef RS_LINK_SHM_PAIR_H
#define RS_LINK_SHM_PAIR_H

#include "link/acceptor.h"

/* Takes a connected socket, even on failure. Returns 0 or a negative errno. */
int rs_shm_pair_open(struct rs_acceptor *acceptor, int fd, bool dialled, struct rs_link **link);

#endif
