/* A team is the members of one group, as endpoints of this process, and a call is one collective
 * that all of them make, with what a serial model says that each must get. */
#ifndef COLLECTIVE_TEAM_H
#define COLLECTIVE_TEAM_H

#include <rdma/fi_collective.h>

#include "api/atomic_model.h"

#define KINDS (FI_GATHER + 1U)

enum { MEMBERS_MOST = 17 };

struct member {
    struct node *node;
    struct fid_eq *eq;
    struct fid_mc *group;
};

struct team {
    size_t size;
    struct member members[MEMBERS_MOST];
};

/* An endpoint with FI_COLLECTIVE and an event queue. Options may be NULL. */
struct member member_open(const struct node_options *options);
void member_close(struct member *member);
/* Starts to join the addresses from 0 to one less than the size. */
void member_join(struct member *member, size_t size);
/* Waits for the end of the join, and returns its error or 0. */
int member_joined(struct member *member);

/* Members whose addresses are their ranks, in no group yet. */
struct team team_open(size_t size, const struct node_options *options);
/* Puts them all in a new group. Any earlier one is the caller's to close. */
void team_join(struct team *team);
void team_leave(struct team *team);
void team_close(struct team *team);

/* The node dials a bystander while no descriptor is to be had, and so gives up its one link, whose
 * other end is in this process too. */
void park_only_link(struct node *node, struct node *bystander);

struct call {
    enum fi_collective_op kind;
    size_t count;
    const struct atomic_type *type; /* FI_UINT32 if NULL */
    enum fi_op op;
    size_t root;
    bool in_place;

    size_t members;
    uint8_t *inputs[MEMBERS_MOST], *results[MEMBERS_MOST], *memory[2 * MEMBERS_MOST];
    uint8_t *wanted[MEMBERS_MOST];
    struct op ops[MEMBERS_MOST];
};

/* Draws the inputs, and works out the results. */
void call_prepare(struct call *call, size_t members, uint64_t seed);
void call_post(struct call *call, const struct member *member, size_t rank);
void call_post_all(struct call *call, const struct team *team);
/* Waits for every member, compares the results with the model, and frees the buffers. */
void call_check(struct call *call);
void call_free(struct call *call);
/* All of those in turn. */
void call_run(struct call call, const struct team *team);

#endif
