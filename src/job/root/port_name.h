/* A port's name, without I/O: "ripstop1/ADDRESS,ADDRESS/PORT/ID/PASS". It has no character that a
 * shell would act on. */
#ifndef RS_JOB_ROOT_PORT_NAME_H
#define RS_JOB_ROOT_PORT_NAME_H

#include "job/root/discovery.h"

enum { RS_PORT_NAME_SIZE = 512, RS_PORT_ID_SIZE = 8 };

struct rs_port_name {
    size_t count; /* at least 1 */
    struct rs_ip ips[RS_SEARCH_ADDRESSES_MOST];
    uint16_t port;
    /* In its greeting, so that the pass is never sent to a port of another host's. */
    uint8_t id[RS_PORT_ID_SIZE];
    uint8_t pass[RS_PASS_SIZE];
};

void rs_port_name_format(const struct rs_port_name *name, char text[RS_PORT_NAME_SIZE]);

/* NULL, or what is wrong with the text. */
const char *rs_port_name_parse(const char *text, struct rs_port_name *name);

#endif
