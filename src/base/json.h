/* Writes JSON, for the provider, which links no library for it. A key is a plain word, or NULL
 * inside an array. Errors stay in the stream. */
#ifndef RS_BASE_JSON_H
#define RS_BASE_JSON_H

#include <stdio.h>

#include "base/util.h"

struct rs_json {
    FILE *out;
    bool needs_comma;
};

/* The bracket is one of {[ and }]. */
void rs_json_open(struct rs_json *json, const char *key, char bracket);
void rs_json_close(struct rs_json *json, char bracket);

/* NULL is null, and each byte that is not printable ASCII becomes '?'. */
void rs_json_text(struct rs_json *json, const char *key, const char *text);
/* It stops at INT64_MAX, as many readers do. */
void rs_json_number(struct rs_json *json, const char *key, uint64_t number);
/* All 64 bits, as a hexadecimal string. */
void rs_json_bits(struct rs_json *json, const char *key, uint64_t bits);
void rs_json_bool(struct rs_json *json, const char *key, bool value);

#endif
