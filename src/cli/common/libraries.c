#include "cli/common/libraries.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/fd.h"

/* Loads the MPI library without starting MPI. mpi4py may choose that library at run time, so only
 * the process's own map can tell. The working folder is no part of a script's module path. */
static const char python_probe[] = "import os, sys\n"
                                   "sys.path = [folder for folder in sys.path if folder]\n"
                                   "os.environ['MPI4PY_RC_INITIALIZE'] = '0'\n"
                                   "import mpi4py\n"
                                   "mpi4py.rc.initialize = False\n"
                                   "import mpi4py.MPI\n"
                                   "print(open('/proc/self/maps').read(), flush=True)\n"
                                   "os._exit(0)\n";

/* Standard input belongs to the rank, and the helper's complaints would only confuse. */
static pid_t spawn_quietly(const char *const argv[], int output)
{
    posix_spawn_file_actions_t actions;
    pid_t child;

    if (posix_spawn_file_actions_init(&actions) != 0)
        return -1;
    if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) != 0 ||
        posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ) != 0)
        child = -1;
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

/* Closes the descriptor. */
static char *read_to_end(int fd)
{
    FILE *stream = fdopen(fd, "r");
    char *text = NULL;
    size_t room = 0;

    if (!stream) {
        close(fd);
        return NULL;
    }
    if (getdelim(&text, &room, '\0', stream) < 0) {
        free(text);
        text = NULL;
    }
    fclose(stream);
    return text;
}

static struct rs_libraries ask(const char *const argv[])
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return (struct rs_libraries){NULL};
    pid_t child = spawn_quietly(argv, ends[1]);

    close(ends[1]);
    struct rs_libraries libraries = {read_to_end(ends[0])};

    if (child > 0)
        waitpid(child, NULL, 0);
    return libraries;
}

/* Strict, because whatever passes is run: python3.13t is an interpreter, python_job.sh is not. */
static bool is_python(const char *path)
{
    return fnmatch("@(python|pypy)*([0-9.])?([dt])", basename(path), FNM_EXTMATCH) == 0;
}

/* The Python on the program's #! line, also behind env, or NULL. It points into the line. */
static const char *python_of_script(const char *program, char line[PATH_MAX])
{
    char *rest = NULL;

    if (!rs_read_first_line(program, line, PATH_MAX) || strncmp(line, "#!", 2) != 0)
        return NULL;
    for (char *word = strtok_r(line + 2, " \t\n", &rest); word;
         word = strtok_r(NULL, " \t\n", &rest))
        if (is_python(word))
            return word;
    return NULL;
}

struct rs_libraries rs_libraries_of(const char *program)
{
    char line[PATH_MAX];
    char resolved[PATH_MAX];
    const char *python = is_python(program) ? program : python_of_script(program, line);

    if (python)
        return ask((const char *const[]){python, "-c", python_probe, NULL});
    /* Given a symbolic link, ldd would take $ORIGIN for the link's folder. */
    if (!realpath(program, resolved))
        return (struct rs_libraries){NULL};
    return ask((const char *const[]){"ldd", resolved, NULL});
}

/* Both "NAME => /PATH (0xADDRESS)" from ldd and "RANGE ... /PATH" from a process's map. */
static bool path_in_line(const char *line, size_t length, char path[PATH_MAX])
{
    const char *start = memchr(line, '/', length);

    if (!start)
        return false;
    snprintf(path, PATH_MAX, "%.*s", (int)(line + length - start), start);
    char *address = strstr(path, " (0x");

    if (address)
        *address = '\0';
    return true;
}

bool rs_libraries_find(struct rs_libraries libraries, const char *glob, char path[PATH_MAX])
{
    char unwanted[PATH_MAX];
    char *found = path ? path : unwanted;

    for (const char *line = libraries.lines; line && *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");

        if (path_in_line(line, length, found) && fnmatch(glob, basename(found), 0) == 0)
            return true;
        line += length;
    }
    return false;
}

void rs_libraries_free(struct rs_libraries libraries)
{
    free(libraries.lines);
}

static bool names_a_linker(int fd, const ElfW(Ehdr) * file)
{
    ElfW(Phdr) segment;

    for (size_t i = 0; i < file->e_phnum; i++) {
        off_t offset = (off_t)(file->e_phoff + i * sizeof segment);

        if (pread(fd, &segment, sizeof segment, offset) == sizeof segment &&
            segment.p_type == PT_INTERP)
            return true;
    }
    return false;
}

bool rs_libraries_can_be_added(const char *program)
{
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    ElfW(Ehdr) file;

    if (fd < 0)
        return true;
    bool is_elf =
        read(fd, &file, sizeof file) == sizeof file && memcmp(file.e_ident, ELFMAG, SELFMAG) == 0;
    bool can = !is_elf || names_a_linker(fd, &file);

    close(fd);
    return can;
}
