/* The core: all that a front end may use, and the only header of ours beyond base/ that it
 * includes. It is internal, and promises nothing to users. */
#ifndef RS_CORE_CORE_H
#define RS_CORE_CORE_H

#include "core/worker.h"
#include "engine/engine.h"

#endif
