/* Reports on a survey of 200 members that no test cluster could stage:
 *
 *   made_up_survey text|json|svg MEMBERS_PER_HOST [BYTES_PER_SECOND]
 *
 * Hosts are in racks of 16, each a subnet, and all have docker0's address. Host 3 is cut off, host
 * 7 accepts no connection, 10 and 12 have a black hole between them, 20 is narrow and 22 late. Host
 * 24 is only busy, and host 1 has a name that is markup.
 *
 * With a speed, all hosts are loaded, and there is no fault but that host 20 gets a quarter. */
#include <stdlib.h>
#include <string.h>

#include "cli/check/report/report.h"

enum { SIZE = 200, RACK = 16 };

static struct rs_nic nic(const char *name, uint8_t a, uint8_t b, uint32_t c, uint32_t d)
{
    struct rs_nic made = {.ip = rs_ip_from_v4((uint8_t[]){a, b, (uint8_t)c, (uint8_t)d}),
                          .prefix = 120};

    snprintf(made.name, sizeof made.name, "%s", name);
    return made;
}

static struct rs_survey_member member_on(uint32_t host)
{
    struct rs_survey_member member = {.host_id = host, .nic_count = 2};

    snprintf(member.host_name, sizeof member.host_name, host == 1 ? "<b>&\"%u" : "node%03u", host);
    member.nics[0] = nic(host == 5 ? "ens3" : "eth0", 10, 0, host / RACK, 1 + host % RACK);
    member.nics[1] = nic("docker0", 172, 17, 0, 1);
    return member;
}

static struct rs_cell cell_between(uint32_t from, uint32_t to)
{
    struct rs_cell cell = {.probe = RS_PROBE_PASSED, .speed = {20, 3e9F, 15, false}};

    if (from / RACK != to / RACK)
        cell.speed = (struct rs_speed){30, 2e9F, 25, false};
    if (from == to)
        return cell;
    if (from == 3 || to == 3 || to == 7)
        return (struct rs_cell){.probe = RS_PROBE_SILENT};
    if (from * to == 120 && from + to == 22)
        return (struct rs_cell){.probe = RS_PROBE_LARGE_LOST, .largest_packet = 1400};
    if (from == 20 || to == 20)
        cell.speed.bytes_per_second = 1.2e8F;
    if ((from == 22 && to == 23) || (from == 23 && to == 22))
        cell.speed.latency_us = cell.speed.path_us = 900;
    if (from == 24)
        cell.speed.latency_us = 2000;
    return cell;
}

static struct rs_cell loaded_cell(uint32_t from, uint32_t to, float speed)
{
    return (struct rs_cell){.probe = RS_PROBE_PASSED,
                            .speed = {20, from == 20 || to == 20 ? speed / 4 : speed, 15, false},
                            .alone = true};
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        return 2;
    struct rs_survey_member *members = calloc(SIZE, sizeof *members);
    uint32_t per_host = (uint32_t)atoi(argv[2]);
    struct rs_survey survey;

    for (uint32_t rank = 0; rank < SIZE; rank++)
        members[rank] = member_on(rank / per_host);
    rs_survey_init(&survey, members, SIZE);
    for (struct rs_rail *rail = survey.rails; rail < survey.rails + survey.rail_count; rail++)
        for (uint32_t from = 0; from < SIZE; from++)
            for (uint32_t to = 0; to < SIZE; to++)
                if (rs_rail_joins(&survey, rail, from, to))
                    *rs_cell_of(&survey, rail, from, to) =
                        argc == 4
                            ? loaded_cell(from / per_host, to / per_host, strtof(argv[3], NULL))
                            : cell_between(from / per_host, to / per_host);
    rs_survey_summarise(&survey);
    struct rs_findings findings = rs_findings_of(&survey);

    if (strcmp(argv[1], "svg") == 0)
        rs_report_as_svg(&survey, &findings, stdout);
    else if (strcmp(argv[1], "json") == 0)
        rs_report_as_json(&survey, &findings);
    else
        rs_report_for_terminal(&survey, &findings);
    free(findings.entries);
    rs_survey_destroy(&survey);
    return 0;
}
