/* What ranks tell each other through the launcher, by way of Open MPI's own PMIx client. */
#ifndef RS_OPENMPI_EXCHANGE_H
#define RS_OPENMPI_EXCHANGE_H

#include "openmpi/abi.h"

/* Only while Open MPI chooses its PML: its fence follows that. */
bool rs_ompi_publish(const char *key, const void *bytes, size_t size);
/* Whether the fence has brought all that the ranks of this job have published. Users can ask Open
 * MPI to fetch each piece on demand instead. */
bool rs_ompi_has_all_data(void);
/* False unless that process has published so many bytes. `expected`: it is known to publish that
 * key, so wait for the launcher as long as it takes. */
bool rs_ompi_look_up(struct rs_ompi_name name, const char *key, bool expected, void *bytes,
                     size_t size);

#endif
