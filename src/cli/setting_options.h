/* Every setting as an option: --peer-timeout VALUE sets FI_RIPSTOP_PEER_TIMEOUT. */
#ifndef RS_CLI_SETTING_OPTIONS_H
#define RS_CLI_SETTING_OPTIONS_H

#include "base/config/settings.h"

#include "base/util.h"

/* If argv[0] is the option of a setting, checks its value, exports it, and returns how many
 * arguments it took. Returns 0 for any other argument, and -1 after saying what is wrong. */
int rs_setting_option_take(char *const argv[]);

/* Describes the options on standard output. */
void rs_setting_options_help(void);

/* Loads the settings once the options are taken, and warns of misspelt variables so that the
 * provider need not. Returns false after saying what is wrong. */
bool rs_setting_options_load(struct rs_settings *settings);

#endif
