/* The far half: it starts the launcher's daemons on one host, carries their connections, and sees
 * to it that nothing of a failed job stays there. It outlives the ssh that started it. */
#ifndef RS_CLI_LAUNCH_FAR_FAR_H
#define RS_CLI_LAUNCH_FAR_FAR_H

#include "cli/launch/common/brief.h"
#include "cli/launch/common/trunk.h"

/* No shell or ssh has this status for a fault of its own. */
enum { RS_PROBE_GONE = 73 };

/* `ripstop-launch far DESK`, with the brief on its input. Returns once the hub has answered. */
int rs_far_main(void);
/* `ripstop-launch probe PID DESK`: 0 if that far half is alive, or else RS_PROBE_GONE. */
int rs_far_probe(const char *pid, const char *desk);

/* daemons.c */

/* Says why if it fails. The launch stays in place. */
bool rs_daemons_open(const struct rs_launch *wanted);
rs_note_handler rs_daemons_start, rs_daemons_pass, rs_daemons_close;
/* Call it after each turn of the loop. It holds up their output while the trunk is full, and tells
 * the hub of one that has hung up and not ended. */
void rs_daemons_review(rs_time now);
/* Cuts each off from its launcher, upon which it ends its ranks and itself. */
void rs_daemons_dismiss(void);
bool rs_daemons_are_gone(void);

/* answer.c */

rs_note_handler rs_answer_status;

#endif
