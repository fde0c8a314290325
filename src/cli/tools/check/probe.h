/* Probes over plain TCP. Ripstop itself works around much of what they are to find: it dials from
 * either side and moves to another rail. */
#ifndef RS_CLI_TOOLS_CHECK_PROBE_H
#define RS_CLI_TOOLS_CHECK_PROBE_H

#include "cli/tools/check/survey.h"

/* Dials the echo of every member on another host, on every rail, and sends ever larger packets.
 * Each step may take `timeout`. Fills this member's cells, or says what failed on this side and
 * returns false. */
bool rs_probe_all(struct rs_survey *survey, uint32_t self, rs_time timeout);

#endif
