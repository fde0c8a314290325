#include "base/net/iface_filter.h"

#include <fnmatch.h>
#include <net/if.h>
#include <string.h>

#include "base/config/parse.h"

enum { RULE_TEXT_SIZE = 64, V4_BITS = 32, V6_BITS = 128 };

struct iface_rule {
    enum { RULE_INVALID, RULE_GLOB, RULE_BLOCK } kind;
    char text[RULE_TEXT_SIZE];
    struct rs_ip block;
    unsigned prefix;
};

struct rule_reader {
    const char *cursor;
    bool excluding;
    bool dangling; /* a ^ has been read and no item after it */
};

static bool parse_block(struct iface_rule *rule)
{
    char address[RULE_TEXT_SIZE] = "";
    size_t length = strcspn(rule->text, "/");

    memcpy(address, rule->text, length);
    if (!rs_ip_parse(address, &rule->block))
        return false;

    unsigned width = strchr(address, ':') ? V6_BITS : V4_BITS;
    uint64_t bits = width;

    if (rule->text[length] && (!rs_parse_count(rule->text + length + 1, &bits) || bits > width))
        return false;
    rule->prefix = V6_BITS - width + (unsigned)bits;
    return true;
}

/* A mistyped address, such as 10.0.0 or 10.0.*, must not pass for a name that matches nothing. */
static bool is_name_or_glob(const char *text)
{
    bool numeric = strchr(text, '.') && text[strspn(text, "0123456789.*")] == '\0';

    if (numeric || strpbrk(text, "/:"))
        return false;
    return strpbrk(text, "*?[") || strlen(text) < IF_NAMESIZE;
}

static void parse_rule(struct rs_word item, struct iface_rule *rule)
{
    memset(rule, 0, sizeof *rule);
    if (item.length >= sizeof rule->text)
        return;
    memcpy(rule->text, item.start, item.length);
    if (parse_block(rule))
        rule->kind = RULE_BLOCK;
    else if (is_name_or_glob(rule->text))
        rule->kind = RULE_GLOB;
}

static bool next_rule(struct rule_reader *reader, struct iface_rule *rule)
{
    struct rs_word item;

    while (rs_parse_item(&reader->cursor, &item)) {
        if (item.start[0] == '^') {
            reader->excluding = true;
            item.start++;
            item.length--;
        }
        reader->dangling = item.length == 0;
        if (!reader->dangling) {
            parse_rule(item, rule);
            return true;
        }
    }
    return false;
}

static bool matches(const struct iface_rule *rule, const char *name, const struct rs_ip *ip)
{
    if (rule->kind == RULE_GLOB)
        return fnmatch(rule->text, name, 0) == 0;
    return rule->kind == RULE_BLOCK && rs_ip_is_v4(&rule->block) == rs_ip_is_v4(ip) &&
           rs_ip_same_prefix(&rule->block, ip, rule->prefix);
}

bool rs_iface_filter_valid(const char *filter)
{
    struct rule_reader reader = {.cursor = filter};
    struct iface_rule rule;

    while (next_rule(&reader, &rule))
        if (rule.kind == RULE_INVALID)
            return false;
    return !reader.dangling;
}

bool rs_iface_filter_allows(const char *filter, const char *name, const struct rs_ip *ip)
{
    struct rule_reader reader = {.cursor = filter};
    struct iface_rule rule;
    bool restricted = false;
    bool included = false;

    while (next_rule(&reader, &rule)) {
        bool match = matches(&rule, name, ip);

        if (reader.excluding && match)
            return false;
        if (!reader.excluding) {
            restricted = true;
            included |= match;
        }
    }
    return included || !restricted;
}
