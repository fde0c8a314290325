/* Preloaded, it makes Open MPI look like a build whose matched messages are larger than we know.
 * Open MPI gets its class whole, and merely allocates more for each. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

struct class
{
    void *pointers[4];
    int numbers[2];
    void *lists[2];
    size_t size;
};

__attribute__((constructor)) static void enlarge(void)
{
    struct class *class = dlsym(RTLD_DEFAULT, "ompi_message_t_class");

    if (class)
        class->size += sizeof(void *);
}
