/* The better of two kinds of network link fails under traffic, and heals. */
#include "channel/session.h"
#include "pipe.h"
#include "story.h"

#define CUT (60 * RS_SECOND)
/* Before the user would be warned. */
#define TIME_TO_FALL (4900 * RS_MILLISECOND)
/* The longest back-off, and a dial that was lost just before it. */
#define TIME_TO_RETURN (35 * RS_SECOND)

/* Every pair has work, and none is lost or left over. */
static void finish_work(void)
{
    sim_each_process(process)
    {
        for (unsigned other = 0; other < sim_process_count; other++)
            process->contacts[other].has_last_word = false;
    }
    sim_drain();
}

static void check_channel(const struct sim_process *process, const struct sim_process *other,
                          enum rs_link_kind kind)
{
    const struct rs_channel *channel = rs_node_find(&process->engine.node, &other->card);

    sim_check(channel && channel->lane.path && channel->lane.path->link->kind == kind,
              "p%u does not reach p%u over %s", process->number, other->number,
              rs_link_kind_name(kind));
    rs_list_each(member, &channel->session->paths) {
        const struct rs_path *path = rs_path_entry(member);

        sim_check(path->link->kind == kind || path->state != RS_PATH_UP,
                  "p%u keeps a link of another kind to p%u", process->number, other->number);
    }
}

static void check_all_use(enum rs_link_kind kind)
{
    sim_each_process(process)
    {
        sim_each_process(other)
        {
            if (other->host != process->host)
                check_channel(process, other, kind);
        }
    }
}

void sim_fall_and_return(void)
{
    sim_plan.settings.mpi_job = sim_one_in(2);
    finish_work();
    sim_work_for(30 * sim_plan.pace);
    check_all_use(sim_better_kind);

    /* Until now the network has insisted that nobody dials the worse kind. */
    sim_plan.troubles = SIM_KIND_CUTS;
    rs_time heals_at = sim_now + CUT;
    sim_kind_cut(sim_better_kind, heals_at, sim_one_in(2));
    sim_each_process(process)
    {
        sim_each_process(other)
        {
            sim_send(process, other, 0);
        }
    }
    sim_work_for(TIME_TO_FALL);
    check_all_use(sim_worse_kind);
    finish_work();
    sim_check(sim_now < heals_at, "the work waits for the better kind");

    sim_pass(heals_at - sim_now);
    sim_work_for(2 * RS_SECOND);
    sim_work_for(TIME_TO_RETURN);
    check_all_use(sim_better_kind);
    finish_work();
    sim_each_process(process)
    {
        sim_check(process->lines == 0, "p%u troubles its user", process->number);
    }
}
