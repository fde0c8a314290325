/* The three forms of a finished survey. */
#ifndef RS_CLI_CHECK_REPORT_REPORT_H
#define RS_CLI_CHECK_REPORT_REPORT_H

#include <stdio.h>

#include "cli/check/survey/findings.h"

/* On standard output, in 80 columns. */
void rs_report_for_terminal(const struct rs_survey *survey, const struct rs_findings *findings);
/* On standard output. */
void rs_report_as_json(const struct rs_survey *survey, const struct rs_findings *findings);
/* The caller looks for write errors. */
void rs_report_as_svg(const struct rs_survey *survey, const struct rs_findings *findings,
                      FILE *out);

#endif
