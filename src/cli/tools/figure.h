/* Measured figures as people read them: three significant digits, and a unit. */
#ifndef RS_CLI_TOOLS_FIGURE_H
#define RS_CLI_TOOLS_FIGURE_H

#include "base/util.h"

/* Returned by value, so that a call can be an argument of printf. */
struct rs_figure {
    char text[32];
};

struct rs_figure rs_figure_number(double value);
struct rs_figure rs_figure_latency(double microseconds);
/* In powers of 1000, as networks are rated. */
struct rs_figure rs_figure_bandwidth(double bytes_per_second);
/* Exact, in the largest power of 1024 that divides it. */
struct rs_figure rs_figure_size(uint64_t bytes);

#endif
