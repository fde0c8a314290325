/* Buffers of 32-bit words laid out by a datatype. Each also lists where its words lie, so that it
 * is filled and checked with no help from the MPI under test. */
#ifndef RS_TESTS_MPI_CROSS_LAYOUT_H
#define RS_TESTS_MPI_CROSS_LAYOUT_H

#include <string.h>

#include "common.h"

#define WORD MPI_UINT32_T
typedef uint32_t word;

enum shape { CONTIGUOUS, OFFSET, STRIDED, STRUCT, SHAPES };
static const char *const shape_names[] = {"contiguous", "offset", "strided", "struct"};

/* All in words. A buffer of MAX_SPAN holds any layout with its gaps and guard zones. */
enum { GUARD = 64, GAP = 3, MAX_RUNS = 11, MAX_WORDS = (2 << 20) + 16, MAX_SPAN = MAX_WORDS + 256 };

struct layout {
    MPI_Datatype type;
    int count;
    int span; /* with both guard zones; the address given to MPI is GUARD words in */
    int runs; /* of adjacent words, in the order in which they travel */
    int starts[MAX_RUNS];
    int lengths[MAX_RUNS];
};

static inline void add_run(struct layout *layout, int start, int length)
{
    require(layout->runs < MAX_RUNS);
    layout->starts[layout->runs] = start;
    layout->lengths[layout->runs++] = length;
    if (layout->span < start + length + 2 * GUARD)
        layout->span = start + length + 2 * GUARD;
}

static inline void lay_offset(struct layout *layout, int words)
{
    add_run(layout, GAP, words);
    MPI_Type_indexed(1, layout->lengths, layout->starts, WORD, &layout->type);
}

/* A vector, or the same with a short last block if the words do not divide evenly. */
static inline void lay_strided(struct layout *layout, int words)
{
    int block = words / MAX_RUNS + 1;

    for (int done = 0; done < words; done += block)
        add_run(layout, layout->runs * (block + GAP), words - done < block ? words - done : block);
    if (words % block == 0)
        MPI_Type_vector(words / block, block, block + GAP, WORD, &layout->type);
    else
        MPI_Type_indexed(layout->runs, layout->lengths, layout->starts, WORD, &layout->type);
}

/* One or two padded records of three fields, which travel in another order than they lie. */
static inline void lay_struct(struct layout *layout, int words)
{
    enum { FIELDS = 3 };
    layout->count = words % 2 == 0 ? 2 : 1;
    int each = words / layout->count;
    int extent = each + FIELDS * GAP;
    int lengths[FIELDS] = {each - each / 2 - each / 5, each / 2, each / 5};
    int starts[FIELDS] = {lengths[1] + GAP, 0, lengths[1] + lengths[0] + 2 * GAP};
    MPI_Datatype types[FIELDS] = {WORD, WORD, WORD};
    MPI_Aint displacements[FIELDS];
    MPI_Datatype record;

    for (int i = 0; i < FIELDS; i++)
        displacements[i] = starts[i] * (MPI_Aint)sizeof(word);
    for (int i = 0; i < layout->count * FIELDS; i++)
        add_run(layout, i / FIELDS * extent + starts[i % FIELDS], lengths[i % FIELDS]);
    MPI_Type_create_struct(FIELDS, lengths, displacements, types, &record);
    MPI_Type_create_resized(record, 0, extent * (MPI_Aint)sizeof(word), &layout->type);
    MPI_Type_free(&record);
}

static inline struct layout make_layout(enum shape shape, int words)
{
    struct layout layout = {.type = WORD, .count = 1, .span = 2 * GUARD};

    if (shape == CONTIGUOUS) {
        layout.count = words;
        add_run(&layout, 0, words);
        return layout;
    }
    if (shape == OFFSET)
        lay_offset(&layout, words);
    else if (shape == STRIDED)
        lay_strided(&layout, words);
    else
        lay_struct(&layout, words);
    MPI_Type_commit(&layout.type);
    require(layout.span <= MAX_SPAN);
    return layout;
}

static inline void free_layout(struct layout *layout)
{
    if (layout->type != WORD)
        MPI_Type_free(&layout->type);
}

/* Lays out the first words of the data and blanks all else. Each rank has its own blank, so that a
 * gap which travels is noticed. */
static inline void paint(word *buffer, const struct layout *layout, const word *data, int words)
{
    memset(buffer, 0xa0 + rank, layout->span * sizeof(word));
    for (int i = 0; i < layout->runs && words > 0; i++) {
        int length = words < layout->lengths[i] ? words : layout->lengths[i];

        memcpy(buffer + GUARD + layout->starts[i], data, length * sizeof(word));
        data += length;
        words -= length;
    }
}

static inline void blank(word *buffer, const struct layout *layout)
{
    paint(buffer, layout, NULL, 0);
}

static inline const char *zone_of(const struct layout *layout, int index)
{
    for (int i = 0; i < layout->runs; i++)
        if (index >= layout->starts[i] && index < layout->starts[i] + layout->lengths[i])
            return "data";
    return index < 0 || index >= layout->span - 2 * GUARD ? "guard zone" : "gap";
}

#endif
