/* Buffers that the program protects, and opens page by page in a signal handler. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suite.h"

static size_t page_size;

static void open_page(int number, siginfo_t *fault, void *context)
{
    char *address = fault->si_addr;

    (void)number;
    (void)context;
    if (mprotect(address - (uintptr_t)address % page_size, page_size, PROT_READ | PROT_WRITE) != 0)
        _exit(1);
}

static uint8_t *guarded_pattern(size_t size, uint64_t seed)
{
    uint8_t *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(buffer != MAP_FAILED);
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    CHECK_OK(sigaction(
        SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL));
    fill_pattern(buffer, size, seed);
    CHECK_OK(mprotect(buffer, size, PROT_NONE));
    return buffer;
}

static void pass_between_guarded_buffers(struct pair pair, struct scenario scenario)
{
    size_t size = scenario.size;
    uint8_t *out = guarded_pattern(size, 1), *in = guarded_pattern(size, 2);
    struct op send, receive;

    if (scenario.arrival == EXPECTED)
        post_receive(pair.b, scenario.kind, in, size, 1, &receive);
    post_send(pair.a, scenario.kind, out, size, 1, &send);
    if (scenario.arrival == UNEXPECTED) {
        settle(pair);
        post_receive(pair.b, scenario.kind, in, size, 1, &receive);
    }
    FINISH(&receive);
    FINISH(&send);
    CHECK_PATTERN(in, size, 1);
}

TEST(the_kernel_is_no_bar_to_a_guarded_buffer)
{
    set_setting("COPY", "direct");
    for_each_scenario(pair_open(NULL), pass_between_guarded_buffers);
}

TEST(the_progress_thread_fills_a_guarded_buffer)
{
    struct pair pair = pair_open(NULL);
    uint8_t *in = guarded_pattern(SMALL, 2);
    struct op send, receive;
    struct fi_cq_tagged_entry entry;
    ssize_t count;

    settle(pair);
    post_receive(pair.b, FI_TAGGED, in, SMALL, 1, &receive);
    post_sendmsg(pair.a, FI_TAGGED, buffer_patterned(SMALL, 1), SMALL, 1, FI_DELIVERY_COMPLETE,
                 &send);
    /* Only the sender is polled. */
    while ((count = fi_cq_read(pair.a->cq, &entry, 1)) == -FI_EAGAIN)
        continue;
    CHECK_EQ(count, 1);
    FINISH(&receive);
    CHECK_PATTERN(in, SMALL, 1);
}
