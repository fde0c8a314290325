/* MPI's point-to-point calls, as Open MPI makes them. They return 0 or an MPI error. */
#ifndef RS_FRONT_OMPI_PML_PML_H
#define RS_FRONT_OMPI_PML_PML_H

#include "front/ompi/datatype.h"
#include "front/ompi/rank.h"

/* send.c */

rs_ompi_isend rs_pml_isend, rs_pml_isend_init;
rs_ompi_send rs_pml_send;

/* receive.c */

rs_ompi_irecv rs_pml_irecv, rs_pml_irecv_init;
rs_ompi_recv rs_pml_recv;
rs_ompi_imrecv rs_pml_imrecv;
rs_ompi_mrecv rs_pml_mrecv;

/* probe.c */

rs_ompi_iprobe rs_pml_iprobe;
rs_ompi_probe rs_pml_probe;
rs_ompi_improbe rs_pml_improbe;
rs_ompi_mprobe rs_pml_mprobe;

/* request.c */

int rs_pml_start(size_t count, struct rs_ompi_request **requests);
/* Frees one of ours, whose outcome no longer matters. */
void rs_pml_forget(struct rs_ompi_request *request);

/* progress.c */

/* What Open MPI's progress loop calls. */
int rs_pml_progress(void);
/* One turn of a blocked caller's loop. It keeps all of Open MPI moving, and may yield or nap. */
void rs_pml_wait_step(struct rs_patience *patience);
/* Sends what was held back, and completes what has ended, as a caller must before it waits. */
void rs_pml_flush(void);
/* For a blocking call that may end without a poll: flushes, and now and then polls. */
void rs_pml_keep_up(void);
/* While this is not NULL, the calling thread is blocked in one of Open MPI's own loops. Returns the
 * one to put back. */
struct rs_patience *rs_pml_block(struct rs_patience *patience);

/* wait.c */

/* Puts ours in place of Open MPI's waits, or Open MPI's back. */
void rs_pml_take_waits(bool take);
int rs_pml_wait(struct rs_ompi_request **handle, struct rs_ompi_status *status);

#endif
