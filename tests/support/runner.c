#include "support/runner.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "support/buffer.h"
#include "support/log.h"
#include "support/node.h"

/* The alarm is for a call that never returns: waits have shorter deadlines of their own. */
enum { TESTS_MOST = 512, ALARM_SECONDS = 280 };

struct test {
    char name[128];
    void (*body)(void);
};

static struct test tests[TESTS_MOST];
static size_t test_count, skipped_count;
static void (*epilogue)(void);

void runner_register(const char *file, const char *name, void (*body)(void))
{
    CHECK(test_count < TESTS_MOST);
    const char *topic = basename(file);
    struct test *test = &tests[test_count++];
    snprintf(test->name, sizeof test->name, "%.*s.%s", (int)strcspn(topic, "."), topic, name);
    test->body = body;
}

static _Noreturn void be_the_test(const struct test *test)
{
    /* cmocka's handlers would jump into this process's copy of the runner. */
    static const int caught[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
    for (size_t i = 0; i < COUNT(caught); i++)
        signal(caught[i], SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(ALARM_SECONDS);
    log_capture();
    test->body();
    if (epilogue)
        epilogue();
    nodes_close_all();
    buffers_free_all();
    exit(0);
}

/* libfabric reads FI_PROVIDER once, as it starts, and these tests set it. */
static bool starts_libfabric_itself(const struct test *test)
{
    return fnmatch("discovery.*", test->name, 0) == 0;
}

/* Starting takes libfabric 1.17 longer than most tests take, so they inherit it started. */
static void start_libfabric(void)
{
    struct fi_param *parameters;
    int count;
    assert_int_equal(fi_getparams(&parameters, &count), 0);
    fi_freeparams(parameters);
}

static void run_apart(void **state)
{
    if (!starts_libfabric_itself(*state))
        start_libfabric();
    log_open();
    fflush(NULL);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        be_the_test(*state);
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED) {
        skipped_count++;
        skip();
    }
    if (status != 0 || getenv("RIPSTOP_TEST_SHOW_STDERR"))
        log_show();
    if (WIFSIGNALED(status))
        fail_msg("ended by a signal: %s", strsignal(WTERMSIG(status)));
    if (status != 0)
        fail();
}

static bool is_chosen(const char *name, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (fnmatch(argv[i], name, 0) == 0)
            return true;
    return argc == 1;
}

static size_t choose(struct CMUnitTest *chosen, int argc, char **argv)
{
    size_t count = 0;
    for (int first = 1; first >= 0; first--)
        for (struct test *test = tests; test < tests + test_count; test++)
            if (starts_libfabric_itself(test) == first && is_chosen(test->name, argc, argv))
                chosen[count++] = (struct CMUnitTest){test->name, run_apart, NULL, NULL, test};
    return count;
}

int runner_main(int argc, char **argv, void (*after_each)(void))
{
    static struct CMUnitTest chosen[TESTS_MOST];
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (struct test *test = tests; test < tests + test_count; test++)
            puts(test->name);
        return 0;
    }
    size_t count = choose(chosen, argc, argv);
    if (count == 0)
        FAIL("no test has such a name; see --list");
    epilogue = after_each;
    if (_cmocka_run_group_tests(basename(argv[0]), chosen, count, NULL, NULL) != 0)
        return 1;
    return skipped_count == count ? EXIT_SKIPPED : 0;
}
