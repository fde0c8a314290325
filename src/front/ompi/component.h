/* Our two components. Open MPI finds them by these names, in links to the provider's library. */
#ifndef RS_FRONT_OMPI_COMPONENT_H
#define RS_FRONT_OMPI_COMPONENT_H

#include "openmpi/abi.h"

#pragma GCC visibility push(default)
extern struct rs_ompi_pml_component mca_pml_ripstop_component;
extern struct rs_ompi_coll_component mca_coll_ripstop_component;
#pragma GCC visibility pop

#define RS_COMPONENT(kind) \
    .mca_version = {2, 1, 0}, .project = "ompi", .framework = kind, .name = "ripstop"

/* Whether our PML carries the job. */
bool rs_pml_carries_job(void);

#endif
