#include "cells.h"

#include <inttypes.h>
#include <stdio.h>

#include "story.h"

static const char *const milestones[SIM_MILESTONES] = {
    [SIM_KEPT_LINK] = "a session on the link of its request",
    [SIM_MOVED_LANE] = "a lane that moves to a local link",
    [SIM_REVOKED_READ] = "the revoking of a grant to read",
    [SIM_REVOKED_WRITE] = "the revoking of a grant to write"};

/* What is reached less often than this is reached by luck, and the next change may lose it. */
enum { OFTEN = 10, RULES_MOST = 64 };

static uint64_t reached[RULES_MOST][RS_STATES], passed[SIM_MILESTONES];

static void observe(enum rs_channel_state state, enum rs_channel_event event,
                    const struct rs_state_rule *rule)
{
    sim_trace("p%u: \"%s\" while %s", sim_current->number, rs_event_names[event],
              rs_state_names[state]);
    sim_check(rule->states, "\"%s\" is not expected while %s", rs_event_names[event],
              rs_state_names[state]);
    assert(rule - rs_state_rules < RULES_MOST);
    reached[rule - rs_state_rules][state]++;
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

    for (unsigned i = 0; rs_state_rules[i].states; i++) {
        for (unsigned state = 0; state < RS_STATES; state++) {
            if (!(rs_state_rules[i].states & 1U << state) || reached[i][state] >= OFTEN)
                continue;
            printf("reached only %" PRIu64 " times: rule %u, for \"%s\" while %s\n",
                   reached[i][state], i, rs_event_names[__builtin_ctz(rs_state_rules[i].events)],
                   rs_state_names[state]);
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
