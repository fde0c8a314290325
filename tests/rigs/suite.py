"""Turns the functions of a Python file into tests that ctest runs one at a time.

    suite = Suite()

    @suite.for_each_mpi(Cluster(hosts=2))
    def soak(mpi: Mpi) -> None: ...

    suite.main()

`FILE --list` prints the names and `FILE NAME` runs one, in an empty working folder. A test fails
by raising anything, and is skipped by raising Unavailable.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from launch import MPIS, Cluster, Failure, Mpi, Unavailable, enter_cluster, find_mpi

SKIPPED = 77

Test = Callable[[], None]
MpiTest = Callable[[Mpi], None]


@dataclass(frozen=True)
class _Case:
    test: Test
    cluster: Cluster | None


def _run_under(test: MpiTest, name: str) -> None:
    test(find_mpi(name))


class Suite:
    def __init__(self) -> None:
        self._cases: dict[str, _Case] = {}

    def test(self, test: Test) -> None:
        """Adds a test that needs no cluster."""
        self._cases[test.__name__] = _Case(test, None)

    def in_cluster(self, cluster: Cluster) -> Callable[[Test], None]:
        """Adds a test that needs no MPI, and runs on h1 of a cluster of its own."""

        def add(test: Test) -> None:
            self._cases[test.__name__] = _Case(test, cluster)

        return add

    def for_each_mpi(
        self, cluster: Cluster = Cluster(), mpis: Sequence[str] = MPIS
    ) -> Callable[[MpiTest], None]:
        """Adds MPI.NAME for each MPI. Each runs on h1 of a cluster of its own."""

        def add(test: MpiTest) -> None:
            for mpi in mpis:
                self._cases[f"{mpi}.{test.__name__}"] = _Case(
                    partial(_run_under, test, mpi), cluster
                )

        return add

    def main(self) -> None:
        parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
        choice = parser.add_mutually_exclusive_group(required=True)
        choice.add_argument("--list", action="store_true", help="print the names of the tests")
        choice.add_argument("name", nargs="?", choices=self._cases, metavar="NAME")
        arguments = parser.parse_args()
        if arguments.list:
            print("\n".join(self._cases))
        else:
            sys.exit(_run(self._cases[arguments.name]))


def _run(case: _Case) -> int:
    try:
        if case.cluster:
            enter_cluster(case.cluster)
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            case.test()
    except Unavailable as reason:
        print(f"cannot run: {reason}")
        return SKIPPED
    except Failure as failure:
        print(f"FAILED: {failure}")
        return 1
    return 0
