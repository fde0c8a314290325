/* Open MPI hooks munmap to drop its cached registrations, and ends a program that frees a window's
 * memory before the window. Its transports for such hosts register nothing, and forgive that. To
 * turn the cache off would cost two thirds of the yardstick's bw-4k. */
#ifndef RS_GUARD_REGISTRATIONS_H
#define RS_GUARD_REGISTRATIONS_H

/* Before the MPI starts: the hook may run inside malloc, where no symbol can be looked for. */
void rs_registrations_prepare(void);

#endif
