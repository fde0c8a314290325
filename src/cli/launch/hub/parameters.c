#include "cli/launch/hub/parameters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/common/environment.h"
#include "cli/common/paths.h"
#include "cli/launch/common/spool.h"

enum { VARIABLE_SIZE = 128 };

#define BLANKS " \t\r\n"

static const char *const *prefixes_of(enum rs_mpi_family family)
{
    static const char *const open_mpi[] = {"PRTE_MCA_", "OMPI_MCA_", NULL};
    static const char *const mpich[] = {"", NULL};

    return family == RS_MPI_MPICH ? mpich : open_mpi + (family == RS_MPI_OPEN_MPI_4);
}

static bool is_among(const char *word, const char *const *names)
{
    while (*names && strcmp(word, *names) != 0)
        names++;
    return *names;
}

static bool is_mca_option(const char *option)
{
    static const char *const options[] = {"-mca", "-gmca", "-prtemca", "-omca", NULL};

    return is_among(option, options);
}

static bool is_flag(const char *option)
{
    static const char flags[] =
        " -allow-run-as-root -bind-to-core -bind-to-socket -bycore -bynode -byslot -continuous -d"
        " -debug-daemons -display-allocation -display-devel-map -display-map -display-topo"
        " -disable-auto-cleanup -disable-hostname-propagation -disable-x -enable-recovery"
        " -enable-hostname-propagation -enable-x -envall -envnone -genvall -genvnone"
        " -get-stack-traces -l -leave-session-attached -merge-stderr-to-stdout -nolocal"
        " -nooversubscribe -noprefix -oversubscribe -pernode -pmi-port -preload-binary"
        " -prepend-rank -print-all-exitcodes -q -quiet -report-bindings -report-state-on-timeout"
        " -tag-output -timestamp-output -use-hwthread-cpus -v -verbose -xml ";
    char word[VARIABLE_SIZE];

    snprintf(word, sizeof word, " %s ", option);
    return strstr(flags, word);
}

/* With one dash, however many it was given. */
static const char *option_of(const char *word)
{
    return word + (word[1] == '-');
}

/* How many words the option here has, with its values. An unknown one is taken to have a value: to
 * mistake a value for the program would hide the settings that follow it. */
static size_t words_of_option(char **word)
{
    static const char *const of_pmix[] = {"-pmixmca", "-gpmixmca", NULL};
    static const char *const of_variables[] = {"-env", "-genv", NULL};
    const char *option = option_of(word[0]);

    if (!word[1] || strchr(option, '=') || is_flag(option))
        return 1;
    if (word[2] && (is_mca_option(option) || is_among(option, of_pmix) ||
                    (is_among(option, of_variables) && !strchr(word[1], '='))))
        return 3;
    return word[1][0] == '-' ? 1 : 2;
}

/* How many words the program here has, with its arguments and the colon that ends them. */
static size_t words_of_program(char **word)
{
    size_t count = 0;

    while (word[count] && strcmp(word[count], ":") != 0)
        count++;
    return count + (word[count] != NULL);
}

/* The value, if the option in these `count` words gives the setting. */
static const char *value_of(enum rs_mpi_family family, char **word, size_t count,
                            const char *const *names)
{
    const char *option = option_of(word[0]);
    size_t length = strcspn(option, "=");

    if (family != RS_MPI_MPICH)
        return count == 3 && is_mca_option(option) && is_among(word[1], names) ? word[2] : NULL;
    for (; *names; names++)
        if (strlen(*names) == length && strncmp(option, *names, length) == 0)
            return option[length] ? option + length + 1 : count == 2 ? word[1] : NULL;
    return NULL;
}

static const char *from_command(const struct rs_parameters *parameters, const char *const *names,
                                bool remove)
{
    const char *value = NULL;
    char **kept = parameters->command + 1;

    for (char **word = kept; *word;) {
        bool is_option = word[0][0] == '-' && strcmp(*word, "--") != 0;
        size_t count = is_option ? words_of_option(word) : words_of_program(word);
        const char *given = is_option ? value_of(parameters->family, word, count, names) : NULL;

        if (given)
            value = given;
        for (; count > 0; count--, word++)
            if (!given || !remove)
                *kept++ = *word;
    }
    *kept = NULL;
    return value;
}

static const char *from_environment(enum rs_mpi_family family, const char *const *names)
{
    char variable[VARIABLE_SIZE];

    for (const char *const *prefix = prefixes_of(family); *prefix; prefix++) {
        for (const char *const *name = names; *name; name++) {
            snprintf(variable, sizeof variable, "%s%s", *prefix, *name);

            const char *value = getenv(variable);
            if (value && *value)
                return value;
        }
    }
    return NULL;
}

static char *trim(char *text, const char *unwanted)
{
    size_t length = strlen(text);

    while (length > 0 && strchr(unwanted, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, unwanted);
}

/* Lines of NAME = VALUE, of which the last counts. */
static char *from_file(const char *folder, const char *name, const char *const *names)
{
    char path[2 * PATH_MAX];
    char *line = NULL, *value = NULL;
    size_t room = 0;

    snprintf(path, sizeof path, "%s/%s", folder, name);

    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    while (getline(&line, &room, file) > 0) {
        char *rest = line;

        if (is_among(trim(strsep(&rest, "="), BLANKS), names) && rest) {
            free(value);
            value = rs_need(strdup(trim(rest, BLANKS "\"")));
        }
    }
    free(line);
    fclose(file);
    return value;
}

static char *from_files(const struct rs_parameters *parameters, const char *const *names)
{
    char launcher[PATH_MAX], etc[PATH_MAX];
    const char *home = getenv("HOME");
    bool has_prte = parameters->family == RS_MPI_OPEN_MPI_5;
    bool found =
        realpath(parameters->launcher, launcher) && rs_path_beside(launcher, "../etc", etc);
    bool of_system = found && strcmp(etc, "/usr/bin/../etc") == 0;
    const char *const places[][2] = {
        {has_prte ? home : NULL, ".prte/mca-params.conf"},
        {home, ".openmpi/mca-params.conf"},
        {has_prte && found ? etc : NULL, "prte-mca-params.conf"},
        {found ? etc : NULL, "openmpi-mca-params.conf"},
        {of_system ? "/etc/openmpi" : NULL, "openmpi-mca-params.conf"},
    };
    char *value = NULL;

    for (size_t i = 0; !value && i < rs_countof(places); i++)
        value = places[i][0] ? from_file(places[i][0], places[i][1], names) : NULL;
    return value;
}

char *rs_parameter_find(const struct rs_parameters *parameters, const char *const *names,
                        bool remove)
{
    const char *value = from_command(parameters, names, remove);

    if (!value)
        value = from_environment(parameters->family, names);
    if (value)
        return rs_need(strdup(value));
    return parameters->family == RS_MPI_MPICH ? NULL : from_files(parameters, names);
}

bool rs_parameter_set(const struct rs_parameters *parameters, const char *const *names,
                      const char *value)
{
    char variable[VARIABLE_SIZE];

    for (const char *const *prefix = prefixes_of(parameters->family); *prefix; prefix++) {
        for (const char *const *name = names; *name; name++) {
            snprintf(variable, sizeof variable, "%s%s", *prefix, *name);
            if (!rs_environment_set(variable, value))
                return false;
            value = NULL;
        }
    }
    return true;
}
