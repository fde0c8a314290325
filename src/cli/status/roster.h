/* Processes sorted into jobs, and whom each waits for. */
#ifndef RS_CLI_STATUS_ROSTER_H
#define RS_CLI_STATUS_ROSTER_H

#include "cli/status/status.h"

enum rs_activity {
    RS_ACTIVITY_WAITING,
    RS_ACTIVITY_FINALIZING,
    RS_ACTIVITY_BUSY,
    RS_ACTIVITY_COMMUNICATING,
    RS_ACTIVITY_UNKNOWN,
    RS_ACTIVITIES
};

enum rs_need_kind { RS_NEED_MESSAGE, RS_NEED_RECEIVE, RS_NEED_ACCESS, RS_NEED_COLLECTIVE };

/* Something unfinished that another process has to do. A blocked one waits for some of its needs,
 * and nothing tells which. */
struct rs_need {
    enum rs_need_kind kind;
    struct rs_actor *from; /* NULL if that one has given no answer */
    const json_t *entry;   /* the receive, message or call that shows it; may be NULL */
    struct rs_actor *waiter;
    const struct rs_need *next; /* among those with the same `from` */
};

struct rs_actor {
    json_t *process;
    json_t *peers;  /* from rs_status_sum_peers */
    long long rank; /* negative if it has none */
    enum rs_activity activity;
    bool hidden; /* its MPI's own shared memory joins it to others of its host */

    struct rs_need *needs;
    size_t need_count;
    const struct rs_need *owed; /* the first of the needs that others have of it */
    bool needs_anyone;
    bool stuck; /* it is blocked, and so is everyone whom it needs, and so on */

    /* Working space. */
    struct rs_actor *leader;
    size_t mark;
    bool explained;
};

/* The processes of one job, with any that it has spawned, in order of rank. */
struct rs_cast {
    struct rs_actor **actors;
    size_t count;
    size_t absent; /* ranks that are in no report, as far as that is known */
    bool whole;    /* it is known that there are none */
    bool hung;     /* every rank is stuck, and nothing is on its way */
};

struct rs_roster {
    struct rs_actor *actors;
    struct rs_actor **order;
    size_t count;
    json_t *by_name;
    struct rs_cast *casts;
    size_t cast_count;
};

struct rs_roster_key {
    char text[256];
};

/* roster.c. It holds a reference to each process. */
void rs_roster_init(struct rs_roster *roster, const json_t *processes);
void rs_roster_destroy(struct rs_roster *roster);
/* One of the asker's cast, by the name that its peers give it. NULL if none has answered to it. */
struct rs_actor *rs_roster_find(const struct rs_roster *roster, const struct rs_actor *asker,
                                const char *name);
/* What the ranks of one MPI_COMM_WORLD have in common, and a detail. */
struct rs_roster_key rs_world_key(const struct rs_actor *actor, const char *detail);
/* Whom a process means by a name. */
struct rs_roster_key rs_name_key(const struct rs_actor *actor, const char *name);

/* departed.c: adds a stand-in, marked "departed", for each rank that its peers have seen leave. */
void rs_add_departed(json_t *processes);

/* needs.c */

/* Finds the needs of a job's processes, which of those are stuck, and whether it hangs. */
void rs_cast_find_needs(struct rs_cast *cast, const struct rs_roster *roster);
/* Whether each has received all that the other has sent. Their answers may be of different times,
 * and this also shows that nothing passed between those. */
bool rs_actors_are_level(const struct rs_actor *a, const struct rs_actor *b);

#endif
