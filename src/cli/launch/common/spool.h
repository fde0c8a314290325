/* Bytes that wait to be written or understood. */
#ifndef RS_CLI_LAUNCH_COMMON_SPOOL_H
#define RS_CLI_LAUNCH_COMMON_SPOOL_H

#include "base/util.h"

/* All zeros is empty. Once anything was added, a NUL follows the last byte. */
struct rs_spool {
    char *bytes;
    size_t size, room;
};

/* Returns what was allocated, or ends the process: the other hosts then see a death, and end the
 * job. All of `launch` treats a lack of memory so. */
void *rs_need(void *allocated) __attribute__((returns_nonnull));

void rs_spool_add(struct rs_spool *spool, const void *bytes, size_t size);
/* Without its terminator. */
void rs_spool_print(struct rs_spool *spool, const char *format, ...) RS_PRINTF(2, 3);
/* With its terminator. */
void rs_spool_add_word(struct rs_spool *spool, const char *word);
void rs_spool_drop(struct rs_spool *spool, size_t size);
void rs_spool_free(struct rs_spool *spool);

/* One read. False at the end of the stream or after an error. */
bool rs_spool_read(struct rs_spool *spool, int fd);
/* One write to a socket, which drops what it wrote. False after an error. */
bool rs_spool_write(struct rs_spool *spool, int fd);

/* Steps through words that lie end to end. A NUL must follow the last byte. */
#define rs_each_word(word, bytes, size) \
    for (const char *word = (bytes); word < (bytes) + (size); word += strlen(word) + 1)

#endif
