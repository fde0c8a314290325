/* How this process was started, as its environment tells. */
#ifndef RS_JOB_ENV_H
#define RS_JOB_ENV_H

#include "base/config/key.h"

enum {
    RS_JOB_NAME_SIZE = 65,
    RS_HOST_NAME_SIZE = 256,
    /* Below the ports that Linux hands out by itself. */
    RS_ROOT_SEED_PORT = 27460,
    RS_ROOT_PORTS = 16,
};

enum rs_launcher { RS_LAUNCHER_ALONE, RS_LAUNCHER_HAND, RS_LAUNCHER_PMI1, RS_LAUNCHER_PMIX };

struct rs_job_env {
    enum rs_launcher launcher;
    rs_time timeout;
    uint32_t rank, size; /* by hand and under PMI-1 */
    int pmi_fd;
    char name[RS_JOB_NAME_SIZE]; /* this and the rest: by hand */
    char root[RS_HOST_NAME_SIZE];
    uint16_t seed_port;
};

/* The name is the program's choice, or NULL. */
int rs_job_env_load(const char *name, struct rs_job_env *env);

/* The job key, as the provider would read it. */
int rs_job_env_key(struct rs_key *key);

/* RIPSTOP_TIMEOUT or its default. */
int rs_job_env_timeout(rs_time *timeout);

/* "host", "host:port", an IPv6 address, or "[address]:port". Sets no error text. */
bool rs_job_env_parse_root(const char *text, char host[RS_HOST_NAME_SIZE], uint16_t *port);

#endif
