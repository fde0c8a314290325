/* How members tell each other who they are and what they found. Both calls are collective, and
 * return false after saying what went wrong. */
#ifndef RS_CLI_TOOLS_CHECK_SHARE_H
#define RS_CLI_TOOLS_CHECK_SHARE_H

#include <ripstop/job.h>

#include "cli/tools/check/survey.h"

/* Starts the survey. */
bool rs_share_members(struct ripstop_job *job, const struct rs_surveyed *self,
                      struct rs_survey *survey);

/* Gives this member's cells to all, takes theirs, and summarises. */
bool rs_share_cells(struct ripstop_job *job, struct rs_survey *survey);

#endif
