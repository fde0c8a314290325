/* Which interfaces of different hosts belong together. */
#include "cli/check/survey/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/tools/tool.h"

typedef bool likeness(const struct rs_nic *a, const struct rs_nic *b);

static bool same_subnet(const struct rs_nic *a, const struct rs_nic *b)
{
    return rs_ip_is_v4(&a->ip) == rs_ip_is_v4(&b->ip) &&
           rs_ip_same_prefix(&a->ip, &b->ip, (unsigned)rs_max(a->prefix, b->prefix));
}

static bool same_name(const struct rs_nic *a, const struct rs_nic *b)
{
    return strcmp(a->name, b->name) == 0;
}

static bool is_shared(const struct rs_survey *survey, uint32_t host, const struct rs_nic *nic)
{
    for (const struct rs_survey_member *m = survey->members; m < survey->members + survey->size;
         m++)
        for (size_t i = 0; m->host != host && i < m->nic_count; i++)
            if (rs_ip_equal(&m->nics[i].ip, &nic->ip) && (nic->down || !m->nics[i].down))
                return true;
    return false;
}

static bool join_alike(struct rs_survey *survey, uint32_t rank, const struct rs_nic *nic,
                       likeness *alike)
{
    for (struct rs_rail *rail = survey->rails; rail < survey->rails + survey->rail_count; rail++) {
        for (uint32_t other = 0; other < survey->size && !rail->nics[rank]; other++) {
            if (rail->nics[other] && alike(rail->nics[other], nic)) {
                rail->nics[rank] = nic;
                return true;
            }
        }
    }
    return false;
}

static struct rs_rail *add_rail(struct rs_survey *survey, const char *name)
{
    struct rs_rail *rail = &survey->rails[survey->rail_count++];

    *rail = (struct rs_rail){.nics = rs_tool_calloc(survey->size, sizeof *rail->nics)};
    snprintf(rail->name, sizeof rail->name, "%s", name);
    return rail;
}

static void assign_nics(struct rs_survey *survey, uint32_t rank)
{
    const struct rs_survey_member *member = &survey->members[rank];
    bool settled[RS_NICS_MOST] = {0};
    bool needs_rail = survey->rail_count > 0;

    for (size_t i = 0; i < member->nic_count; i++)
        settled[i] = member->nics[i].down || is_shared(survey, member->host, &member->nics[i]) ||
                     join_alike(survey, rank, &member->nics[i], same_subnet);
    for (size_t i = 0; i < member->nic_count; i++)
        settled[i] = settled[i] || join_alike(survey, rank, &member->nics[i], same_name);
    for (size_t i = 0; i < survey->rail_count; i++)
        needs_rail &= !survey->rails[i].nics[rank];
    for (size_t i = 0; i < member->nic_count; i++) {
        if (settled[i])
            continue;
        if (needs_rail)
            survey->rails[0].nics[rank] = &member->nics[i];
        else if (survey->rail_count < RS_RAILS_MOST)
            add_rail(survey, member->nics[i].name)->nics[rank] = &member->nics[i];
        needs_rail = false;
    }
}

/* Hosts have many idle interfaces, so one that is down counts only on a subnet that is in use. */
static void assign_down_nics(struct rs_survey *survey, uint32_t rank)
{
    const struct rs_survey_member *member = &survey->members[rank];

    for (const struct rs_nic *p = member->nics; p < member->nics + member->nic_count; p++)
        if (p->down && !is_shared(survey, member->host, p))
            join_alike(survey, rank, p, same_subnet);
}

static bool spans_hosts(const struct rs_survey *survey, const struct rs_rail *rail)
{
    const struct rs_survey_member *first = NULL;

    for (uint32_t rank = 0; rank < survey->size; rank++) {
        if (rail->nics[rank] && !first)
            first = &survey->members[rank];
        if (rail->nics[rank] && first->host != survey->members[rank].host)
            return true;
    }
    return false;
}

void rs_rails_find(struct rs_survey *survey)
{
    size_t kept = 0;

    for (uint32_t rank = 0; rank < survey->size; rank++)
        assign_nics(survey, rank);
    for (uint32_t rank = 0; rank < survey->size; rank++)
        assign_down_nics(survey, rank);
    for (size_t i = 0; i < survey->rail_count; i++) {
        if (spans_hosts(survey, &survey->rails[i]))
            survey->rails[kept++] = survey->rails[i];
        else
            free(survey->rails[i].nics);
    }
    survey->rail_count = kept;
    if (survey->host_count < survey->size)
        add_rail(survey, "local")->local = true;
}
