/* The data that the cross sends, and the checks that name the combination which went wrong. */
#ifndef RS_TESTS_MPI_CROSS_CHECK_H
#define RS_TESTS_MPI_CROSS_CHECK_H

#include <signal.h>
#include <unistd.h>

#include "cross_layout.h"

enum { VARIANTS = 4093, MAX_COMPLAINTS = 20, STUCK_SECONDS = 30 };

static char combination[256];
static int complaints;
static word *noise;
static word *expected;

/* Data that differs in every word from that of any nearby seed. */
static inline const word *data_of(unsigned seed)
{
    return noise + seed % VARIANTS;
}

/* The job goes on, because the set of failures says more than the first. */
static inline void complain(const char *what)
{
    if (complaints++ < MAX_COMPLAINTS)
        fprintf(stderr, "wrong: %s: rank %d: %s\n", combination, rank, what);
}

static inline void expect_number(const char *what, int got, int wanted)
{
    char text[128];

    if (got == wanted)
        return;
    snprintf(text, sizeof text, "%s is %d, not %d", what, got, wanted);
    complain(text);
}

/* Checks that the buffer is as paint would leave it. */
static inline void expect_painted(const char *what, const word *buffer, const struct layout *layout,
                                  const word *data, int words)
{
    char text[128];
    int i = 0;

    paint(expected, layout, data, words);
    if (memcmp(buffer, expected, layout->span * sizeof(word)) == 0)
        return;
    while (i < layout->span - 1 && buffer[i] == expected[i])
        i++;
    snprintf(text, sizeof text, "word %d of the %s (%s) is %08x, not %08x", i - GUARD, what,
             zone_of(layout, i - GUARD), buffer[i], expected[i]);
    complain(text);
}

static inline void say(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

static inline void on_signal(int number)
{
    say(number == SIGALRM ? "stuck: " : "crashed: ");
    say(combination);
    say("\n");
    signal(number, SIG_DFL);
    raise(number);
}

static inline void abort_on_error(int code)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;

    MPI_Error_string(code, text, &length);
    fprintf(stderr, "error: %s: rank %d: %s\n", combination, rank, text);
    MPI_Abort(WORLD, 1);
}

static inline void on_comm_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    abort_on_error(*code);
}

static inline void on_window_error(MPI_Win *window, int *code, ...)
{
    (void)window;
    abort_on_error(*code);
}

static inline void start_checks(void)
{
    static const int signals[] = {SIGALRM, SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
    MPI_Errhandler handler;

    expected = allocate(MAX_SPAN * sizeof(word));
    noise = allocate((MAX_WORDS + VARIANTS) * sizeof(word));
    fill((unsigned char *)noise, (MAX_WORDS + VARIANTS) * sizeof(word), 1);
    for (int i = 0; i < COUNT(signals); i++)
        signal(signals[i], on_signal);
    MPI_Comm_create_errhandler(on_comm_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
}

#endif
