/* What a test, and every process that it starts, has written to stderr. */
#ifndef SUPPORT_LOG_H
#define SUPPORT_LOG_H

#include <stddef.h>

/* For the runner: start an empty log, point stderr at it, copy it to stderr. */
void log_open(void);
void log_capture(void);
void log_show(void);

/* How many lines match the extended regular expression that the format makes. */
size_t log_count(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* How many of the provider's lines tell of trouble, rather than of a link in use or back. */
size_t log_count_complaints(void);

#endif
