/* This member, as the others are to know it. */
#ifndef RS_CLI_TOOLS_CHECK_SELF_H
#define RS_CLI_TOOLS_CHECK_SELF_H

#include "base/config/settings.h"
#include "cli/tools/check/survey.h"

/* Fills in the host and the places. False after saying what went wrong. */
bool rs_self_describe(const struct rs_settings *settings, struct rs_surveyed *self);

#endif
