#include "base/net/socket_buffers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "unit.h"

static const struct {
    int option;
    const char *limit, *tcp_limits;
} directions[] = {
    {SO_SNDBUF, "net.core.wmem_max", "/proc/sys/net/ipv4/tcp_wmem"},
    {SO_RCVBUF, "net.core.rmem_max", "/proc/sys/net/ipv4/tcp_rmem"},
};

/* What a socket reports under the setting, or else once the kernel has been asked directly. */
static size_t reported(int type, int option, size_t setting, int asked)
{
    const struct rs_settings settings = {.send_buffer = setting, .receive_buffer = setting};
    int fd = socket(AF_INET, type, 0);
    int size = 0;

    rs_socket_buffers_set(fd, &settings);
    if (asked)
        setsockopt(fd, SOL_SOCKET, option, &asked, sizeof asked);
    assert_int_equal(getsockopt(fd, SOL_SOCKET, option, &size, &(socklen_t){sizeof size}), 0);
    close(fd);
    return (size_t)size;
}

static size_t tuned_most(const char *path)
{
    FILE *file = fopen(path, "re");
    char most[32];

    assert_non_null(file);
    assert_int_equal(fscanf(file, "%*s %*s %31s", most), 1);
    fclose(file);
    return strtoul(most, NULL, 10);
}

static void an_allowed_size_is_given(void **state RS_UNUSED)
{
    for (size_t i = 0; i < rs_countof(directions); i++) {
        assert_int_equal(reported(SOCK_STREAM, directions[i].option, 20000, 0), 40000);
        assert_int_equal(reported(SOCK_DGRAM, directions[i].option, 20000, 0), 40000);
    }
}

static void too_much_gives_no_less_than_no_setting(void **state RS_UNUSED)
{
    size_t tcp[2], udp[2];
    char said[2048] = "";
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);

    dup2(fileno(log), STDERR_FILENO);
    for (size_t i = 0; i < rs_countof(directions); i++) {
        tcp[i] = reported(SOCK_STREAM, directions[i].option, RS_GIB, 0);
        udp[i] = reported(SOCK_DGRAM, directions[i].option, RS_GIB, 0);
    }
    dup2(saved, STDERR_FILENO);
    assert_true(pread(fileno(log), said, sizeof said - 1, 0) >= 0);
    fclose(log);
    for (size_t i = 0; i < rs_countof(directions); i++) {
        int option = directions[i].option;
        size_t most = reported(SOCK_DGRAM, option, 0, INT32_MAX);
        bool tuning_wins = tuned_most(directions[i].tcp_limits) > most;
        const char *line = strstr(said, directions[i].limit);

        if (most >= INT32_MAX - 1)
            skip();
        assert_int_equal(tcp[i], tuning_wins ? reported(SOCK_STREAM, option, 0, 0) : most);
        assert_int_equal(udp[i], rs_max(most, reported(SOCK_DGRAM, option, 0, 0)));
        assert_non_null(line);
        assert_null(strstr(line + 1, directions[i].limit));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_allowed_size_is_given),
        cmocka_unit_test(too_much_gives_no_less_than_no_setting),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
