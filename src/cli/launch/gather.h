/* How `ripstop status` sees the other hosts of the jobs that were launched from this one. */
#ifndef RS_CLI_LAUNCH_GATHER_H
#define RS_CLI_LAUNCH_GATHER_H

#include "base/util.h"

/* How long a hub waits for its hosts. */
#define RS_GATHER_PATIENCE (5 * RS_SECOND)

/* Its strings last only for the call that hands it over, and are not to be trusted. */
struct rs_far_status {
    int hub;          /* the process ID of that job's `ripstop launch` */
    const char *host; /* as the launcher names it; NULL if the hub itself did not answer */
    const char *json; /* what `ripstop status --json --local` printed there, or NULL if no answer */
};

/* Asks each hub of this user, or of any user for root, and calls `take` for each of its far hosts.
 * A host that serves two jobs comes twice. Each hub takes at most a second more than the patience.
 */
void rs_launch_gather(void (*take)(void *context, const struct rs_far_status *status),
                      void *context);

#endif
