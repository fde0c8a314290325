#include "base/json.h"

#include <inttypes.h>

#include "base/text.h"

static void start_value(struct rs_json *json, const char *key)
{
    if (json->needs_comma)
        fputc(',', json->out);
    if (key)
        fprintf(json->out, "\"%s\":", key);
    json->needs_comma = true;
}

void rs_json_open(struct rs_json *json, const char *key, char bracket)
{
    start_value(json, key);
    fputc(bracket, json->out);
    json->needs_comma = false;
}

void rs_json_close(struct rs_json *json, char bracket)
{
    fputc(bracket, json->out);
    json->needs_comma = true;
}

void rs_json_text(struct rs_json *json, const char *key, const char *text)
{
    start_value(json, key);
    if (!text) {
        fputs("null", json->out);
        return;
    }
    fputc('"', json->out);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', json->out);
        fputc(rs_printable(*text), json->out);
    }
    fputc('"', json->out);
}

void rs_json_number(struct rs_json *json, const char *key, uint64_t number)
{
    start_value(json, key);
    fprintf(json->out, "%" PRIu64, rs_min(number, INT64_MAX));
}

void rs_json_bits(struct rs_json *json, const char *key, uint64_t bits)
{
    start_value(json, key);
    fprintf(json->out, "\"0x%" PRIx64 "\"", bits);
}

void rs_json_bool(struct rs_json *json, const char *key, bool value)
{
    start_value(json, key);
    fputs(value ? "true" : "false", json->out);
}
