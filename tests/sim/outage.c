/* Outages that are too long to wait for on a real clock. */
#include "pipe.h"
#include "story.h"

#define OUTAGE (150 * RS_SECOND)
#define REJECTION (60 * RS_SECOND)

enum { CALLS = 30 };

void sim_work_for(rs_time span)
{
    for (unsigned call = 0; call < CALLS; call++) {
        struct sim_process *process = sim_any_process();
        struct sim_process *other = sim_any_process();

        if (sim_one_in(3))
            sim_receive(process, other);
        else if (sim_one_in(3))
            sim_access(process, other, SIM_WRITE + sim_below(3));
        else
            sim_send(process, other, sim_any_size());
        sim_pass(span / CALLS);
    }
}

static void cut_all(rs_time span)
{
    for (unsigned host = 0; host < sim_host_count; host++)
        for (unsigned i = 0; i < sim_hosts[host].address_count; i++)
            sim_address_cut(&sim_hosts[host].addresses[i], sim_now + span);
}

static unsigned remote_peers(const struct sim_process *process)
{
    unsigned count = 0;

    sim_each_process(other)
    {
        count += other->host != process->host;
    }
    return count;
}

/* Every pair has met, and nothing is left to do. */
static void fall_idle(void)
{
    sim_drain();
    sim_pass(10 * RS_SECOND);
    sim_each_process(process)
    {
        process->dials = 0;
        for (unsigned other = 0; other < sim_process_count; other++)
            process->contacts[other].has_last_word = false;
    }
}

static void check_lines(unsigned for_each_peer)
{
    sim_each_process(process)
    {
        sim_check(process->lines == for_each_peer * remote_peers(process), "p%u says %u lines",
                  process->number, process->lines);
    }
}

static void idle_outage(void)
{
    fall_idle();
    cut_all(OUTAGE);
    sim_pass(OUTAGE - RS_SECOND);
    /* After 5 s, one minute and two. */
    check_lines(3);
}

static void busy_outage(void)
{
    sim_work_for(CALLS * sim_plan.pace);
    cut_all(OUTAGE);
    sim_work_for(OUTAGE);
}

/* Work comes when the outage is older than the time-out, and has that long again. */
static void outage_beyond_the_time_out(void)
{
    rs_time idle = sim_plan.settings.peer_timeout + OUTAGE;

    fall_idle();
    cut_all(idle + OUTAGE);
    sim_pass(idle);
    check_lines(7);
    sim_each_process(process)
    {
        unsigned most = remote_peers(process) * SIM_ADDRESSES_MOST * (idle / (5 * RS_SECOND));

        sim_check(process->dials <= most, "p%u dials %u times", process->number, process->dials);
    }
    sim_work_for(OUTAGE);
}

static void set_firewalls(bool rejecting)
{
    for (unsigned host = 0; host < sim_host_count; host++)
        sim_hosts[host].firewall = rejecting ? SIM_REJECTS : SIM_OPEN;
}

static void rejection(void)
{
    sim_plan.settings.mpi_job = true;
    fall_idle();
    set_firewalls(true);
    rs_list_each(member, &sim_ends) {
        struct sim_end *end = rs_container_of(member, struct sim_end, in_all);

        if (end->other && !end->closed && end->address)
            sim_end_reset(end);
    }
    sim_work_for(REJECTION);
    set_firewalls(false);
}

void sim_long_outage(void)
{
    static void (*const stories[])(void) = {idle_outage, busy_outage, outage_beyond_the_time_out,
                                            rejection};

    /* This allows warnings, and excuses no error. */
    sim_plan.troubles = SIM_OUTAGES;
    sim_plan.settings.mpi_job = sim_one_in(2);
    stories[sim_below(rs_countof(stories))]();
}
