/* Where `ripstop status` finds a process. Whoever connects is sent one JSON object, which
 * docs/tools.md describes, and then the end of the stream. The process reads nothing. */
#ifndef RS_WIRE_STATUS_H
#define RS_WIRE_STATUS_H

/* The start of an abstract Unix socket's name, for a user and a process ID. Random digits follow,
 * so that nobody can take the name first. Both ends trust SO_PEERCRED alone. */
#define RS_STATUS_NAME "ripstop-status/%u/"
#define RS_STATUS_NAME_OF_PROCESS RS_STATUS_NAME "%d/"

enum { RS_STATUS_VERSION = 1 };

#endif
