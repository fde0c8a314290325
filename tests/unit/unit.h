/* cmocka, after the headers that it needs. */
#ifndef RS_TESTS_UNIT_H
#define RS_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The exit status by which a test tells ctest that it could not run. Print the reason first. */
enum { RS_TEST_SKIPPED = 77 };

#endif
