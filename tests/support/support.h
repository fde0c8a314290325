/* All that a test at the libfabric API needs. */
#ifndef SUPPORT_SUPPORT_H
#define SUPPORT_SUPPORT_H

#include "support/buffer.h"
#include "support/check.h"
#include "support/connection.h"
#include "support/log.h"
#include "support/message.h"
#include "support/node.h"
#include "support/process.h"
#include "support/runner.h"
#include "support/wait.h"

#endif
