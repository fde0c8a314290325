#include "cli/common/paths.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/common/cli.h"

static bool join(const char *folder, size_t length, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%.*s/%s", (int)length, folder, name) < PATH_MAX;
}

bool rs_path_beside(const char *file, const char *name, char path[PATH_MAX])
{
    const char *slash = strrchr(file, '/');

    return slash ? join(file, (size_t)(slash - file), name, path) : join(".", 1, name, path);
}

static bool is_executable_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool rs_path_of_program(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");

    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_executable_file(path);
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        size_t length = strcspn(folder, ":");
        bool fits = length ? join(folder, length, name, path) : join(".", 1, name, path);

        if (fits && is_executable_file(path))
            return true;
        folder += length;
        if (!*folder)
            return join(".", 1, name, path) && is_executable_file(path);
    }
}

bool rs_path_installed(const char *subfolder, const char *file, char folder[PATH_MAX],
                       char path[PATH_MAX])
{
    char self[PATH_MAX];

    if (!realpath("/proc/self/exe", self)) {
        rs_cli_say("cannot tell where it is installed: /proc/self/exe: %s", strerror(errno));
        return false;
    }
    /* From PREFIX/bin/ripstop to PREFIX/bin, beside which lib stands. */
    self[strlen(self) - strlen(basename(self)) - 1] = '\0';
    errno = ENAMETOOLONG;
    if (!rs_path_beside(self, subfolder, folder) || !join(folder, strlen(folder), file, path) ||
        access(path, R_OK) != 0) {
        rs_cli_say("cannot read %s/%s: %s; bin and lib must be installed side by side", folder,
                   file, strerror(errno));
        return false;
    }
    if (strchr(folder, ':')) {
        rs_cli_say("no library can be loaded from %s, which has a colon in it", folder);
        return false;
    }
    return true;
}

bool rs_path_of_provider_folder(char folder[PATH_MAX])
{
    char provider[PATH_MAX];

    return rs_path_installed("lib/libfabric", RS_PROVIDER_FILE, folder, provider);
}

bool rs_path_of_guard(char folder[PATH_MAX], char path[PATH_MAX])
{
    return rs_path_installed("lib/ripstop", RS_GUARD_FILE, folder, path);
}
