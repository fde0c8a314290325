#include "cli/check/report/map.h"

#include <stdio.h>

#include "cli/tools/tool.h"

/* Speeds run from pale to dark in one family and faults have other hues, so that the map also reads
 * in grey and with red-green colour blindness. */
const struct rs_shade_style rs_shade_styles[RS_SHADE_NONE + 1] = {
    [RS_SHADE_USUAL] = {'.', NULL, "within 2x of usual", 152, "#cfe8e4", false},
    [RS_SHADE_SLOWER] = {'-', NULL, "2-7x worse", 229, "#fbeaa0", false},
    [RS_SHADE_SLOW] = {'+', NULL, "7-20x worse", 215, "#f7b267", false},
    [RS_SHADE_SLOWEST] = {'#', NULL, "over 20x worse", 166, "#d9621e", true},
    [RS_SHADE_ONE_WAY] = {'>', "one-way", "cannot dial", 26, "#2f6fce", true},
    [RS_SHADE_FAILED] = {'F', "failed", "Ripstop failed", 240, "#555555", true},
    [RS_SHADE_BLACK_HOLE] = {'M', "MTU", "MTU black hole", 91, "#7b3294", true},
    [RS_SHADE_UNREACHABLE] = {'X', "blocked", "unreachable", 124, "#a50f15", true},
    [RS_SHADE_NONE] = {' ', "", "", 0, "#f4f4f4", false},
};

const char *rs_metric_title(enum rs_metric metric)
{
    return metric == RS_METRIC_LATENCY ? "latency in us" : "bandwidth in MB/s";
}

static void label_groups(struct rs_map *map, bool by_host)
{
    const struct rs_survey *survey = map->survey;

    for (size_t group = 0; group < map->side; group++) {
        uint32_t first = survey->size, last = 0;

        for (uint32_t rank = 0; rank < survey->size; rank++) {
            if (map->group_of[rank] != group)
                continue;
            if (first == survey->size)
                first = last = rank;
            if (!by_host || survey->members[rank].host > survey->members[last].host)
                last = rank;
        }
        const char *name = survey->members[first].host_name;
        char *label = map->labels[group];

        map->first_rank[group] = first;
        if (first == last)
            snprintf(label, RS_MAP_LABEL_SIZE, "%s", name);
        else if (by_host)
            snprintf(label, RS_MAP_LABEL_SIZE, "%s..%s", name, survey->members[last].host_name);
        else
            snprintf(label, RS_MAP_LABEL_SIZE, "ranks %u-%u", first, last);
    }
}

struct rs_map *rs_map_new(const struct rs_survey *survey, size_t side_most)
{
    struct rs_map *map = rs_tool_calloc(1, sizeof *map);
    bool by_host = survey->size > side_most && survey->host_count > 1;
    size_t units = by_host ? survey->host_count : survey->size;
    size_t per_group = (units + side_most - 1) / side_most;

    map->survey = survey;
    map->side = (units + per_group - 1) / per_group;
    for (uint32_t rank = 0; rank < survey->size; rank++)
        map->group_of[rank] = (uint8_t)((by_host ? survey->members[rank].host : rank) / per_group);
    label_groups(map, by_host);
    return map;
}

static struct rs_tile speed_tile(struct rs_speed speed, struct rs_speed reference,
                                 enum rs_metric metric)
{
    bool latency = metric == RS_METRIC_LATENCY;
    double value = latency ? speed.latency_us : speed.bytes_per_second;

    if (value <= 0)
        return (struct rs_tile){RS_SHADE_NONE, 0};
    double times = latency ? value / reference.latency_us : reference.bytes_per_second / value;
    int steps = (times > 2) + (times > 7) + (times > 20);

    return (struct rs_tile){(enum rs_shade)steps, latency ? value : value / 1e6};
}

static struct rs_tile tile_of(const struct rs_map *map, const struct rs_rail *rail,
                              enum rs_metric metric, uint32_t from, uint32_t to)
{
    static const enum rs_shade faults[] = {
        [RS_VERDICT_ABSENT] = RS_SHADE_NONE,
        [RS_VERDICT_FAILED] = RS_SHADE_FAILED,
        [RS_VERDICT_BLACK_HOLE] = RS_SHADE_BLACK_HOLE,
        [RS_VERDICT_UNREACHABLE] = RS_SHADE_UNREACHABLE,
    };
    const struct rs_survey *survey = map->survey;
    const struct rs_cell *cell = rs_cell_of(survey, rail, from, to);
    enum rs_pair_verdict verdict = rs_verdict_of(survey, rail, from, to);

    if (!rs_verdict_can_talk(verdict))
        return (struct rs_tile){faults[verdict], 0};
    if (rail->local)
        return speed_tile(cell->speed, rail->usual, metric);
    if (cell->probe != RS_PROBE_PASSED)
        return (struct rs_tile){RS_SHADE_ONE_WAY, 0};
    /* The members of a host compete for its link, so for hosts the link's best figure is shown. */
    bool by_host = map->side < survey->size;

    return speed_tile(by_host ? *rs_link_of(survey, rail, from, to) : cell->speed, survey->best,
                      metric);
}

static bool is_worse(struct rs_tile tile, struct rs_tile than, enum rs_metric metric)
{
    if (tile.shade == RS_SHADE_NONE || than.shade == RS_SHADE_NONE)
        return than.shade == RS_SHADE_NONE;
    if (tile.shade != than.shade)
        return tile.shade > than.shade;
    return metric == RS_METRIC_LATENCY ? tile.value > than.value : tile.value < than.value;
}

void rs_map_paint(struct rs_map *map, const struct rs_rail *rail, enum rs_metric metric)
{
    for (size_t row = 0; row < map->side; row++)
        for (size_t column = 0; column < map->side; column++)
            map->tiles[row][column] = (struct rs_tile){RS_SHADE_NONE, 0};
    for (uint32_t from = 0; from < map->survey->size; from++) {
        for (uint32_t to = 0; to < map->survey->size; to++) {
            struct rs_tile *shown = &map->tiles[map->group_of[from]][map->group_of[to]];
            struct rs_tile tile = tile_of(map, rail, metric, from, to);

            if (is_worse(tile, *shown, metric))
                *shown = tile;
        }
    }
}
