/* What the applications do. */
#include "request.h"
#include "story.h"

enum { BURST_MOST = 40, FLOOD_MOST = 150, RECENT = 8 };

static struct sim_process *any_other(const struct sim_process *process)
{
    struct sim_process *other = sim_any_process();

    for (int tries = 0; tries < 2 && (other == process || other->life == SIM_GONE); tries++)
        other = sim_any_process();
    return other;
}

static void send_burst(struct sim_process *process, struct sim_process *to)
{
    for (uint64_t left = sim_spread(2, BURST_MOST); left > 0; left--)
        sim_send(process, to, sim_spread(0, rs_min(sim_plan.largest, RS_INJECT_SIZE)));
}

/* As an MPI does it: more than any credit, with a retry for ever, to a receiver that waits for
 * something else. */
static void flood(struct sim_process *process, struct sim_process *to)
{
    rs_time deadline = sim_last_moment();

    to->scheduler.sleepers++;
    for (uint64_t left = sim_below(FLOOD_MOST); left > 0; left--) {
        size_t size = rs_min(sim_plan.largest, RS_INJECT_SIZE) - sim_below(100);

        /* It may be killed while it waits. */
        for (rs_time waited = 0; process->life == SIM_RUNNING && !sim_send(process, to, size);
             waited = sim_wait_longer(waited))
            sim_check(sim_now < deadline, "p%u is blocked for good", process->number);
    }
    to->scheduler.sleepers--;
}

/* Cancels, claims or takes the region from an operation that is probably still under way. */
static void revisit(void)
{
    if (sim_operation_count == 0)
        return;

    unsigned age = sim_below(rs_min(sim_operation_count, RECENT));
    struct sim_operation *operation = sim_operations[sim_operation_count - 1 - age];
    if (operation->registered && sim_process_can_act(operation->other))
        sim_access_revoke(operation);
    else if (!sim_process_can_act(operation->process))
        return;
    else if (operation->state == SIM_CLAIMED)
        sim_claim(operation);
    else if (operation->state == SIM_PENDING && !operation->cancelled)
        sim_operation_cancel(operation);
}

void sim_work(void)
{
    struct sim_process *process = sim_any_process();
    struct sim_process *other = any_other(process);
    unsigned choice = sim_below(100);

    if (!sim_process_can_act(process))
        return;
    if (choice < 35)
        sim_send(process, other, sim_any_size());
    else if (choice < 60)
        sim_receive(process, sim_one_in(2) ? other : NULL);
    else if (choice < 66)
        sim_peek(process, sim_one_in(2) ? other : NULL);
    else if (choice < 88)
        sim_access(process, other, SIM_WRITE + sim_below(3));
    else if (choice < 96)
        revisit();
    else if (choice < 98)
        send_burst(process, other);
    else if (sim_one_in(8) && !sim_is_asking(process))
        flood(process, other);
    else
        process->scheduler.gathering = !process->scheduler.gathering;
}

static bool has_session(const struct sim_process *process, const struct sim_process *other)
{
    const struct rs_channel *channel = rs_node_find(&process->engine.node, &other->card);

    return channel && channel->session;
}

void sim_reach_out(void)
{
    sim_each_process(process)
    {
        if (process->host->firewall == SIM_OPEN || !sim_process_can_act(process))
            continue;
        sim_each_process(other)
        {
            if (other->host != process->host && other->life != SIM_GONE &&
                has_session(other, process) && !has_session(process, other))
                sim_send(process, other, 0);
        }
    }
}
