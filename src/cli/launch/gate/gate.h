/* The gate is a library that is preloaded into a launcher and its daemons, for two things that none
 * of their settings can do. It knows them by the names of their files. */
#ifndef RS_CLI_LAUNCH_GATE_GATE_H
#define RS_CLI_LAUNCH_GATE_GATE_H

#define RS_GATE_FILE "libripstop-gate.so"

/* If set, their ports, which take clear text from anybody, take calls only from this user on this
 * host. Any other program that would open such a port is ended. */
#define RS_GATE_SHUT "RIPSTOP_GATE_SHUT"

/* A port. Calls to it go to 127.0.0.1, which Open MPI 5's daemon would not call by itself. Any
 * other address of the host can be taken away in mid-job. */
#define RS_GATE_RELAY "RIPSTOP_GATE_RELAY"

#endif
