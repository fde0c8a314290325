#include "cli/setting_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/config/misspelt.h"
#include "base/log.h"
#include "cli/cli.h"
#include "cli/environment.h"

enum { OPTION_SIZE = RS_SETTING_VARIABLE_SIZE };

static const char *option_of(const struct rs_setting *setting, char option[OPTION_SIZE])
{
    snprintf(option, OPTION_SIZE, "--%s", setting->name);
    for (char *c = strchr(option, '_'); c; c = strchr(c, '_'))
        *c = '-';
    return option;
}

static bool export_value(const struct rs_setting *setting, const char *option, const char *value)
{
    char variable[RS_SETTING_VARIABLE_SIZE];
    char error[RS_SETTING_ERROR_SIZE];
    struct rs_settings unused;

    if (!value) {
        rs_cli_say("%s needs a value: it accepts %s", option, setting->accepts);
        return false;
    }
    if (!rs_setting_apply(setting, option, value, &unused, error)) {
        rs_cli_say("%s", error);
        return false;
    }
    return rs_environment_set(rs_setting_variable(setting, variable), value);
}

int rs_setting_option_take(char *const argv[])
{
    size_t length = strcspn(argv[0], "=");

    for (size_t i = 0; i < rs_setting_count; i++) {
        const struct rs_setting *setting = &rs_setting_table[i];
        char option[OPTION_SIZE];

        if (strlen(option_of(setting, option)) != length || strncmp(option, argv[0], length) != 0)
            continue;
        if (argv[0][length] == '=')
            return export_value(setting, option, argv[0] + length + 1) ? 1 : -1;
        if (setting->is_switch)
            return export_value(setting, option, "on") ? 1 : -1;
        return export_value(setting, option, argv[1]) ? 2 : -1;
    }
    return 0;
}

static char warned[4 * RS_LINE_SIZE];

static void warn(const char *name, const char *warning)
{
    rs_cli_say("%s", warning);
    rs_append(warned, sizeof warned, ",%s,", name);
}

/* The program may change its working folder before the provider reads the key. */
static bool anchor_key_file(const struct rs_settings *settings)
{
    char folder[RS_KEY_PATH_SIZE], path[RS_KEY_PATH_SIZE];

    if (!settings->key_file[0] || settings->key_file[0] == '/' || !getcwd(folder, sizeof folder) ||
        snprintf(path, sizeof path, "%s/%s", folder, settings->key_file) >= (int)sizeof path)
        return true;
    return rs_environment_set("FI_RIPSTOP_KEY_FILE", path);
}

bool rs_setting_options_load(struct rs_settings *settings)
{
    const char *earlier = getenv(RS_MISSPELT_WARNED);
    char error[RS_SETTING_ERROR_SIZE];

    snprintf(warned, sizeof warned, "%s", earlier ? earlier : "");
    rs_misspelt_find(warn);
    if (!rs_settings_load(settings, error)) {
        rs_cli_say("%s", error);
        return false;
    }
    rs_misspelt_find_unused(settings, warn);
    return anchor_key_file(settings) &&
           (!warned[0] || rs_environment_set(RS_MISSPELT_WARNED, warned));
}

void rs_setting_options_help(void)
{
    for (size_t i = 0; i < rs_setting_count; i++) {
        const struct rs_setting *setting = &rs_setting_table[i];
        char option[OPTION_SIZE];
        char variable[RS_SETTING_VARIABLE_SIZE];

        printf("  %s%s  (%s, default %s)\n      %s.\n      Accepts %s.\n",
               option_of(setting, option), setting->is_switch ? "[=VALUE]" : " VALUE",
               rs_setting_variable(setting, variable), setting->fallback, setting->help,
               setting->accepts);
    }
}
