#include <stdlib.h>
#include <string.h>

#include "cli/check/report/map.h"
#include "cli/check/report/report.h"
#include "cli/check/report/wording.h"

/* Lengths are in pixels. Text cannot be measured here, so widths are generous guesses. */
enum {
    MARGIN = 20,
    LINE = 18,
    CHARACTER = 7,
    WIDTH_LEAST = 760,
    MAP_WIDTH = 400,
    FIGURE_TILE_WIDTH = 60,
    FIGURE_TILE_HEIGHT = 24,
    SIDE_WITH_FIGURES = 8,
    LABEL_MOST = 24,
    SMALL_LINE = 11,
    FINDINGS_MOST = 12,
};

struct picture {
    FILE *out; /* NULL while only the height is being found */
    struct rs_map *map;
    bool figures;
    int tile_width, tile_height, label_width, panel_width, width;
    int y;
    bool used[RS_SHADE_NONE + 1];
};

#define draw(picture, ...) ((picture)->out ? (void)fprintf((picture)->out, __VA_ARGS__) : (void)0)

static void draw_escaped(struct picture *p, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("<>&\"'", text[i]))
            draw(p, "&#%d;", text[i]);
        else
            draw(p, "%c", text[i]);
    }
}

static void draw_text(struct picture *p, int x, int y, const char *attributes, const char *text)
{
    draw(p, "<text x=\"%d\" y=\"%d\"%s>", x, y, attributes);
    draw_escaped(p, text, strlen(text));
    draw(p, "</text>\n");
}

static void draw_box(struct picture *p, int x, int y, int width, int height, enum rs_shade shade)
{
    draw(p, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", x, y, width,
         height, rs_shade_styles[shade].colour);
}

static void draw_tile(struct picture *p, int x, int y, struct rs_tile tile)
{
    const struct rs_shade_style *style = &rs_shade_styles[tile.shade];
    struct rs_figure figure = rs_figure_number(tile.value);

    p->used[tile.shade] = true;
    draw_box(p, x, y, p->tile_width - 1, p->tile_height - 1, tile.shade);
    if (p->figures && tile.shade != RS_SHADE_NONE)
        draw_text(p, x + p->tile_width / 2, y + p->tile_height / 2 + 4,
                  style->is_dark ? " text-anchor=\"middle\" fill=\"#fff\""
                                 : " text-anchor=\"middle\"",
                  style->word ? style->word : figure.text);
}

static void draw_headings(struct picture *p, int left, int top)
{
    const struct rs_map *map = p->map;
    int rows_per_label = (SMALL_LINE + p->tile_height - 1) / p->tile_height;
    int columns_per_label = (4 * CHARACTER + p->tile_width - 1) / p->tile_width;
    char rank[16], label[LABEL_MOST + 1];

    for (int i = 0; i < (int)map->side; i++) {
        size_t length = strlen(map->labels[i]);
        int y = top + i * p->tile_height + p->tile_height / 2 + 4;

        snprintf(rank, sizeof rank, "%u", map->first_rank[i]);
        snprintf(label, sizeof label, "%s", map->labels[i] + length - rs_min(length, LABEL_MOST));
        if (i % columns_per_label == 0)
            draw_text(p, left + i * p->tile_width + p->tile_width / 2, top - 5,
                      " text-anchor=\"middle\" font-size=\"10\" fill=\"#666\"", rank);
        if (i % rows_per_label != 0)
            continue;
        draw_text(p, left - 6, y, " text-anchor=\"end\" font-size=\"10\" fill=\"#666\"", rank);
        draw_text(p, left - p->label_width, y, " font-size=\"11\"", label);
    }
}

static void draw_panel(struct picture *p, const struct rs_rail *rail, enum rs_metric metric)
{
    int x = MARGIN + (int)metric * (p->panel_width + MARGIN);
    int left = x + p->label_width, top = p->y + 2 * LINE + 4;
    struct rs_sentence title = rs_rail_title(p->map->survey, rail);

    rs_map_paint(p->map, rail, metric);
    rs_append(title.text, sizeof title.text, ": %s", rs_metric_title(metric));
    draw_text(p, x, p->y + LINE, " font-weight=\"bold\"", title.text);
    draw_headings(p, left, top);
    for (int row = 0; row < (int)p->map->side; row++)
        for (int column = 0; column < (int)p->map->side; column++)
            draw_tile(p, left + column * p->tile_width, top + row * p->tile_height,
                      p->map->tiles[row][column]);
}

static void draw_legend(struct picture *p)
{
    int x = p->width;

    for (enum rs_shade shade = 0; shade < RS_SHADE_NONE; shade++) {
        const char *meaning = rs_shade_styles[shade].meaning;
        int width = LINE + LINE / 3 + (int)strlen(meaning) * CHARACTER;

        if (!p->used[shade])
            continue;
        if (x + width > p->width - MARGIN / 2) {
            x = MARGIN;
            p->y += LINE;
        }
        draw_box(p, x, p->y - 11, 13, 13, shade);
        draw_text(p, x + LINE, p->y, "", meaning);
        x += width;
    }
    p->y += LINE;
    draw_text(p, MARGIN, p->y, " fill=\"#666\"",
              p->map->side < p->map->survey->size
                  ? "Rows send to columns. Each starts at the rank shown; a tile is its worst link."
                  : "Rows send to columns, by rank.");
}

static void draw_paragraph(struct picture *p, const char *text)
{
    size_t room = (size_t)(p->width - 2 * MARGIN) / CHARACTER;

    for (p->y += LINE / 3; *text; text += *text == ' ') {
        size_t length = strlen(text);

        if (length > room) {
            const char *space = memrchr(text, ' ', room + 1);

            length = space && space > text ? (size_t)(space - text) : room;
        }
        p->y += LINE - 2;
        draw(p, "<text x=\"%d\" y=\"%d\">", MARGIN, p->y);
        draw_escaped(p, text, length);
        draw(p, "</text>\n");
        text += length;
    }
}

static void draw_all(struct picture *p, const struct rs_findings *findings)
{
    const struct rs_survey *survey = p->map->survey;
    struct rs_sentence title = rs_survey_title(survey);
    char more[64];

    rs_append(title.text, sizeof title.text, ". %s", rs_survey_verdict(survey, findings).text);
    p->y = MARGIN + LINE;
    draw_text(p, MARGIN, p->y - 4, " font-size=\"14\" font-weight=\"bold\"", title.text);
    for (size_t i = 0; i < survey->rail_count; i++) {
        if (!rs_rail_has_map(survey, &survey->rails[i]))
            continue;
        draw_panel(p, &survey->rails[i], RS_METRIC_LATENCY);
        draw_panel(p, &survey->rails[i], RS_METRIC_BANDWIDTH);
        p->y += 3 * LINE + (int)p->map->side * p->tile_height - 6;
    }
    draw_legend(p);
    p->y += LINE / 3;
    for (size_t i = 0; i < rs_min(findings->count, FINDINGS_MOST); i++)
        draw_paragraph(p, rs_finding_text(survey, &findings->entries[i]).text);
    if (findings->count > FINDINGS_MOST) {
        snprintf(more, sizeof more, "And %zu more.", findings->count - FINDINGS_MOST);
        draw_paragraph(p, more);
    }
    p->y += MARGIN;
}

static void lay_out(struct picture *p)
{
    int side = (int)p->map->side;
    size_t longest = 0;

    for (int i = 0; i < side; i++)
        longest = rs_max(longest, strlen(p->map->labels[i]));
    p->figures = side <= SIDE_WITH_FIGURES;
    p->tile_width = p->figures ? FIGURE_TILE_WIDTH : MAP_WIDTH / side;
    p->tile_height = p->figures ? FIGURE_TILE_HEIGHT : p->tile_width;
    p->label_width = ((int)rs_min(longest, LABEL_MOST) + (p->figures ? 3 : 5)) * CHARACTER;
    p->panel_width = p->label_width + side * p->tile_width;
    if (2 * p->panel_width + 3 * MARGIN < WIDTH_LEAST)
        p->panel_width = (WIDTH_LEAST - 3 * MARGIN) / 2;
    p->width = 2 * p->panel_width + 3 * MARGIN;
}

void rs_report_as_svg(const struct rs_survey *survey, const struct rs_findings *findings, FILE *out)
{
    struct picture p = {.map = rs_map_new(survey, RS_MAP_SIDE_MOST)};

    lay_out(&p);
    draw_all(&p, findings);
    p.out = out;
    draw(&p,
         "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
         "%d\" "
         "font-family=\"sans-serif\" font-size=\"12\" fill=\"#1a1a1a\">\n"
         "<title>ripstop check</title>\n<rect width=\"%d\" height=\"%d\" fill=\"#fff\"/>\n",
         p.width, p.y, p.width, p.y, p.width, p.y);
    draw_all(&p, findings);
    draw(&p, "</svg>\n");
    free(p.map);
}
