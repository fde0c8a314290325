/* Who is at the other end of a TCP connection. */
#ifndef RS_CLI_LAUNCH_GATE_OWNER_H
#define RS_CLI_LAUNCH_GATE_OWNER_H

enum rs_owner {
    RS_OWNER_US,       /* this user, on this host, over IPv4 */
    RS_OWNER_STRANGER, /* anybody else */
    RS_OWNER_UNKNOWN,  /* the kernel has no sock_diag */
};

enum rs_owner rs_owner_of_peer(int fd);

#endif
