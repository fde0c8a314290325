/* What `ripstop status` and a hub agree on, to see the other hosts of a launched job. */
#ifndef RS_CLI_LAUNCH_GATHER_H
#define RS_CLI_LAUNCH_GATHER_H

#include "base/util.h"

/* How long a hub waits for its hosts. */
#define RS_GATHER_PATIENCE (5 * RS_SECOND)

#endif
