/* Hosts, their addresses, and what a dial finds there. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "link/link.h"
#include "sim.h"

enum { SIM_HOSTS_MOST = 3, SIM_ADDRESSES_MOST = 3 };

struct sim_process;

struct sim_address {
    struct sim_host *host;
    struct rs_ip ip;
    enum { SIM_LIVE, SIM_DEAD, SIM_SHARED } kind; /* a shared one leads to the dialler's host */
    unsigned rail;
    rs_time down_until;
};

struct sim_host {
    struct sim_address addresses[SIM_ADDRESSES_MOST];
    unsigned address_count;
    enum { SIM_OPEN, SIM_DROPS, SIM_REJECTS } firewall; /* for dials from other hosts */
    bool loses_bursts; /* as behind a wrong MTU: handshakes pass, and no more */
    uint16_t next_port;
};

extern struct sim_host sim_hosts[SIM_HOSTS_MOST];
extern unsigned sim_host_count;
/* Stands in for the table of drivers. A run draws which kind of network link ranks higher. */
extern struct rs_driver_row sim_drivers[RS_LINK_KINDS];
extern enum rs_link_kind sim_better_kind, sim_worse_kind;

void sim_network_reset(bool several_hosts);
/* As rs_dialer.dial. */
int sim_dial(struct sim_process *process, enum rs_link_kind kind, const struct rs_target *target,
             struct rs_link **link);
/* Nothing passes to or from this address until then. */
void sim_address_cut(struct sim_address *address, rs_time until);
/* No link of this kind passes between hosts until then. Calls are dropped, or else rejected. */
void sim_kind_cut(enum rs_link_kind kind, rs_time until, bool rejecting);
/* Whether a rejected call can be told from a death in this run. */
bool sim_may_reject(void);

#endif
