/* The text of this thread's latest failure, and the phrases that failures share. */
#ifndef RS_JOB_ERROR_H
#define RS_JOB_ERROR_H

#include <errno.h>

#include "base/text.h"

enum { RS_JOB_ERROR_SIZE = 512, RS_RANKS_TEXT_SIZE = 128 };

/* Sets the text, whose arguments may include the previous one. */
void rs_job_explain(const char *format, ...) RS_PRINTF(1, 2);

/* Sets the text and yields the error negated. A macro, so that analysers see it is not 0. */
#define rs_job_fail(error, ...) (rs_job_explain(__VA_ARGS__), -(error))
#define rs_job_no_memory() rs_job_fail(ENOMEM, "out of memory")

/* Writes "rank 3" or "ranks 1, 4-7" for the marked ones, cut short with a count if they are many.
 * Returns how many are marked. */
size_t rs_ranks_text(const bool *marked, size_t size, char text[RS_RANKS_TEXT_SIZE]);

#endif
