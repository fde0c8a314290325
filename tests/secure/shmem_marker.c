/* The first process puts a known text into the second by OpenSHMEM, which checks it. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    static const char marker[] = "attack at dawn; ";
    static char copy[sizeof marker];

    shmem_init();
    if (shmem_my_pe() == 0)
        shmem_putmem(copy, marker, sizeof marker, 1);
    shmem_barrier_all();
    if (shmem_my_pe() == 1 && strcmp(copy, marker) == 0)
        puts("marker ok");
    fflush(stdout);
    shmem_finalize();
    return 0;
}
