/* spawn COMMAND...: spawns two ranks of the command, which leads back to this program. Every parent
 * trades messages with every child, and then all join in one reduction. */
#include "common.h"

enum { CHILDREN = 2, LARGE = 1 << 20 };

static int seed_of(bool child, int sender, int receiver)
{
    return (sender * 64 + receiver) * 2 + child;
}

/* Both sides go through their peers in ascending order, so no cycle of waits can form. */
static void trade(MPI_Comm other_side, bool child, int size)
{
    static unsigned char out[LARGE];
    static unsigned char in[LARGE];
    int peers;

    MPI_Comm_remote_size(other_side, &peers);
    for (int peer = 0; peer < peers; peer++) {
        fill(out, size, seed_of(child, rank, peer));
        MPI_Sendrecv(out, size, MPI_BYTE, peer, 0, in, size, MPI_BYTE, peer, 0, other_side,
                     MPI_STATUS_IGNORE);
        require(is_filled(in, size, seed_of(!child, peer, rank)));
    }
}

static void reduce_together(MPI_Comm other_side, bool child)
{
    MPI_Comm everyone;
    int children = child;

    MPI_Intercomm_merge(other_side, child, &everyone);
    MPI_Allreduce(MPI_IN_PLACE, &children, 1, MPI_INT, MPI_SUM, everyone);
    require(children == CHILDREN);
    MPI_Comm_free(&everyone);
}

int main(int argc, char **argv)
{
    MPI_Comm other_side;

    start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&other_side);
    bool child = other_side != MPI_COMM_NULL;

    if (!child) {
        require(argc > 1);
        MPI_Comm_spawn(argv[1], argv + 2, CHILDREN, MPI_INFO_NULL, 0, WORLD, &other_side,
                       MPI_ERRCODES_IGNORE);
    }
    trade(other_side, child, 8);
    trade(other_side, child, LARGE);
    reduce_together(other_side, child);
    return finish(child ? "child" : "parent");
}
