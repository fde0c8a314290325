#include "cli/common/mpi.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/common/libraries.h"
#include "cli/common/paths.h"

/* Each look costs a process, and a tool's own arguments are few. */
enum { WORDS_INSPECTED_MOST = 16 };

static const char *const mpi_libraries[] = {"libmpi.so*", "libmpich.so*", "libmpi_abi.so*"};

/* A library that does not link libfabric may still embed it, or open it at run time. */
static bool mentions_libfabric(const char *library)
{
    static const char *const signs[] = {"fi_prov_ini", "libfabric.so"};
    int fd = open(library, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool found = false;

    if (fd < 0)
        return false;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    for (size_t i = 0; i < rs_countof(signs) && !found; i++)
        found = memmem(bytes, size, signs[i], strlen(signs[i])) != NULL;
    munmap(bytes, size);
    return found;
}

static bool has_plugin(const char *library, const char *name)
{
    char plugins[NAME_MAX];
    char pattern[PATH_MAX];
    glob_t matches;

    /* The first place is Open MPI's own, and the second Debian's. */
    snprintf(plugins, sizeof plugins, "openmpi/{,lib/openmpi*/}%s", name);
    if (!rs_path_beside(library, plugins, pattern))
        return false;
    bool found = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &matches) == 0;

    globfree(&matches);
    return found;
}

/* Where its plugins are somewhere else, Open MPI is left to judge: it stops if one that it was
 * told to use is missing. */
static bool open_mpi_lacks_libfabric(const char *library)
{
    return has_plugin(library, "*.so") && !has_plugin(library, "mca_btl_ofi.so");
}

static bool find_mpi_library(struct rs_libraries libraries, char path[PATH_MAX])
{
    for (size_t i = 0; i < rs_countof(mpi_libraries); i++)
        if (rs_libraries_find(libraries, mpi_libraries[i], path))
            return true;
    path[0] = '\0';
    return false;
}

static void identify(struct rs_libraries libraries, struct rs_mpi *mpi)
{
    bool links_libfabric = rs_libraries_find(libraries, "libfabric*.so*", NULL);

    if (!find_mpi_library(libraries, mpi->library)) {
        mpi->family = links_libfabric ? RS_MPI_NONE : RS_MPI_UNKNOWN;
    } else if (rs_libraries_find(libraries, "libopen-pal*", NULL)) {
        bool has_orte = rs_libraries_find(libraries, "libopen-rte*", NULL);

        mpi->family = has_orte ? RS_MPI_OPEN_MPI_4 : RS_MPI_OPEN_MPI_5;
        mpi->lacks_libfabric = !links_libfabric && open_mpi_lacks_libfabric(mpi->library);
    } else {
        mpi->family = RS_MPI_MPICH;
        mpi->lacks_libfabric = !links_libfabric && !mentions_libfabric(mpi->library);
    }
}

static void inspect(const char *program, struct rs_mpi *mpi)
{
    char path[PATH_MAX];

    if (!rs_path_of_program(program, path))
        return;
    struct rs_libraries libraries = rs_libraries_of(path);

    identify(libraries, mpi);
    rs_libraries_free(libraries);
}

void rs_mpi_of_command(char *const command[], struct rs_mpi *mpi)
{
    memset(mpi, 0, sizeof *mpi);
    for (size_t i = 0; i < WORDS_INSPECTED_MOST && command[i] && mpi->family == RS_MPI_UNKNOWN; i++)
        inspect(command[i], mpi);
}

enum rs_mpi_family rs_mpi_of_launcher(void)
{
    if (getenv("OMPI_MCA_orte_launch"))
        return RS_MPI_OPEN_MPI_4;
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return RS_MPI_OPEN_MPI_5;
    return getenv("MPI_LOCALRANKID") ? RS_MPI_MPICH : RS_MPI_UNKNOWN;
}
