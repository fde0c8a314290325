#include "cli/launch/hub/launcher.h"

#include "cli/common/paths.h"
#include "cli/launch/hub/parameters.h"

enum { NAMES_MOST = 6 };

enum topic {
    METHOD,        /* ssh, or a scheduler's own way */
    AGENT,         /* the program that plays ssh */
    AGENT_OPTIONS, /* and its options */
    RANK_AGENT,    /* the command that goes before each rank's */
    /* Daemons must neither start nor call each other, since those connections would be bare. */
    NO_TREE,
    ROUTING,
    RADIX,
    TOPICS,
};

static const char *const names[][TOPICS][NAMES_MOST] = {
    [RS_MPI_OPEN_MPI_4] = {[METHOD] = {"plm"},
                           [AGENT] = {"plm_rsh_agent", "orte_rsh_agent", "pls_rsh_agent"},
                           [AGENT_OPTIONS] = {"plm_rsh_args"},
                           [RANK_AGENT] = {"orte_fork_agent"},
                           [NO_TREE] = {"plm_rsh_no_tree_spawn"},
                           [ROUTING] = {"routed"},
                           [RADIX] = {"routed_radix"}},
    [RS_MPI_OPEN_MPI_5] = {[METHOD] = {"plm"},
                           [AGENT] = {"plm_ssh_agent", "plm_rsh_agent", "prte_ssh_agent",
                                      "orte_rsh_agent", "pls_ssh_agent"},
                           [AGENT_OPTIONS] = {"plm_ssh_args", "plm_rsh_args"},
                           [RANK_AGENT] = {"odls_base_exec_agent"},
                           [NO_TREE] = {"plm_ssh_no_tree_spawn", "plm_rsh_no_tree_spawn"},
                           [RADIX] = {"rml_base_radix", "routed_radix"}},
    [RS_MPI_MPICH] = {[METHOD] = {"HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP", "-launcher", "-bootstrap"},
                      [AGENT] = {"HYDRA_LAUNCHER_EXEC", "HYDRA_BOOTSTRAP_EXEC", "-launcher-exec",
                                 "-bootstrap-exec"},
                      [AGENT_OPTIONS] = {"HYDRA_LAUNCHER_EXTRA_ARGS"}},
};

/* Within one of their jobs, every launcher leaves the starting of daemons to them. */
static const struct {
    const char *variable, *name;
} schedulers[] = {
    {"SLURM_JOBID", "Slurm"},
    {"PBS_ENVIRONMENT", "PBS"},
    {"LSB_JOBID", "LSF"},
    {"PE_HOSTFILE", "Grid Engine"},
};

static const struct rs_launch *launch;
static struct rs_parameters parameters;
static char *chosen[TOPICS];
static const char *starter;
static struct rs_spool ssh;

static bool is(const char *text, const char *word)
{
    return text && strcmp(text, word) == 0;
}

static const char *find_starter(const char *method)
{
    if (is(method, "ssh") || is(method, "rsh"))
        return NULL;
    if (method && method[0] != '^')
        return method;
    for (size_t i = 0; i < rs_countof(schedulers); i++)
        if (getenv(schedulers[i].variable))
            return schedulers[i].name;
    return NULL;
}

static void add_words(char *text)
{
    for (const char *word; (word = strsep(&text, " \t"));)
        if (*word)
            rs_spool_add_word(&ssh, word);
}

/* Open MPI takes the first of several that exists. If none does, running the last will say so. */
static void choose_open_mpi_agent(char *choices)
{
    char path[PATH_MAX];

    while (choices && (ssh.size == 0 || !rs_path_of_program(ssh.bytes, path))) {
        rs_spool_free(&ssh);
        add_words(strsep(&choices, ":"));
    }
}

static void choose_ssh(void)
{
    if (chosen[AGENT] && launch->family == RS_MPI_MPICH)
        rs_spool_add_word(&ssh, chosen[AGENT]);
    else if (chosen[AGENT])
        choose_open_mpi_agent(chosen[AGENT]);
    if (ssh.size == 0)
        rs_spool_add_word(
            &ssh, launch->family == RS_MPI_MPICH && is(chosen[METHOD], "rsh") ? "rsh" : "ssh");
    add_words(chosen[AGENT_OPTIONS]);
}

static char *find(enum topic topic, bool remove)
{
    return rs_parameter_find(&parameters, names[launch->family][topic], remove);
}

void rs_launcher_study(const struct rs_launch *wanted, const char *path, char **command)
{
    launch = wanted;
    parameters = (struct rs_parameters){launch->family, path, command};
    chosen[METHOD] = find(METHOD, false);
    chosen[RANK_AGENT] = find(RANK_AGENT, true);
    starter = find_starter(chosen[METHOD]);
    if (starter)
        return;
    if (launch->family == RS_MPI_MPICH)
        free(find(METHOD, true));
    for (enum topic topic = AGENT; topic < TOPICS; topic++)
        if (topic != RANK_AGENT)
            chosen[topic] = find(topic, true);
    choose_ssh();
}

const char *rs_launcher_starter(void)
{
    return starter;
}

const struct rs_spool *rs_launcher_ssh(void)
{
    return &ssh;
}

static bool set(enum topic topic, const char *value)
{
    return rs_parameter_set(&parameters, names[launch->family][topic], value);
}

static bool prepare_ranks(void)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct rs_spool agent = {0};

    if (launch->family == RS_MPI_MPICH)
        return rs_launch_prepare_mpich(launch);
    if (!rs_path_installed("bin", "ripstop", folder, path))
        return false;
    rs_spool_print(&agent, "%s run%s%s --%s%s", path, launch->all_traffic ? " --all-traffic" : "",
                   launch->no_check ? " --no-check" : "", chosen[RANK_AGENT] ? " " : "",
                   chosen[RANK_AGENT] ? chosen[RANK_AGENT] : "");

    bool done = set(RANK_AGENT, agent.bytes);
    rs_spool_free(&agent);
    return done;
}

static bool prepare_daemons(void)
{
    char folder[PATH_MAX], agent[PATH_MAX];

    return rs_path_installed("libexec", "ripstop-agent", folder, agent) && set(AGENT, agent) &&
           set(AGENT_OPTIONS, NULL) && set(NO_TREE, "1") && set(ROUTING, "radix") &&
           set(RADIX, "4096") && (launch->family != RS_MPI_MPICH || set(METHOD, "rsh")) &&
           (!launch->keyed || rs_launch_prepare_gate(launch, 0));
}

bool rs_launcher_prepare(void)
{
    return prepare_ranks() && (starter || prepare_daemons());
}
