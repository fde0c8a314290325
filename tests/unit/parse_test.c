#include "base/config/parse.h"

#include "unit.h"

struct example {
    const char *text;
    uint64_t value;
};

typedef bool parser(const char *text, uint64_t *value);

static void check_accepted(parser *parse, const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;

        if (!parse(examples[i].text, &value))
            fail_msg("refused \"%s\"", examples[i].text);
        assert_int_equal(value, examples[i].value);
    }
}

static void check_refused(parser *parse, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 42;

        if (parse(texts[i], &value))
            fail_msg("accepted \"%s\"", texts[i]);
        assert_int_equal(value, 42);
    }
}

static void sizes(void **state RS_UNUSED)
{
    static const struct example good[] = {
        {"0", 0},
        {"4096", 4096},
        {"010", 10},
        {"64k", 65536},
        {"64KiB", 65536},
        {" 64 kB\r\n", 65536},
        {"1.5M", 1572864},
        {".5g", 1U << 29},
        {"2T", UINT64_C(2) << 40},
        {"100 bytes", 100},
        {"18446744073709551615", UINT64_MAX},
    };
    static const char *const bad[] = {
        "",  " ",  "k",    "-1",  "64x",  "64 k b", "1,5k",      "1.",
        ".", ".k", "0x10", "1e3", "1..5", "6 4",    "16777216T", "18446744073709551616",
    };

    check_accepted(rs_parse_size, good, rs_countof(good));
    check_refused(rs_parse_size, bad, rs_countof(bad));
}

static void durations(void **state RS_UNUSED)
{
    static const struct example good[] = {
        {"30", 30 * RS_SECOND},          {"1.5s", 1500 * RS_MILLISECOND},
        {"2min", 120 * RS_SECOND},       {"2 Minutes", 120 * RS_SECOND},
        {"250ms", 250 * RS_MILLISECOND}, {"0.9999999999h", 3599996400 * RS_MICROSECOND},
    };
    static const char *const bad[] = {"", "s", "-1s", "1k", "2min30s", "soon", "9999999h"};

    check_accepted(rs_parse_duration, good, rs_countof(good));
    check_refused(rs_parse_duration, bad, rs_countof(bad));
}

static void counts(void **state RS_UNUSED)
{
    static const struct example good[] = {{"0", 0}, {" 8 ", 8}};
    static const char *const bad[] = {"", "1.5", "2k", "-2", "1 2"};

    check_accepted(rs_parse_count, good, rs_countof(good));
    check_refused(rs_parse_count, bad, rs_countof(bad));
}

static bool parse_bool(const char *text, uint64_t *value)
{
    bool flag;

    if (!rs_parse_bool(text, &flag))
        return false;
    *value = flag;
    return true;
}

static void booleans(void **state RS_UNUSED)
{
    static const struct example good[] = {{"1", 1}, {"ON", 1},  {"Yes", 1}, {" true ", 1},
                                          {"0", 0}, {"off", 0}, {"no", 0},  {"FALSE", 0}};
    static const char *const bad[] = {"", "2", "o", "onn", "on off"};

    check_accepted(parse_bool, good, rs_countof(good));
    check_refused(parse_bool, bad, rs_countof(bad));
}

static bool parse_colours(const char *text, uint64_t *value)
{
    static const char *const names[] = {"red", "green", "blue"};
    unsigned mask;

    if (!rs_parse_set(text, names, rs_countof(names), &mask))
        return false;
    *value = mask;
    return true;
}

static void sets(void **state RS_UNUSED)
{
    static const struct example good[] = {
        {"green", 2}, {"BLUE, red", 5}, {"red green", 3}, {",red,,red,", 1}};
    static const char *const bad[] = {"", " , ", "re", "reds", "red,pink"};

    check_accepted(parse_colours, good, rs_countof(good));
    check_refused(parse_colours, bad, rs_countof(bad));
}

static bool parse_ports(const char *text, uint64_t *value)
{
    uint16_t first;
    uint16_t last;

    if (!rs_parse_port_range(text, &first, &last))
        return false;
    *value = first * UINT64_C(100000) + last;
    return true;
}

static void port_ranges(void **state RS_UNUSED)
{
    static const struct example good[] = {
        {"50000-50100", 5000050100}, {" 1 - 65535 ", 165535}, {"7:9", 700009}, {"80", 8000080}};
    static const char *const bad[] = {"", "0", "0-9", "9-8", "1-65536", "1-", "-1", "1-2-3", "1,2"};

    check_accepted(parse_ports, good, rs_countof(good));
    check_refused(parse_ports, bad, rs_countof(bad));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes),    cmocka_unit_test(durations), cmocka_unit_test(counts),
        cmocka_unit_test(booleans), cmocka_unit_test(sets),      cmocka_unit_test(port_ranges),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
