"""Every way to move data, crossed with datatypes and sizes, and programs that MPIs have got wrong.

RIPSTOP_TEST_INSTEAD is a command to put in the place of `ripstop run`, as in mpi_test.py.
RIPSTOP_TEST_ONLY holds patterns that narrow the cross; see programs/cross.c.
RIPSTOP_TEST_ALL, if set, makes the tests that take a sample try every combination.
"""

import itertools
import os
import shlex
from collections.abc import Callable
from pathlib import Path

from launch import ONE_HOST, TWO_HOSTS, Cluster, Mpi, Placement, ripstop_run, run
from suite import Suite

PROGRAMS = Path(__file__).resolve().parent / "programs"
INSTEAD = shlex.split(os.environ.get("RIPSTOP_TEST_INSTEAD", ""))
ONLY = shlex.split(os.environ.get("RIPSTOP_TEST_ONLY", ""))
PLACEMENTS = {"one_host": ONE_HOST, "two_hosts": TWO_HOSTS}
# Large frames make the gigabytes a fifth cheaper, and TCP hides their size from Ripstop.
CLUSTER = Cluster(options=("-m", "65000"))

suite = Suite()


def faults_of_openmpi4(one_host: bool, level: str) -> list[str]:
    if level == "multiple":
        # Open MPI alone gives threads no window at all between hosts.
        return [] if one_host else ["*window=dynamic*"]
    # osc pt2pt corrupts the heap when a long get_accumulate writes to a derived type. On one host
    # Open MPI alone uses osc rdma, which fetches garbage for these.
    return ["16288+*get_accumulate *target=[os]* result=* effect=[ar]*"]


def faults_of(mpi: Mpi, one_host: bool, level: str) -> list[str]:
    """Patterns for the combinations that the MPI gets wrong with Ripstop as without it.

    The MPIs alone have more such faults, so RIPSTOP_TEST_INSTEAD shows failures.
    """
    if mpi.name == "openmpi4":
        return faults_of_openmpi4(one_host, level)
    if mpi.name == "openmpi5":
        # osc rdma hangs or crashes on a put or a get between two derived types of no size.
        shapes = "origin=[os]* target=[os]* result=*"
        return [f"bytes=0 *call={call} {shapes}" for call in ("put", "get", "rput", "rget")]
    return []


def check_program(mpi: Mpi, placement: Placement, name: str, *arguments: str) -> None:
    wrapper = INSTEAD or ripstop_run("--verbose")
    result = run(mpi.launch(placement, [*wrapper, mpi.build(PROGRAMS / f"{name}.c"), *arguments]))
    result.check(f"{name} ok")
    if not INSTEAD:
        result.check_components(mpi)
        result.check_links(sum(placement))
        result.require(not result.troubles, "Ripstop reported trouble")
    print(result.stdout, end="")


def extent_of(mpi: Mpi, part: str, level: str) -> str:
    """Threads only add locks, except that Open MPI 4 then has another component for windows."""
    is_distinct = level == "single" or (mpi.name, part) == ("openmpi4", "windows")
    return "all" if is_distinct or os.environ.get("RIPSTOP_TEST_ALL") else "sample"


def check_cross(mpi: Mpi, placement: Placement, part: str, level: str) -> None:
    left_out = [f"!{fault}" for fault in faults_of(mpi, placement == ONE_HOST, level)]
    extent = extent_of(mpi, part, level)
    check_program(mpi, placement, "cross", part, level, extent, *left_out, *ONLY)


def add_test(name: str, check: Callable[..., None], *arguments: object) -> None:
    def test(mpi: Mpi) -> None:
        check(mpi, *arguments)

    test.__name__ = name
    suite.for_each_mpi(CLUSTER)(test)


for where, hosts in PLACEMENTS.items():
    for kind, threads in itertools.product(("messages", "windows"), ("single", "multiple")):
        add_test(f"cross_{kind}_{threads}_{where}", check_cross, hosts, kind, threads)
    for program in ("issends", "window_threads", "collective_progress"):
        add_test(f"{program}_{where}", check_program, hosts, program)

suite.main()
