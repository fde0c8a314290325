/* What all parts of the simulator share: the plan of a run, chance, virtual time and the verdict.
 */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "base/config/settings.h"

/* A run has only some of these, so that one kind of trouble does not always mask another. */
enum sim_trouble {
    SIM_RESETS = 1 << 0,
    SIM_SILENCES = 1 << 1,
    SIM_OUTAGES = 1 << 2,
    SIM_STOPS = 1 << 3,
    SIM_PARKING = 1 << 4,
    SIM_EMFILE = 1 << 5,
    SIM_FIREWALL = 1 << 6,
    SIM_CLOSES = 1 << 7,
    SIM_DEPARTURES = 1 << 8,
    SIM_KILLS = 1 << 9,
    SIM_BLACKOUTS = 1 << 10,
    SIM_NO_MEMORY = 1 << 11,
    SIM_TROUBLE_KINDS = 12,

    /* These can make a channel fail although both its ends live. */
    SIM_FATAL = SIM_BLACKOUTS | SIM_NO_MEMORY,
    /* These can hold back the news of a death or a close. */
    SIM_DELAYING = SIM_SILENCES | SIM_OUTAGES | SIM_STOPS | SIM_EMFILE | SIM_FIREWALL | SIM_FATAL,
};

struct sim_plan {
    unsigned troubles;
    struct rs_settings settings;
    rs_time latency, pace; /* of the network, and between the application's calls */
    size_t largest;        /* payload */
};

extern struct sim_plan sim_plan;
extern rs_time sim_now;
extern bool sim_tracing;
/* Faults are injected only while this is set. */
extern bool sim_stormy;

static inline bool sim_has(unsigned troubles)
{
    return sim_plan.troubles & troubles;
}

/* Plays one seed with the troubles it draws from those allowed. */
void sim_run(uint64_t seed, unsigned allowed);
/* The same with default settings and no trouble but one long outage. */
void sim_run_outage(uint64_t seed);

/* Ends the run as failed. */
_Noreturn void sim_fail(const char *format, ...) RS_PRINTF(1, 2);
void sim_print(const char *format, ...) RS_PRINTF(1, 2);
#define sim_check(condition, ...) (rs_likely(condition) ? (void)0 : sim_fail(__VA_ARGS__))
#define sim_trace(...) (rs_unlikely(sim_tracing) ? sim_print(__VA_ARGS__) : (void)0)

void sim_seed(uint64_t seed);
uint64_t sim_random(void);
uint64_t sim_below(uint64_t bound);
bool sim_one_in(uint64_t count);
/* Both ends included. Each order of magnitude is about as likely as any other. */
uint64_t sim_spread(uint64_t least, uint64_t most);

/* All zeros but `fire` is a timer that is not set. */
struct sim_timer {
    void (*fire)(struct sim_timer *timer);
    rs_time due;
    size_t slot;
};

void sim_clock_reset(void);
/* Makes it fire no later than this. */
void sim_timer_set(struct sim_timer *timer, rs_time due);
void sim_timer_cancel(struct sim_timer *timer);
/* Fires all that falls due within this span, and moves the clock to its end. */
void sim_pass(rs_time span);

#endif
