/* Changing the private cluster that testhosts made. Hosts are h1 to h3, and "switch". */
#ifndef FAULTS_CLUSTER_H
#define FAULTS_CLUSTER_H

#include <stdbool.h>

/* Runs a shell command on a host. It must succeed. */
void on(const char *host, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Runs one that prints a number. */
long number_from(const char *host, const char *command);

/* Adds an nftables rule, as a match and a verdict, for packets that come to the host. */
void firewall_add(const char *host, const char *match, const char *verdict);

/* Packets that the rules have matched. A fault that hit nothing has tested nothing. */
long firewall_hits(const char *host);
void firewall_clear(const char *host);

/* Neither end sees its carrier drop. */
void pull_cable(const char *host, int rail);
void plug_cable(const char *host, int rail);

long count_connections(const char *host);
void reset_connections(const char *host);

/* Polls until the time has passed. It is for faults that are a length of time, never for waiting.
 */
void let_pass(double seconds);

#endif
