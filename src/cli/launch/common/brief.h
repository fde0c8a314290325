/* What a far half reads from ssh before it does anything. */
#ifndef RS_CLI_LAUNCH_COMMON_BRIEF_H
#define RS_CLI_LAUNCH_COMMON_BRIEF_H

#include "base/net/desk.h"
#include "cli/common/mpi.h"
#include "cli/launch/common/spool.h"
#include "core/core.h"

#define RS_KEY_VARIABLE "FI_RIPSTOP_KEY_FILE"
/* The line by which a far half asks for its brief, once it knows that no terminal will echo it. */
#define RS_BRIEF_REQUEST "ripstop-launch awaits its orders"

/* What the user has asked for. */
struct rs_launch {
    enum rs_mpi_family family;
    bool all_traffic, no_check, report;
    bool keyed;              /* by --encrypt or by a file */
    struct rs_key fresh_key; /* that of --encrypt, which the desks hand out; else empty */
    char desk[RS_DESK_NAME_SIZE];
};

struct rs_brief {
    struct rs_launch launch;
    uint32_t host; /* its ID at the hub */
    struct rs_card card;
    uint16_t lifeline_port;
    size_t address_count; /* all of the hub's, which its card may have no room for */
    struct rs_ip addresses[RS_IFACES_MOST];
};

/* Adds it, with this process's FI_RIPSTOP_* variables. */
void rs_brief_write(const struct rs_brief *brief, struct rs_spool *to);
/* Asks for it on standard output, waits, and sets those variables. Says why if it fails. */
bool rs_brief_read(struct rs_brief *brief, int fd);

/* Sets the variables by which ranks find the desk and the key. Says why if it fails. */
bool rs_launch_export(const struct rs_launch *launch);
/* MPICH has no agent that could put `ripstop run` before each rank, so its ranks inherit the same
 * variables from this process. Says why if it fails. */
bool rs_launch_prepare_mpich(const struct rs_launch *launch);
/* Preloads the gate; see gate/gate.h. `relay_port` may be 0. Says why if it fails. */
bool rs_launch_prepare_gate(const struct rs_launch *launch, uint16_t relay_port);

#endif
