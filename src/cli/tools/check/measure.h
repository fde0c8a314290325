/* Latency and bandwidth over Ripstop, for the pairs that the probes found able to talk. */
#ifndef RS_CLI_TOOLS_CHECK_MEASURE_H
#define RS_CLI_TOOLS_CHECK_MEASURE_H

#include <ripstop/job.h>

#include "base/config/settings.h"
#include "cli/tools/check/survey.h"

/* Collective. Measures all pairs, half the members against the other half at a time. Links that
 * look slow are measured again while all others are quiet. The results are shared when it returns.
 * False after saying what went wrong. */
bool rs_measure_all(struct ripstop_job *job, struct rs_survey *survey,
                    const struct rs_settings *settings, rs_time timeout);

#endif
