#include "base/os/thread.h"

#include <link.h>
#include <sys/mman.h>

/* Far more than we need, but the program's signal handlers run on it too. */
#define STACK_ROOM (8 * RS_MIB)

static int add_thread_locals(struct dl_phdr_info *object, RS_UNUSED size_t size, void *total)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

/* The C library takes thread-local variables out of the stack, and Fortran's can be huge. */
static size_t stack_size(void)
{
    size_t size = STACK_ROOM;

    dl_iterate_phdr(add_thread_locals, &size);
    return size;
}

void rs_thread_block_signals(sigset_t *before)
{
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;

    sigfillset(&blocked);
    for (size_t i = 0; i < rs_countof(synchronous); i++)
        sigdelset(&blocked, synchronous[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, before);
}

int rs_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t before;
    int error = pthread_attr_init(&attributes);

    if (error)
        return -error;
    pthread_attr_setstacksize(&attributes, stack_size());
    rs_thread_block_signals(&before);
    error = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return -error;
}

/* Returns the default as it was, or 0 if that is unknown. A size of 0 changes nothing. */
static size_t exchange_default_stack(size_t size)
{
    pthread_attr_t attributes;
    size_t before = 0;

    if (pthread_getattr_default_np(&attributes) != 0)
        return 0;
    pthread_attr_getstacksize(&attributes, &before);
    if (size > 0 && pthread_attr_setstacksize(&attributes, size) == 0)
        pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    return before;
}

static bool can_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return memory != MAP_FAILED && munmap(memory, size) == 0;
}

/* The default is the whole process's. But a thread of the program's that starts meanwhile, and so
 * gets less than it expects, would not have started at all. */
size_t rs_thread_lower_default_stack(void)
{
    size_t usual = exchange_default_stack(0);
    size_t ours = stack_size();

    return usual <= ours || can_map(usual) ? 0 : exchange_default_stack(ours);
}

void rs_thread_restore_default_stack(size_t size)
{
    if (size > 0)
        exchange_default_stack(size);
}
