/* The names that a program asks to insert into an address vector, read and judged. Host names are
 * looked up here, so no lock may be held. */
#ifndef RS_FRONT_OFI_ADDRESS_CANDIDATE_H
#define RS_FRONT_OFI_ADDRESS_CANDIDATE_H

#include "core/core.h"

struct rs_candidate {
    union rs_name name;
    const char *fault; /* NULL if it can be inserted */
};

/* From the array of fi_av_insert. */
void rs_candidates_read(uint32_t format, const void *names, size_t count,
                        struct rs_candidate *candidates);

/* From the arguments of fi_av_insertsym: each service of the first node, then those of the next.
 * The format holds places, and neither count is 0. */
void rs_candidates_resolve(uint32_t format, const char *node, size_t node_count,
                           const char *service, size_t service_count,
                           struct rs_candidate *candidates);

#endif
