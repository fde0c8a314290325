"""Runs Debian's PETSc, LAMMPS, GROMACS and hpcc on Ripstop and its rivals, under Open MPI 4.

Each round runs a program on every stack in turn. The first rival runs twice: its ratio to itself is
the noise.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

import workloads
from launch import ONE_HOST, TWO_HOSTS, Cluster, Command, Failure, Placement, Result, enter_cluster
from report import AGAIN, Samples, figure, table
from stacks import STACKS, check_carrier, list_of, round_count, round_order, run_main, run_on

OURS = "ripstop-ompi4"
CHOICES = [
    name for name, stack in STACKS.items() if stack.mpi == "openmpi4" and stack.runs_any_program
]
PETSC = "PETSc, solves/s"
HPCC_RESULTS = (
    "HPL_Tflops",
    "PTRANS_GBs",
    "MPIRandomAccess_GUPs",
    "MPIRandomAccess_LCG_GUPs",
    "MPIFFT_Gflops",
    "AvgPingPongLatency_usec",
    "NaturallyOrderedRingLatency_usec",
    "RandomlyOrderedRingLatency_usec",
    "AvgPingPongBandwidth_GBytes",
    "NaturallyOrderedRingBandwidth_GBytes",
    "RandomlyOrderedRingBandwidth_GBytes",
)


@dataclass(frozen=True)
class Layout:
    title: str
    placement: Placement
    rivals: Sequence[str]
    petsc_goal: float = 1


LAYOUTS = {
    "one-host": Layout("Two ranks on one host", ONE_HOST, ("ompi4", "ucx-ompi4")),
    "two-hosts": Layout(
        "Two ranks on two hosts", TWO_HOSTS, ("ompi4", "ucx-ompi4", "ofi-tcp-ompi4")
    ),
    "crowded": Layout("Eight ranks on one host, on two cores", (8,), ("ompi4-yield",), 1.5),
    "crowded-hosts": Layout(
        "Four ranks on each of two hosts, on two cores", (4, 4), ("ompi4-yield",), 2
    ),
}

Figures = dict[str, float]
Launch = Callable[[Command], Result]


def number(result: Result, pattern: str) -> float:
    found = re.findall(pattern, result.stdout + result.stderr)
    result.require(found, "it gave no speed")
    return float(found[0])


def petsc(launch: Launch, ranks: int) -> Figures:
    result = launch(workloads.petsc(side=64, solves=400 // ranks))
    return {PETSC: number(result, r"([\d.]+) solves/s")}


def lammps(launch: Launch, _: int) -> Figures:
    result = launch(workloads.lammps(cells=10, steps=500))
    return {"LAMMPS, steps/s": number(result, r"([\d.]+) timesteps/s")}


def gromacs(launch: Launch, _: int) -> Figures:
    result = launch([*workloads.gromacs(steps=300), "-resetstep", "50"])
    return {"GROMACS, ns/day": number(result, r"Performance: +([\d.]+)")}


def hpcc(launch: Launch, ranks: int) -> Figures:
    result = launch(workloads.hpcc(order=1000, ranks=ranks))
    summary = dict(re.findall(r"^(\w+)=(.*)$", workloads.HPCC_REPORT.read_text(), re.MULTILINE))
    result.require(summary.get("Success") == "1", "hpcc reports a failure")
    return {measure: float(summary[measure]) for measure in HPCC_RESULTS}


PROGRAMS: dict[str, Callable[[Launch, int], Figures]] = {
    "petsc": petsc,
    "lammps": lammps,
    "gromacs": gromacs,
    "hpcc": hpcc,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="example:\n  make bench-programs ARGS='-P petsc -p crowded,crowded-hosts -r 9'",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("-P", "--programs", type=list_of(PROGRAMS), default=PROGRAMS, help=", ".join(PROGRAMS))
    add("-p", "--placements", type=list_of(LAYOUTS), default=LAYOUTS, help=", ".join(LAYOUTS))
    add("-s", "--stacks", type=list_of(CHOICES), help=", ".join(CHOICES))
    add("-r", "--rounds", type=round_count, default=3, help="default: %(default)s")
    add("--no-noise", action="store_true", help="do not run a rival twice")
    return parser.parse_args()


def launch_on(name: str, placement: Placement, program: Command) -> Result:
    stack = STACKS[name.removesuffix(AGAIN)]
    result = run_on(stack, placement, program, timeout=90, cores=2)
    result.check()
    check_carrier(stack, result)
    return result


def collect(layout: Layout, names: Sequence[str], arguments: argparse.Namespace) -> Samples:
    samples: Samples = {name: defaultdict(list) for name in names}
    for turn in range(arguments.rounds):
        print(f"{layout.title}, round {turn + 1} of {arguments.rounds}", file=sys.stderr)
        for program in arguments.programs:
            for name in round_order(names, turn):
                launch = partial(launch_on, name, layout.placement)
                try:
                    figures = PROGRAMS[program](launch, sum(layout.placement))
                except Failure as failure:
                    if name.startswith(OURS):
                        raise
                    print(f"{name} failed: {failure}", file=sys.stderr)
                    continue
                print(f"  {program:8}{name:20}", *map(figure, figures.values()), file=sys.stderr)
                for measure, value in figures.items():
                    samples[name][measure].append(value)
    return samples


def row(measure: str, samples: Samples, goal: float) -> list[str]:
    medians = {name: median(each[measure]) for name, each in samples.items() if each[measure]}
    speeds = {name: 1 / m if measure.endswith("_usec") else m for name, m in medians.items()}
    rivals = [name for name in speeds if name in STACKS and STACKS[name].is_rival]
    leader = max(rivals, key=speeds.__getitem__, default="-")

    def ratio(name: str, base: str) -> str:
        return f"{speeds[name] / speeds[base]:.2f}" if name in speeds and base in speeds else "-"

    once = [name for name in samples if name in STACKS]
    return [
        measure,
        *(figure(medians[name]) if name in medians else "failed" for name in once),
        leader,
        *(ratio(name, leader) for name in once if STACKS[name].is_ripstop),
        f"at least {goal:g}",
        *(ratio(name, name.removesuffix(AGAIN)) for name in samples if name not in once),
    ]


def comparison(layout: Layout, samples: Samples) -> str:
    once = [name for name in samples if name in STACKS]
    speeds = [f"Speed over it: {name}" for name in once if STACKS[name].is_ripstop]
    noises = [f"Noise: {name}" for name in samples if name not in once]
    rows = [["Median", *once, "Best rival", *speeds, "Goal", *noises]]
    for measure in dict.fromkeys(measure for each in samples.values() for measure in each):
        rows.append(row(measure, samples, layout.petsc_goal if measure == PETSC else 1))
    return table(rows)


def main() -> None:
    arguments = parse_arguments()
    enter_cluster(Cluster(hosts=2))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for layout in (LAYOUTS[name] for name in arguments.placements):
            names = list(arguments.stacks or (OURS, *layout.rivals))
            if not arguments.no_noise:
                names += [name + AGAIN for name in names if STACKS[name].is_rival][:1]
            results = comparison(layout, collect(layout, names, arguments))
            print(f"\n## {layout.title} (rounds: {arguments.rounds})\n\n{results}\n", flush=True)


if __name__ == "__main__":
    run_main(main)
