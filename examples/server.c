/* A server that greets callers who know the password, and rejects the others. It ends after the
 * first greeting. client.c is its caller.
 *
 *     cc server.c -o server -lfabric
 *     ripstop run ./server HOST PORT PASSWORD
 */
#include "connection.h"

static void greet(struct fid_fabric *fabric, struct fi_info *request)
{
    struct connection caller = open_connection(fabric, request);
    char name[TEXT_SIZE] = "", greeting[2 * TEXT_SIZE];
    struct event event;

    CHECK(fi_recv(caller.ep, name, sizeof name - 1, NULL, 0, NULL));
    CHECK(fi_accept(caller.ep, NULL, 0));
    CHECK(await_event(caller.eq, FI_CONNECTED, &event));
    await_completion(&caller);

    snprintf(greeting, sizeof greeting, "hello, %s", name);
    CHECK(fi_send(caller.ep, greeting, strlen(greeting), NULL, 0, NULL));
    await_completion(&caller);
    printf("greeted %s\n", name);
    close_connection(&caller);
}

int main(int argc, char **argv)
{
    static const char refusal[] = "wrong password";
    struct fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
    struct fid_fabric *fabric;
    struct fid_eq *eq;
    struct fid_pep *listener;
    struct event request;

    if (argc != 4) {
        fprintf(stderr, "usage: server HOST PORT PASSWORD\n");
        return 2;
    }

    struct fi_info *info = find_provider(argv[1], argv[2], FI_SOURCE);
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(fi_eq_open(fabric, &attr, &eq, NULL));
    CHECK(fi_passive_ep(fabric, info, &listener, NULL));
    CHECK(fi_pep_bind(listener, &eq->fid, 0));
    CHECK(fi_listen(listener));
    puts("listening");
    fflush(stdout);

    for (;;) {
        CHECK(await_event(eq, FI_CONNREQ, &request));
        if (strcmp(request.text, argv[3]) == 0)
            break;
        CHECK(fi_reject(listener, request.info->handle, refusal, strlen(refusal)));
        fi_freeinfo(request.info);
    }
    greet(fabric, request.info);

    CHECK(fi_close(&listener->fid));
    CHECK(fi_close(&eq->fid));
    CHECK(fi_close(&fabric->fid));
    fi_freeinfo(request.info);
    fi_freeinfo(info);
    return 0;
}
