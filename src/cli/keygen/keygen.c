/* ripstop keygen: writes a new job key. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/config/key.h"
#include "base/text.h"
#include "cli/common/cli.h"
#include "cli/common/options.h"

static const char help[] =
    "Usage: ripstop keygen [--] FILE\n"
    "\n"
    "Writes a random job key to FILE, which only you can read. It never overwrites a file.\n"
    "Ranks that are given the key encrypt all that they send over the network.\n"
    "\n"
    "Example:\n"
    "  ripstop keygen ~/job.key\n"
    "  mpirun --host a,b ripstop run --key-file ~/job.key ./app\n"
    "\n"
    "Options:\n"
    "  -h, --help\n"
    "      Show this text.\n"
    "\n"
    "Exit status: 0, or 1 if FILE exists or cannot be written, 2 for bad usage.\n";

/* False with errno set. */
static bool write_key(int fd)
{
    uint8_t key[RS_KEY_LEAST];
    char text[2 * sizeof key + 1];

    if (getentropy(key, sizeof key) != 0)
        return false;
    rs_hex_encode(text, key, sizeof key);
    text[sizeof text - 1] = '\n';
    errno = ENOSPC;
    /* The umask may have taken away the owner's own rights. */
    return fchmod(fd, S_IRUSR | S_IWUSR) == 0 && write(fd, text, sizeof text) == sizeof text &&
           fsync(fd) == 0;
}

static int make_key_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0) {
        rs_cli_say("cannot create %s: %s", path,
                   errno == EEXIST ? "it exists, and a key is never overwritten" : strerror(errno));
        return RS_EXIT_FAILURE;
    }

    bool written = write_key(fd);
    if (!written) {
        rs_cli_say("cannot write %s: %s", path, strerror(errno));
        unlink(path);
    }
    close(fd);
    return written ? RS_EXIT_OK : RS_EXIT_FAILURE;
}

int rs_cli_keygen(char **argv)
{
    static const char hint[] =
        "keygen takes the name of one new file, as in 'ripstop keygen job.key'";
    char **files;

    rs_options_parse(argv, &(struct rs_syntax){.help = help, .hint = hint, .rest = &files});
    if (files[0] && !files[1])
        return make_key_file(files[0]);
    rs_cli_say("%s", hint);
    return RS_EXIT_USAGE;
}
