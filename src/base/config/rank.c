#include "base/config/rank.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/config/parse.h"

static long parse_rank(const char *text)
{
    uint64_t rank;

    return text && rs_parse_count(text, &rank) && rank <= INT32_MAX ? (long)rank : -1;
}

long rs_launcher_rank(void)
{
    /* Slurm's is last, because a launcher that it has started passes it on to all its ranks. */
    static const char *const variables[] = {"RIPSTOP_RANK", "PMIX_RANK", "PMI_RANK",
                                            "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"};
    long rank = -1;

    for (size_t i = 0; i < rs_countof(variables) && rank < 0; i++)
        rank = parse_rank(getenv(variables[i]));
    return rank;
}

bool rs_launched_for_mpi(void)
{
    /* Not Slurm's own, which any batch script has. PMI_ID is Hydra's with -pmi-port. */
    static const char *const variables[] = {"PMIX_RANK", "PMI_RANK", "PMI_ID",
                                            "OMPI_COMM_WORLD_RANK"};

    for (size_t i = 0; i < rs_countof(variables); i++)
        if (parse_rank(getenv(variables[i])) >= 0)
            return true;
    return false;
}

void rs_label_add_rank(char label[RS_LABEL_SIZE], long rank)
{
    if (rank >= 0 && snprintf(NULL, 0, "%s#%ld", label, rank) < RS_LABEL_SIZE)
        rs_append(label, RS_LABEL_SIZE, "#%ld", rank);
}

long rs_label_split(const char label[RS_LABEL_SIZE], char name[RS_LABEL_SIZE])
{
    snprintf(name, RS_LABEL_SIZE, "%s", label);

    char *mark = strrchr(name, '#');
    long rank = mark ? parse_rank(mark + 1) : -1;

    if (rank >= 0)
        *mark = '\0';
    return rank;
}
