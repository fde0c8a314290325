"""examples/allreduce.c, unchanged under each launcher and under none."""

import socket
from contextlib import ExitStack

from launch import BUILD, RIPSTOP, Cluster, Command, Mpi, run
from members import SECONDS, require_launcher_support, run_all, whole_job
from suite import Suite

EXAMPLE: Command = [RIPSTOP, "run", "--verbose", BUILD / "tests/collective/example_allreduce"]
SEED_PORT = 27460
THREE = Cluster(hosts=3)

suite = Suite()


def line(rank: int, size: int) -> str:
    return f"rank {rank} of {size}: the ranks add up to {sum(range(size))}\n"


@suite.for_each_mpi(THREE)
def example(mpi: Mpi) -> None:
    require_launcher_support(mpi)
    result = run(mpi.launch((2, 2, 1), EXAMPLE), SECONDS)
    for rank in range(5):
        result.check(line(rank, 5))
    result.check_links(5)
    result.require(not result.troubles, "the provider complained")


@suite.in_cluster(THREE)
def example_by_hand() -> None:
    with ExitStack() as taken:
        for port in range(SEED_PORT, SEED_PORT + 4):
            taken.enter_context(socket.create_server(("", port)))
        for rank, result in enumerate(run_all(whole_job(["h1", "h2", "h3"], EXAMPLE))):
            result.check(line(rank, 3))
            result.require(not result.troubles, "the provider complained")


suite.main()
