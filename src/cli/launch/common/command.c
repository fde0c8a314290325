#include "cli/launch/common/command.h"

#include <stdlib.h>
#include <string.h>

/* The words that come before the launcher's address, and what starts that within the next word:
 *
 *   "2284453888.0;tcp://10.0.0.1,10.0.1.1:58663;tcp6://[fd00::1]:35813"
 *   "prterun-a-58@0.0;tcp://10.0.0.1:58489:24;tcp6://[fd00::1]:36155:64"
 *   a:35869 */
static const struct option_form {
    const char *name, *lead;
} forms[] = {
    {"orte_hnp_uri", "tcp://"},    {"orte_parent_uri", "tcp://"}, {"prte_hnp_uri", "tcp://"},
    {"prte_parent_uri", "tcp://"}, {"--control-port", ""},
};

struct call_address {
    const char *hosts, *colon, *end;
    uint16_t port; /* 0 if there is no address */
};

static struct call_address find_address(const char *before, const char *word)
{
    for (const struct option_form *form = forms; form < forms + rs_countof(forms); form++) {
        const char *lead = strcmp(before, form->name) == 0 ? strstr(word, form->lead) : NULL;
        const char *hosts = lead ? lead + strlen(form->lead) : NULL;
        const char *colon = hosts ? strchr(hosts, ':') : NULL;
        char *end;
        unsigned long port = colon ? strtoul(colon + 1, &end, 10) : 0;

        if (port > 0 && port <= UINT16_MAX)
            return (struct call_address){hosts, colon, end, (uint16_t)port};
    }
    return (struct call_address){0};
}

uint16_t rs_command_port(const char *words, size_t size)
{
    const char *before = "";

    rs_each_word(word, words, size)
    {
        uint16_t port = find_address(before, word).port;

        if (port)
            return port;
        before = word;
    }
    return 0;
}

/* A daemon would call an IPv6 address too, around the relay. */
static void add_without_ipv6(struct rs_spool *line, const char *text, size_t length)
{
    const char *end = text + length;
    const char *start = memmem(text, length, ";tcp6://", strlen(";tcp6://"));

    if (start) {
        rs_spool_add(line, text, (size_t)(start - text));
        text = start + 1 + strcspn(start + 1, ";\"");
    }
    rs_spool_add(line, text, (size_t)(end - text));
}

void rs_command_divert(const char *words, size_t size, uint16_t relay_port, bool keep_addresses,
                       struct rs_spool *line)
{
    const char *before = "";

    rs_each_word(word, words, size)
    {
        struct call_address address = find_address(before, word);

        if (address.port) {
            add_without_ipv6(line, word,
                             (size_t)((keep_addresses ? address.colon : address.hosts) - word));
            rs_spool_print(line, "%s:%u", keep_addresses ? "" : "127.0.0.1", relay_port);
            add_without_ipv6(line, address.end, strlen(address.end));
        } else if (strcmp(word, "--daemonize") != 0) {
            rs_spool_print(line, "%s", word);
        }
        rs_spool_print(line, " ");
        before = word;
    }
}
