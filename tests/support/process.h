/* Measuring and confining this process. */
#ifndef SUPPORT_PROCESS_H
#define SUPPORT_PROCESS_H

#include <stddef.h>

size_t count_descriptors(void);
size_t count_threads(void);

/* Mappings whose line in /proc/self/maps holds this text. */
size_t count_mappings(const char *text);

/* Bytes that are in memory, shared ones included, once the allocator has given back its spare. */
double resident_bytes(void);

/* Bytes that malloc has handed out. */
double allocated_bytes(void);

/* As container runtimes do: process_vm_readv and process_vm_writev then fail with EPERM, in this
 * thread and all that it starts. */
void forbid_cross_memory(void);

/* For tests of memory use or of great sizes, which a sanitizer would distort. */
void skip_if_sanitized(void);

/* Sets FI_RIPSTOP_<name> for endpoints opened from now on; NULL unsets it. */
void set_setting(const char *name, const char *value);

#endif
