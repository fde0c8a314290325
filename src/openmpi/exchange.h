/* What ranks tell each other through the launcher, by way of Open MPI's own PMIx client. */
#ifndef RS_OPENMPI_EXCHANGE_H
#define RS_OPENMPI_EXCHANGE_H

#include "openmpi/abi.h"

/* Only while Open MPI chooses its PML: its fence follows that. */
bool rs_ompi_publish(const char *key, const void *bytes, size_t size);
/* False unless that process has published so many bytes. It may wait for the launcher. */
bool rs_ompi_look_up(struct rs_ompi_name name, const char *key, void *bytes, size_t size);

#endif
