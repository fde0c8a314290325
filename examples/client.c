/* Calls server.c with a password, and prints its greeting or its reason for refusing.
 *
 *     cc client.c -o client -lfabric
 *     ripstop run ./client HOST PORT PASSWORD NAME
 */
#include "connection.h"

static int call(const struct connection *server, const void *address, const char *password,
                const char *name)
{
    char greeting[2 * TEXT_SIZE] = "";
    struct event answer;

    CHECK(fi_recv(server->ep, greeting, sizeof greeting - 1, NULL, 0, NULL));
    CHECK(fi_connect(server->ep, address, password, strlen(password)));

    int result = await_event(server->eq, FI_CONNECTED, &answer);
    if (result < 0) {
        printf("not connected: %s\n", answer.text[0] ? answer.text : fi_strerror(-result));
        return 1;
    }
    CHECK(fi_inject(server->ep, name, strnlen(name, TEXT_SIZE - 1), 0));
    await_completion(server);
    puts(greeting);
    return 0;
}

int main(int argc, char **argv)
{
    struct fid_fabric *fabric;

    if (argc != 5) {
        fprintf(stderr, "usage: client HOST PORT PASSWORD NAME\n");
        return 2;
    }

    struct fi_info *info = find_provider(argv[1], argv[2], 0);
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));

    struct connection server = open_connection(fabric, info);
    int status = call(&server, info->dest_addr, argv[3], argv[4]);
    close_connection(&server);
    CHECK(fi_close(&fabric->fid));
    fi_freeinfo(info);
    return status;
}
