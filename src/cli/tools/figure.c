#include "cli/tools/figure.h"

#include <inttypes.h>
#include <stdio.h>

static struct rs_figure with_unit(double value, const char *unit)
{
    int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    struct rs_figure figure;

    snprintf(figure.text, sizeof figure.text, "%.*f%s", decimals, value, unit);
    return figure;
}

struct rs_figure rs_figure_number(double value)
{
    return with_unit(value, "");
}

struct rs_figure rs_figure_latency(double microseconds)
{
    if (microseconds < 1e3)
        return with_unit(microseconds, " us");
    return with_unit(microseconds / 1e3, " ms");
}

struct rs_figure rs_figure_bandwidth(double bytes_per_second)
{
    if (bytes_per_second < 1e6)
        return with_unit(bytes_per_second / 1e3, " kB/s");
    if (bytes_per_second < 1e9)
        return with_unit(bytes_per_second / 1e6, " MB/s");
    return with_unit(bytes_per_second / 1e9, " GB/s");
}

struct rs_figure rs_figure_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    struct rs_figure figure;
    size_t unit = 0;

    for (; unit + 1 < rs_countof(units) && bytes > 0 && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    snprintf(figure.text, sizeof figure.text, "%" PRIu64 " %s", bytes, units[unit]);
    return figure;
}
