/* The rank that a launcher gave a process, and how it travels in the label that peers are told. */
#ifndef RS_BASE_CONFIG_RANK_H
#define RS_BASE_CONFIG_RANK_H

#include "base/log.h"

/* This process's, or -1. */
long rs_launcher_rank(void);

/* Whether an MPI launcher started this process. Such a one ends the job when a rank dies. */
bool rs_launched_for_mpi(void);

/* Makes HOST:PID into HOST:PID#RANK, unless the rank is -1 or does not fit. */
void rs_label_add_rank(char label[RS_LABEL_SIZE], long rank);

/* Copies a label, which may be a peer's, without its rank. Returns the rank, or -1. */
long rs_label_split(const char label[RS_LABEL_SIZE], char name[RS_LABEL_SIZE]);

#endif
