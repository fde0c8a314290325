/* Serves the job's desk on this host; see base/net/desk.h. */
#ifndef RS_CLI_LAUNCH_COMMON_CLERK_H
#define RS_CLI_LAUNCH_COMMON_CLERK_H

#include "base/config/key.h"
#include "base/net/desk.h"

struct rs_caller;

/* The request lasts until it is answered, and a NUL follows it. */
typedef void rs_clerk_handler(struct rs_caller *caller, enum rs_desk_request request,
                              const char *body, size_t size);

/* The clerk itself hands out the key, which stays in place. Without a handler, other requests get
 * an empty answer. Returns 0 or an errno. */
int rs_clerk_open(const char *name, const struct rs_key *key, rs_clerk_handler *handler);
/* Exactly once for each caller, who is gone afterwards. */
void rs_caller_answer(struct rs_caller *caller, const void *bytes, size_t size);

/* A listener of this type under a desk's name, or a negative errno. */
int rs_clerk_listen(const char *name, int type);
/* Its next caller, if that is this user or root; or else -1. */
int rs_clerk_admit(int listener);

#endif
