/* The core: all that a front end may use, and the only header of ours beyond base/ that it
 * includes. It is internal, and promises nothing to users. Flags and error codes are libfabric's.
 *
 * A front end opens a worker, a listener and an engine, and hands the engine's card to its peers.
 * Every later call goes between rs_worker_enter and rs_worker_leave. It knows peers, and never a
 * channel or a link; scripts/check-layers holds it to that. */
#ifndef RS_CORE_CORE_H
#define RS_CORE_CORE_H

#include "coll/collective.h"       /* groups and their collectives */
#include "core/bell.h"             /* blocking until something has happened */
#include "core/commons.h"          /* what the ranks of a host share */
#include "core/endpoint.h"         /* opening and closing engines; peers by name */
#include "core/name_table.h"       /* numbers for cards and socket addresses */
#include "core/worker.h"           /* the lock, polling and listeners */
#include "engine/describe.h"       /* naming a peer to `ripstop status` */
#include "engine/engine.h"         /* sends, receives, probes, RMA and their completion */
#include "engine/rma/arithmetic.h" /* which atomics and reductions there are */

#endif
