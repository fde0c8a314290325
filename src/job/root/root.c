/* A job started by hand, whose members meet at a port of rank 0. */
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/os/clock.h"
#include "job/root/discovery.h"
#include "job/root/member.h"

#define LOOKUP_PAUSE (500 * RS_MILLISECOND)

/* Besides one for each member: the search for a rival, and the program's own files. */
enum { SPARE_DESCRIPTORS = 64 };

static void add_address(struct rs_search *search, const struct sockaddr *address)
{
    struct rs_ip ip;

    if (search->count == RS_SEARCH_ADDRESSES_MOST || !rs_ip_from_sockaddr(address, &ip, NULL))
        return;
    for (size_t i = 0; i < search->count; i++)
        if (rs_ip_equal(&search->ips[i], &ip))
            return;
    search->ips[search->count++] = ip;
}

static int resolve(const char *host, struct rs_search *search)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *entries;
    int error;

    while ((error = getaddrinfo(host, NULL, &hints, &entries)) == EAI_AGAIN &&
           rs_time_left(search->deadline) > LOOKUP_PAUSE)
        poll(NULL, 0, LOOKUP_PAUSE / RS_MILLISECOND);
    if (error)
        return rs_job_fail(EINVAL, "cannot look up \"%s\", the host of rank 0 in RIPSTOP_ROOT: %s",
                           host, gai_strerror(error));
    for (const struct addrinfo *entry = entries; entry; entry = entry->ai_next)
        add_address(search, entry->ai_addr);
    freeaddrinfo(entries);
    return 0;
}

/* Loopback only if the user asked for it: many hosts map their own name to it. */
static struct rs_ip address_to_listen_on(const char *host, const struct rs_search *search)
{
    char text[RS_ADDRESS_TEXT_SIZE];
    struct rs_ip chosen = {0};

    for (size_t i = 0; i < search->count; i++) {
        const struct rs_ip *ip = &search->ips[i];
        bool named = strcmp(host, "localhost") == 0 || strcmp(host, rs_ip_text(ip, 0, text)) == 0;

        if (named && rs_ip_is_loopback(ip) && (rs_ip_is_any(&chosen) || rs_ip_is_v4(ip)))
            chosen = *ip;
    }
    return chosen;
}

static int check_descriptors(uint32_t size)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < size + SPARE_DESCRIPTORS)
        return rs_job_fail(EMFILE, "rank 0 needs %u descriptors for this job; raise ulimit -n",
                           size + SPARE_DESCRIPTORS);
    return 0;
}

static int join_at(struct rs_conn conn, const struct rs_job_env *env, rs_time deadline,
                   struct ripstop_job **job)
{
    struct rs_hello hello = rs_member_hello(env->rank, env->size, deadline);
    struct rs_member *member;
    int result = rs_member_of_conn(conn, &hello, env->timeout, &member);

    return result ? result : rs_member_await_start(member, deadline, job);
}

/* A second rank 0 would listen on the next port, and the members would be split between the two.
 * Saying hello to it makes it fail for a duplicate, and its verdict is passed on to our side. */
static void watch_for_rival(struct rs_member *member, const struct rs_job_env *env,
                            struct rs_search search, const struct rs_greeting *own)
{
    struct rs_job_failure failure = {0};
    struct rs_bytes bytes = {0};
    struct ripstop_job *rivals = NULL;
    struct rs_conn conn;

    search.own = own;
    search.stop_fd = member->conn.fd;
    if (rs_find_root(&search, &conn) != 0)
        return;
    failure.error = -join_at(conn, env, search.deadline, &rivals);
    ripstop_job_leave(rivals);
    snprintf(failure.text, sizeof failure.text, "%s", ripstop_job_error());
    if (failure.error == EEXIST && rs_job_failure_write(&bytes, &failure))
        rs_conn_send(&member->conn, &bytes, search.deadline);
}

static int join_as_root(const struct rs_job_env *env, const struct rs_search *search,
                        struct ripstop_job **job)
{
    struct rs_hello hello = rs_member_hello(0, env->size, search->deadline);
    struct rs_ip ip = address_to_listen_on(env->root, search);
    struct rs_member *member;
    struct rs_job_acceptor *acceptor;
    int result = rs_member_of_server(&hello, env->timeout, &member);

    if (result)
        return result;
    result = rs_job_acceptor_open(&ip, search->first_port, search->last_port, env->name, env->size,
                                  &acceptor);
    if (result) {
        rs_member_destroy(member);
        return rs_job_fail(-result, "rank 0 %s; choose another in RIPSTOP_ROOT=HOST:PORT",
                           ripstop_job_error());
    }
    struct rs_greeting own = acceptor->greeting;

    acceptor->key = search->key;
    result = rs_server_start(member->server, acceptor);
    if (result) {
        rs_member_destroy(member);
        return result;
    }
    watch_for_rival(member, env, *search, &own);
    result = rs_member_await_start(member, search->deadline, job);
    if (result == -ETIMEDOUT && search->key.size > 0)
        rs_job_explain("%s; a rank with another job key, or none, is not let in",
                       ripstop_job_error());
    return result;
}

static int join_as_member(const struct rs_job_env *env, const struct rs_search *search,
                          struct ripstop_job **job)
{
    struct rs_conn conn;
    int result = rs_find_root(search, &conn);

    if (result)
        return rs_job_fail(-result, "rank 0 was not found on %s, ports %u to %u, within %g s: %s",
                           env->root, search->first_port, search->last_port,
                           rs_seconds(env->timeout), ripstop_job_error());
    return join_at(conn, env, search->deadline, job);
}

int rs_root_join(const struct rs_job_env *env, struct ripstop_job **job)
{
    struct rs_search search = {
        .first_port = env->seed_port,
        .last_port = (uint16_t)rs_min(env->seed_port + RS_ROOT_PORTS - 1U, UINT16_MAX),
        .deadline = rs_now() + env->timeout,
        .stop_fd = -1,
    };

    if (env->size == 1)
        return rs_alone_join(env, job);
    memcpy(search.name, env->name, sizeof search.name);
    int result = rs_job_env_key(&search.key);

    if (result == 0)
        result = resolve(env->root, &search);
    if (result)
        return result;
    if (env->rank != 0)
        return join_as_member(env, &search, job);
    result = check_descriptors(env->size);
    return result ? result : join_as_root(env, &search, job);
}
