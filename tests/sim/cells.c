#include "cells.h"

#include <inttypes.h>
#include <stdio.h>

#include "story.h"

static const char *const states[RS_STATES] = {
    "active",      "connecting",   "recovering",  "idle",   "parked",
    "local-close", "remote-close", "close-acked", "closed", "failed"};
static const char *const events[RS_EVENTS] = {"demand", "link-up",    "links-lost", "retired",
                                              "close",  "peer-close", "peer-left",  "acked",
                                              "moot",   "fault"};

static const char *const milestones[SIM_MILESTONES] = {
    [SIM_KEPT_LINK] = "a session on the link of its request",
    [SIM_MOVED_LANE] = "a lane that moves to a local link",
    [SIM_REVOKED_READ] = "the recall of a loan to read",
    [SIM_REVOKED_WRITE] = "the recall of a loan to write"};

/* What is reached less often than this is reached by luck, and the next change may lose it. */
enum { OFTEN = 10 };

static uint64_t reached[RS_STATES][RS_EVENTS], passed[SIM_MILESTONES];

static void observe(enum rs_channel_state state, enum rs_channel_event event)
{
    sim_trace("p%u: %s while %s", sim_current->number, events[event], states[state]);
    sim_check(rs_state_expects(state, event), "%s is not expected while %s", events[event],
              states[state]);
    reached[state][event]++;
    sim_disturb_at(state, event);
}

void sim_cells_watch(void)
{
    rs_state_observer = observe;
}

void sim_milestone(enum sim_milestone milestone)
{
    passed[milestone]++;
}

bool sim_cells_all_reached(void)
{
    bool all = true;

    for (unsigned state = 0; state < RS_STATES; state++) {
        for (unsigned event = 0; event < RS_EVENTS; event++) {
            if (!rs_state_expects(state, event) || reached[state][event] >= OFTEN)
                continue;
            printf("reached only %" PRIu64 " times: %s while %s\n", reached[state][event],
                   events[event], states[state]);
            all = false;
        }
    }
    for (unsigned i = 0; i < SIM_MILESTONES; i++) {
        if (passed[i] >= OFTEN)
            continue;
        printf("reached only %" PRIu64 " times: %s\n", passed[i], milestones[i]);
        all = false;
    }
    return all;
}
