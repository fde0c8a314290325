/* Runs each test under cmocka in a process of its own. So a test may change settings, limits and
 * system call filters freely, and a crash or a hang costs that test alone. */
#ifndef SUPPORT_RUNNER_H
#define SUPPORT_RUNNER_H

/* Defines a test called FILE.NAME. The endpoints and buffers that it leaves are released for it. */
#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        runner_register(__FILE__, #name, name);                    \
    }                                                              \
    static void name(void)

void runner_register(const char *file, const char *name, void (*body)(void));

/* Runs the tests that the arguments name as globs, or all; --list prints their names. A test's
 * stderr is shown only if it fails. after_each, if any, runs in the test's process after its body.
 */
int runner_main(int argc, char **argv, void (*after_each)(void));

#endif
