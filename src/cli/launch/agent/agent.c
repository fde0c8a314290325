/* ripstop-agent HOST WORD...: what the launcher runs in place of ssh. It hands the daemon's command
 * to the hub, and leaves once that daemon has called home or failed. */
#include <stdlib.h>
#include <string.h>

#include "base/net/desk.h"
#include "cli/common/cli.h"
#include "cli/launch/common/spool.h"

int main(int argc, char **argv)
{
    const char *desk = getenv(RS_DESK_VARIABLE);
    struct rs_spool words = {0};
    struct rs_desk_answer answer;

    if (!desk || argc < 3) {
        rs_cli_say("ripstop-agent is for the launcher of 'ripstop launch' alone");
        return RS_EXIT_USAGE;
    }
    for (int i = 1; i < argc; i++)
        rs_spool_add_word(&words, argv[i]);

    int result = rs_desk_ask(desk, RS_DESK_DAEMON, words.bytes, words.size, RS_NEVER, &answer);
    int status = answer.size == 1 ? (unsigned char)answer.bytes[0] : RS_EXIT_FAILURE;
    if (result)
        rs_cli_say("cannot ask for a daemon on %s: %s", argv[1], strerror(-result));
    free(answer.bytes);
    rs_spool_free(&words);
    return status;
}
