#include "base/os/fault.h"

#include <errno.h>
#include <signal.h>

enum { PAGE_LEAST = 4096 };

bool rs_faults_handled(void)
{
    struct sigaction action;
    int error = errno;
    bool handled = sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
                   action.sa_handler != SIG_IGN;

    errno = error;
    return handled;
}

RS_COLD bool rs_fault_in(const struct iovec *parts, size_t count)
{
    int error = errno;

    if (!rs_faults_handled())
        return false;
    for (size_t i = 0; i < count; i++) {
        const volatile char *bytes = parts[i].iov_base;
        for (size_t at = 0; at < parts[i].iov_len;
             at += PAGE_LEAST - (uintptr_t)(bytes + at) % PAGE_LEAST)
            (void)bytes[at];
    }
    errno = error;
    return true;
}
