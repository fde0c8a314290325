/* What every fuzz target defines, and how it reports a broken promise. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "wire/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline _Noreturn void broken_promise(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

#define REQUIRE(condition) ((condition) ? (void)0 : broken_promise(__FILE__, __LINE__, #condition))

/* The input up to its first zero, in an allocation of just that size. The caller frees it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);

    REQUIRE(text);
    return text;
}

static inline bool is_printable(const char *text)
{
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            return false;
    return true;
}

#endif
