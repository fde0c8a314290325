/* What the files of the fault suite share. */
#ifndef FAULTS_SUITE_H
#define FAULTS_SUITE_H

#include <string.h>

#include "cluster.h"
#include "member.h"

/* The test runs on h1, so these choose the link. */
#define LOCAL "h1"
#define REMOTE "h2"

/* The test's own node, and a member that it has exchanged cards with. */
struct duo {
    struct node *self;
    struct member *peer;
};

struct duo duo_open(const char *host);

/* The same with connected endpoints. The member accepts, and then closes its passive endpoint. */
struct duo duo_connect(const char *host);

/* Gives the member a new node, and makes the two each other's peer. */
struct duo duo_join(struct node *self, struct member *peer);

/* Small and large messages each way. The test speaks first, so it is the one that dials. */
void converse(struct duo duo);

/* The test's node has said once that it reaches the member over a link that matches. */
void check_link(const struct member *peer, const char *link);

/* The two converse over that link, and nobody complains. */
void check_runs(struct duo duo, const char *link);

/* The link that a peer on this host gets with no setting, or the one that tests/sctp has chosen. */
const char *usual_link(const char *host);

/* Tasks of general use. */
member_task stop_polling, resume_polling, answer_descriptors;

/* A send that completes only when the peer has it, and so can fail. */
void post_delivery(struct node *node, size_t size, uint64_t tag, struct op *op);

/* A receive that names the node's peer. */
void post_directed(struct node *node, size_t size, uint64_t tag, struct op *op);

#endif
