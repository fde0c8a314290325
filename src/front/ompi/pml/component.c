/* How our PML comes to carry a job, or leaves it to the fallback.
 *
 * Ranks must all decide alike, but Open MPI chooses a PML before they can hear of each other. So
 * ob1 is always chosen, and each rank only publishes whether it could do better. Open MPI enables
 * its PML after it has exchanged such news, and then we take the place of ob1, or all leave it be.
 * Open MPI's own monitoring PML steps in the same way. */
#include "front/ompi/component.h"

#include <dlfcn.h>
#include <stdio.h>

#include "base/config/parse.h"
#include "base/config/rank.h"
#include "front/ompi/pml/pml.h"
#include "openmpi/exchange.h"

/* What we have replaced of ob1's. */
static struct {
    int (*enable)(bool enable);
    int (*finalize)(void);
} ob1;

static bool carrying, has_declined;
static char reason[RS_LINE_SIZE]; /* why this rank declines, if it does */

bool rs_pml_carries_job(void)
{
    return carrying;
}

static void announce(const char *news)
{
    const char *setting = getenv("FI_RIPSTOP_VERBOSE");
    bool verbose = false;

    if (setting && rs_parse_bool(setting, &verbose) && verbose && rs_launcher_rank() <= 0)
        rs_say("%s%s", news, carrying ? "" : reason);
}

static void announce_refusal(void)
{
    announce("Ripstop's PML and collectives decline this job, and pml ob1 carries it: ");
}

/* What a job can ask of a known build, and we do not offer. */
static const char *unmet_need(void)
{
    const struct rs_ompi_component *accelerator =
        rs_ompi_symbol("opal_accelerator_base_selected_component");

    if (rs_ompi_flag("ompi_ftmpi_enabled"))
        return "the job uses fault tolerance (ULFM)";
    if (rs_ompi_flag("ompi_use_sparse_group_storage"))
        return "the job uses sparse groups";
    if (accelerator && accelerator->name[0] && strcmp(accelerator->name, "null") != 0)
        return "Open MPI has found a GPU, whose memory the job may send from";
    return NULL;
}

/* Only another job's are news. */
static int add_processes(struct rs_ompi_process **processes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct rs_ompi_name name = processes[i]->name;

        if (name.job != rs_ompi.self()->name.job && !rs_rank_is_joined_by(name)) {
            rs_say("rank %u of the job to connect with does not run on Ripstop's PML; start both "
                   "jobs by 'ripstop run', with the same Open MPI",
                   name.rank);
            return RS_OMPI_ERR_UNREACH;
        }
    }
    return 0;
}

static int remove_processes(RS_UNUSED struct rs_ompi_process **processes, RS_UNUSED size_t count)
{
    return 0;
}

static int dump(RS_UNUSED struct rs_ompi_comm *comm, RS_UNUSED int verbose)
{
    return 0;
}

static void take_over(void)
{
    static const struct rs_ompi_pml_calls calls = {
        rs_pml_irecv_init, rs_pml_irecv,   rs_pml_recv,   rs_pml_isend_init,
        rs_pml_isend,      rs_pml_send,    rs_pml_iprobe, rs_pml_probe,
        rs_pml_start,      rs_pml_improbe, rs_pml_mprobe, rs_pml_imrecv,
        rs_pml_mrecv,      dump,
    };
    struct rs_ompi_pml_life *life = rs_ompi.pml;

    life->add_processes = add_processes;
    life->remove_processes = remove_processes;
    life->add_comm = rs_comm_add;
    life->remove_comm = rs_comm_remove;
    memcpy((char *)(life + 1) + (rs_ompi.major == 5 ? sizeof(rs_ompi_function *) : 0), &calls,
           sizeof calls);
    rs_pml_take_waits(true);
    rs_ompi.register_progress(rs_pml_progress);
    /* We yield when others want the core, and Open MPI would do so once more at every poll. */
    *rs_ompi.yields = false;
    carrying = true;
}

static bool all_are_willing(void)
{
    struct rs_ompi_name name = rs_ompi.self()->name;

    /* Where each question would cross the network, Open MPI too compares only with the first. */
    uint32_t asked = rs_ompi_has_all_data() ? (uint32_t)rs_ompi.world_size() : 1;

    if (!rs_rank.worker)
        return false;
    for (name.rank = 0; name.rank < asked; name.rank++) {
        if (!rs_rank_is_joined_by(name)) {
            snprintf(reason, sizeof reason, "rank %u cannot use them", name.rank);
            return false;
        }
    }
    return true;
}

static int enable(bool on)
{
    rs_ompi.pml->enable = ob1.enable;
    if (!all_are_willing()) {
        has_declined = true;
        rs_rank_close();
        announce_refusal();
        return ob1.enable(on);
    }
    take_over();
    announce("Ripstop's PML and collectives carry this job");
    return 0;
}

static int finalize(void)
{
    if (carrying) {
        rs_ompi.unregister_progress(rs_pml_progress);
        rs_pml_take_waits(false);
    }
    carrying = false;
    rs_rank_close();
    return ob1.finalize();
}

/* Open MPI unloads a component that it has not chosen. */
static void stay_loaded(void)
{
    Dl_info library;

    if (dladdr(&ob1, &library))
        dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

/* As it closes, btl ofi makes this one call, and then sleeps for a second to spare another
 * provider.
 */
static void spare_the_last_second(void)
{
    struct rs_ompi_component *btl = rs_ompi_symbol("mca_btl_ofi_component");
    int (*close)(void) = rs_ompi_symbol("opal_common_ofi_close");

    if (btl && close && rs_listener_of_open_mpi())
        btl->close = close;
}

/* Open MPI closes us just after its choice, when ob1 has opened its transports. */
static int stand_by(void)
{
    if (has_declined || !rs_ompi_load(reason)) {
        /* That takes none of its layouts, and spares the others a long wait. */
        if (rs_ompi.major == 5)
            rs_rank_publish();
        announce_refusal();
        return 0;
    }
    if (strcmp(rs_ompi.chosen_pml->base.name, "ob1") != 0 ||
        rs_ompi.chosen_pml->finalize == finalize)
        return 0;

    const char *need = unmet_need();
    snprintf(reason, sizeof reason, "%s", need ? need : "this rank could not open an endpoint");
    stay_loaded();
    spare_the_last_second();
    if (!need)
        rs_rank_open();
    rs_rank_publish();
    ob1.enable = rs_ompi.pml->enable;
    ob1.finalize = rs_ompi.chosen_pml->finalize;
    rs_ompi.pml->enable = enable;
    rs_ompi.chosen_pml->finalize = finalize;
    return 0;
}

struct rs_ompi_pml_component mca_pml_ripstop_component = {
    .base = {RS_COMPONENT("pml"), .framework_version = {2, 0, 0}, .close = stand_by},
};
