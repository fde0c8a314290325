/* Variables that are meant as settings and have no effect, such as FI_RIPSTOP_KEYFILE. */
#ifndef RS_BASE_CONFIG_MISSPELT_H
#define RS_BASE_CONFIG_MISSPELT_H

#include "base/config/settings.h"

/* Lists, between commas, the variables that this process need not warn of again. */
#define RS_MISSPELT_WARNED "RIPSTOP_WARNED"

typedef void rs_misspelt_listener(const char *name, const char *warning);

/* Calls the listener for each such variable in the environment that is neither empty nor in
 * RS_MISSPELT_WARNED. Both texts are printable ASCII. The listener must not set variables. */
void rs_misspelt_find(rs_misspelt_listener *listener);

/* The same for each variable that tunes a kind of link which the loaded settings leave out. */
void rs_misspelt_find_unused(const struct rs_settings *settings, rs_misspelt_listener *listener);

#endif
