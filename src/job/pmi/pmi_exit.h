/* A PMI-1 launcher should end the job when a member exits without finalizing. MPICH 5's hangs
 * instead if that was the last member on its host, and leaves the others waiting. So such a member
 * asks for the end itself as it exits, and says so on stderr. */
#ifndef RS_JOB_PMI_PMI_EXIT_H
#define RS_JOB_PMI_PMI_EXIT_H

#include "base/util.h"

void rs_pmi_exit_arm(int fd, uint32_t rank);
void rs_pmi_exit_disarm(void);

#endif
