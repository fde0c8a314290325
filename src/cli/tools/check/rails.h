/* Which interfaces of different hosts belong together. */
#ifndef RS_CLI_TOOLS_CHECK_RAILS_H
#define RS_CLI_TOOLS_CHECK_RAILS_H

#include "cli/tools/check/survey.h"

/* Sets the name and places of each rail. An interface joins the rail that has its subnet, or else
 * one of its name, as on a routed network. A member that is then on no rail joins the first with
 * its best interface. An address that two hosts share, such as docker0's, joins none. An interface
 * that is down joins only a rail that has its subnet. If any host has two members, the last rail is
 * the local one. */
void rs_rails_find(struct rs_survey *survey);

#endif
