#include "cli/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

struct variable {
    const char *name;
    const char *value; /* NULL removes it */
};

/* The environment outranks Open MPI's parameter files, and Debian's turns off mtl ofi, btl ofi and
 * osc pt2pt. Naming one component makes its failure fatal, so there is no falling back. */
static const struct variable common[] = {
    {"FI_PROVIDER", "ripstop"},

    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self,ofi"},
    {"OMPI_MCA_btl_ofi_mode", "2"},
    {"OMPI_MCA_opal_common_ofi_provider_include", "ripstop"},
    {"OMPI_MCA_opal_common_ofi_provider_exclude", NULL},
    {"OMPI_MCA_mtl_ofi_provider_include", NULL},
    {"OMPI_MCA_mtl_ofi_provider_exclude", NULL},
    {"OMPI_MCA_btl_ofi_provider_include", NULL},
    {"OMPI_MCA_btl_ofi_provider_exclude", NULL},

    {"MPIR_CVAR_CH4_NETMOD", "ofi"},
};

/* Open MPI 4 aborts in osc rdma over any libfabric provider; pt2pt turns the calls into messages.
 * osc sm serves only windows that MPI allocates in one host's shared memory. */
static const struct variable one_sided_by_messages[] = {
    {"OMPI_MCA_osc", "sm,pt2pt"},
};

/* Open MPI 5 has no pt2pt. Excluding instead of listing leaves that to an Open MPI 4 that was not
 * recognised, whose osc rdma passes over btl ofi unless told otherwise. */
static const struct variable one_sided_by_rma[] = {
    {"OMPI_MCA_osc", "^ucx"},
};

static bool report_failure(const char *name)
{
    rs_cli_say("cannot set %s: %s", name, strerror(errno));
    return false;
}

bool rs_environment_set(const char *name, const char *value)
{
    return (value ? setenv(name, value, 1) : unsetenv(name)) == 0 || report_failure(name);
}

static bool set_all(const struct variable *variables, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!rs_environment_set(variables[i].name, variables[i].value))
            return false;
    return true;
}

static bool put_first_on_provider_path(const char *folder)
{
    static const char name[] = "FI_PROVIDER_PATH";
    const char *others = getenv(name);
    char *path;

    if (!others || !*others || strcmp(others, folder) == 0)
        return rs_environment_set(name, folder);
    /* A leading @ makes the first Ripstop found win over another of a higher version. */
    if (asprintf(&path, "@%s:%s", folder, others + (*others == '@')) < 0)
        return report_failure(name);
    bool done = rs_environment_set(name, path);

    free(path);
    return done;
}

bool rs_environment_prepare(const char *provider_folder, enum rs_mpi_family family,
                            bool all_traffic)
{
    if (!put_first_on_provider_path(provider_folder) || !set_all(common, rs_countof(common)))
        return false;
    if (all_traffic && !rs_environment_set("MPIR_CVAR_NOLOCAL", "1"))
        return false;
    if (family == RS_MPI_OPEN_MPI_4)
        return set_all(one_sided_by_messages, rs_countof(one_sided_by_messages));
    return set_all(one_sided_by_rma, rs_countof(one_sided_by_rma));
}
