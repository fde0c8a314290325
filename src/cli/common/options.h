/* The command line of every subcommand. Options are spelt in full, as --NAME VALUE or --NAME=VALUE.
 * A setting can be one too: --peer-timeout VALUE sets FI_RIPSTOP_PEER_TIMEOUT. */
#ifndef RS_CLI_COMMON_OPTIONS_H
#define RS_CLI_COMMON_OPTIONS_H

#include "base/config/settings.h"

enum { RS_OPTIONS_MOST = 8 };

/* One of the pointers is set, and takes the value. */
struct rs_option {
    const char *name;
    bool *flag;
    const char **text;
    rs_time *duration; /* from 1 ms to 1 h */
    size_t *size;      /* from 1 to 1 GiB */
};

struct rs_syntax {
    struct rs_option options[RS_OPTIONS_MOST];
    const char *help;
    /* The rest may be NULL. */
    const char *help_end;         /* the help describes each setting, and then ends with this */
    const char *hint;             /* for an unknown option, in place of a pointer to the help */
    struct rs_settings *settings; /* makes each setting an option, and is loaded after them */
    const char **operand;         /* takes one word that is no option, wherever it stands */
    char ***rest;                 /* the first such word ends the options; takes all that is left */
};

/* argv[0] is the subcommand's name. Exits after printing the help, or saying what is wrong. */
void rs_options_parse(char **argv, const struct rs_syntax *syntax);

#endif
