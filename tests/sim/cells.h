/* Watches which cells of the channel's state table are used. */
#ifndef SIM_CELLS_H
#define SIM_CELLS_H

#include <stdbool.h>

/* From now on, an event that its state does not expect fails the run. */
void sim_cells_watch(void);
/* Prints each expected cell that no run has reached, and returns whether there was none. */
bool sim_cells_all_reached(void);

#endif
