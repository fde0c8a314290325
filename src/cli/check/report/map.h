/* The heat map of a survey, in no particular medium. Its rows and columns are members if they fit,
 * or else hosts, or else runs of hosts. A tile shows the worst of what it covers. */
#ifndef RS_CLI_CHECK_REPORT_MAP_H
#define RS_CLI_CHECK_REPORT_MAP_H

#include "cli/check/survey/survey.h"
#include "cli/tools/figure.h"

enum { RS_MAP_SIDE_MOST = 50, RS_MAP_LABEL_SIZE = 2 * RS_LABEL_SIZE + 16 };

enum rs_metric { RS_METRIC_LATENCY, RS_METRIC_BANDWIDTH, RS_METRICS };

/* The first four say how many times worse than the best rail's usual figure. */
enum rs_shade {
    RS_SHADE_USUAL,
    RS_SHADE_SLOWER,
    RS_SHADE_SLOW,
    RS_SHADE_SLOWEST,
    RS_SHADE_ONE_WAY,
    RS_SHADE_FAILED,
    RS_SHADE_BLACK_HOLE,
    RS_SHADE_UNREACHABLE,
    RS_SHADE_NONE,
};

struct rs_shade_style {
    char mark;        /* tells shades apart without colour */
    const char *word; /* stands in a tile in place of a figure; NULL if there is a figure */
    const char *meaning;
    uint8_t terminal_colour;
    const char *colour;
    bool is_dark;
};

extern const struct rs_shade_style rs_shade_styles[RS_SHADE_NONE + 1];

struct rs_tile {
    enum rs_shade shade;
    double value; /* in the metric's unit; 0 if there is none */
};

struct rs_map {
    const struct rs_survey *survey;
    size_t side;
    uint8_t group_of[RS_SURVEY_MEMBERS_MOST]; /* by rank */
    uint32_t first_rank[RS_MAP_SIDE_MOST];
    char labels[RS_MAP_SIDE_MOST][RS_MAP_LABEL_SIZE];
    struct rs_tile tiles[RS_MAP_SIDE_MOST][RS_MAP_SIDE_MOST]; /* from the row to the column */
};

/* Lays out at most `side_most` rows. The caller frees it. */
struct rs_map *rs_map_new(const struct rs_survey *survey, size_t side_most);
void rs_map_paint(struct rs_map *map, const struct rs_rail *rail, enum rs_metric metric);

/* Pairs within hosts have a map only when there are no others. */
static inline bool rs_rail_has_map(const struct rs_survey *survey, const struct rs_rail *rail)
{
    return !rail->local || survey->host_count == 1;
}

/* "latency in us" */
const char *rs_metric_title(enum rs_metric metric);

#endif
