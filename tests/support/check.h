/* Assertions that end the process. cmocka's own jump back into its runner, which is wrong in a
 * second thread or a forked process, and these tests are full of both. */
#ifndef SUPPORT_CHECK_H
#define SUPPORT_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define UNUSED __attribute__((unused))

enum { EXIT_SKIPPED = 77 };

struct place {
    const char *file;
    int line;
};
#define HERE ((struct place){__FILE__, __LINE__})

#define FAIL(...) fail_at(HERE, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))
#define CHECK_EQ(got, wanted) check_equal_at(HERE, #got, (int64_t)(got), (int64_t)(wanted))
#define CHECK_OK(call) check_equal_at(HERE, #call, (int64_t)(call), 0)
#define CHECK_AT_MOST(got, most) check_at_most_at(HERE, #got, (double)(got), (double)(most))
#define CHECK_BITS(got, bits) CHECK_EQ((got) & (bits), bits)
#define CHECK_TEXT(text, part) check_text_at(HERE, text, part)

_Noreturn void fail_at(struct place place, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void check_equal_at(struct place place, const char *what, int64_t got, int64_t wanted);
void check_at_most_at(struct place place, const char *what, double got, double most);
void check_text_at(struct place place, const char *text, const char *part);

/* Names the case that a loop has reached. It is shown if this thread then fails. */
void trying(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void skip_because(const char *reason);

#endif
