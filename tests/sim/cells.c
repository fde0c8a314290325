#include "cells.h"

#include <stdio.h>

#include "process.h"

static const char *const states[RS_STATES] = {
    "active",      "connecting",   "recovering",  "idle",   "parked",
    "local-close", "remote-close", "close-acked", "closed", "failed"};
static const char *const events[RS_EVENTS] = {"demand", "link-up",    "links-lost", "retired",
                                              "close",  "peer-close", "peer-left",  "acked",
                                              "moot",   "fault"};

static bool reached[RS_STATES][RS_EVENTS];

static void observe(enum rs_channel_state state, enum rs_channel_event event)
{
    sim_trace("p%u: %s while %s", sim_current->number, events[event], states[state]);
    sim_check(rs_state_expects(state, event), "%s is not expected while %s", events[event],
              states[state]);
    reached[state][event] = true;
}

void sim_cells_watch(void)
{
    rs_state_observer = observe;
}

bool sim_cells_all_reached(void)
{
    bool all = true;

    for (unsigned state = 0; state < RS_STATES; state++) {
        for (unsigned event = 0; event < RS_EVENTS; event++) {
            if (!rs_state_expects(state, event) || reached[state][event])
                continue;
            printf("never reached: %s while %s\n", events[event], states[state]);
            all = false;
        }
    }
    return all;
}
