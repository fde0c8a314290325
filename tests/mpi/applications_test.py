"""Real programs give on Ripstop the results that they give on Open MPI's own transport."""

import math
import re
import sys
from collections.abc import Callable

from launch import ROOT, Command, Mpi, Result, ripstop_run, run, with_environment
from suite import Suite

sys.path.append(str(ROOT / "bench"))
import workloads  # noqa: E402

# Both kinds of link, and hosts of unequal size.
PLACEMENT = (2, 1)
# Other tests share the cores, and a rank that spins would hold up its peers.
OWN_TRANSPORT = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_mpi_yield_when_idle": "1"}

suite = Suite()


def compare(
    mpi: Mpi, program: Command, read: Callable[[Result], list[float]], tolerance: float
) -> None:
    """The tolerance is relative, and allows for sums taken in another order."""
    theirs = run(mpi.launch(PLACEMENT, [*with_environment(OWN_TRANSPORT), *program]))
    theirs.check()
    expected = read(theirs)

    ours = run(mpi.launch(PLACEMENT, [*ripstop_run("--verbose"), *program]))
    ours.check()
    ours.check_components(mpi)
    ours.check_links(sum(PLACEMENT))
    ours.require(not ours.troubles, "Ripstop reported trouble")
    found = read(ours)
    pairs = zip(found, expected, strict=True)
    same = all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs)
    ours.require(same, f"it gave {found}, and not {expected}")
    print(found, expected, sep="\n")


@suite.for_each_mpi(mpis=["openmpi4"])
def lammps(mpi: Mpi) -> None:
    def thermodynamics(result: Result) -> list[float]:
        rows = re.findall(r"^ +\d+((?: +-?[\d.]+){5}) *$", result.stdout, re.MULTILINE)
        result.require(len(rows) == 2, "the first or the last step is missing")
        return [float(word) for row in rows for word in row.split()]

    compare(mpi, workloads.lammps(cells=6, steps=100), thermodynamics, 1e-6)


@suite.for_each_mpi(mpis=["openmpi4"])
def gromacs(mpi: Mpi) -> None:
    def energies(result: Result) -> list[float]:
        """The first row of each table: the terms of the potential, its sum, and the kinetic."""
        log = workloads.GROMACS_LOG.read_text().partition("A V E R A G E S")[0]
        workloads.GROMACS_LOG.unlink()
        rows = re.findall(r"Energies \(kJ/mol\)\n.*\n(.*)", log)
        result.require(len(rows) == 2, f"the first or the last step is missing:\n{log}")
        return [float(word) for row in rows for word in row.split()]

    # It computes in single precision.
    compare(mpi, workloads.gromacs(steps=20), energies, 1e-4)


@suite.for_each_mpi(mpis=["openmpi4"])
def petsc(mpi: Mpi) -> None:
    def iterations(result: Result) -> list[float]:
        counts = re.findall(r"of (\d+) iterations", result.stdout)
        result.require(counts, "it did not converge")
        return [float(count) for count in counts]

    compare(mpi, workloads.petsc(side=32, solves=1), iterations, 0)


suite.main()
