/* Takes the memos of this host's ranks (wire/memo.h), and brings each hail to its endpoint. */
#ifndef RS_CLI_LAUNCH_COMMON_SWITCHBOARD_H
#define RS_CLI_LAUNCH_COMMON_SWITCHBOARD_H

#include "cli/launch/common/trunk.h"

/* `pass_on` gets every memo that has not been delivered: a far half sends it to the hub, and the
 * hub keeps the account. Returns 0 or an errno. */
int rs_switchboard_open(const char *desk, void (*pass_on)(const char *memo, size_t size));
/* For RS_NOTE_MEMO. */
rs_note_handler rs_switchboard_take;
/* Takes all that ranks have written so far. */
void rs_switchboard_drain(void);

#endif
