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

/* How many words from here on give the setting, the last being its value; or 0. */
static size_t words_of_setting(enum rs_mpi_family family, char **word, const char *const *names)
{
    static const char *const mca_options[] = {"-mca", "-gmca", "-prtemca", "-omca", NULL};

    if (word[0][0] != '-' || !word[1])
        return 0;

    const char *option = word[0] + (word[0][1] == '-');
    if (family == RS_MPI_MPICH)
        return is_among(option, names) ? 2 : 0;
    return is_among(option, mca_options) && is_among(word[1], names) && word[2] ? 3 : 0;
}

static const char *from_command(const struct rs_parameters *parameters, const char *const *names,
                                bool remove)
{
    const char *value = NULL;
    char **kept = parameters->command;

    for (char **word = kept; *word;) {
        size_t count = words_of_setting(parameters->family, word, names);

        if (count)
            value = word[count - 1];
        if (count && remove)
            word += count;
        else
            *kept++ = *word++;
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
