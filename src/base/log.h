/* Lines for the user. They go to stderr because MPIs show no error text of a provider's. */
#ifndef RS_BASE_LOG_H
#define RS_BASE_LOG_H

#include "base/util.h"

enum { RS_LABEL_SIZE = 64, RS_LINE_SIZE = 1024 };

/* "HOST:PID" of this process. */
void rs_process_label(char label[RS_LABEL_SIZE]);

/* Writes "ripstop[HOST:PID]: TEXT" as one line, in one call, without raising SIGPIPE. */
void rs_say(const char *format, ...) RS_PRINTF(1, 2);

/* Adds to the string in `text`, and cuts it short rather than pass `size`. */
void rs_append(char *text, size_t size, const char *format, ...) RS_PRINTF(3, 4);

/* strerror for any thread. The text is static. */
const char *rs_errno_text(int error);

#endif
