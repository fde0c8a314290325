"""Measures what a job takes from its hosts: bytes on the wire, start-up, memory and idle cores."""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from launch import ONE_HOST, TWO_HOSTS, Cluster, Placement, enter_cluster, find_mpi
from report import figure, table
from stacks import (
    STACKS,
    YARDSTICK,
    check_carrier,
    list_of,
    read_figures,
    round_count,
    round_order,
    run_main,
    run_on,
)

FOOTPRINT = YARDSTICK.with_name("footprint.c")
HOSTS = 4
# Ripstop and its rival, which yields because the ranks outnumber the cores.
PAIRS = {"openmpi5": ("ripstop", "ompi-yield"), "openmpi4": ("ripstop-ompi4", "ompi4-yield")}
# The fewest bytes that the busiest host can send, as a share of the payload.
LEAST = {"broadcast": 1, "allgather": (HOSTS - 1) / HOSTS, "allreduce": 2 * (HOSTS - 1) / HOSTS}
CALLS = ("MPI_Recv", "MPI_Wait", "MPI_Barrier", "MPI_Allreduce", "MPI_Comm_dup")

Rows = list[list[str]]


@dataclass(frozen=True)
class Contest:
    ours: str
    rival: str
    rounds: int

    def medians(
        self, names: Sequence[str], placement: Placement, arguments: Callable[[], Sequence[str]]
    ) -> list[dict[str, float]]:
        """For each stack named, in order. The program's arguments are made just before each run."""
        samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in names}
        for turn in range(self.rounds):
            for name in round_order(names, turn):
                program = find_mpi(STACKS[name].mpi).build(FOOTPRINT)
                result = run_on(STACKS[name], placement, [program, *arguments()], timeout=180)
                result.check()
                check_carrier(STACKS[name], result)
                figures = read_figures(result)
                result.require(figures, "it gave no figure")
                print(f"  {name:14}", *map(figure, figures.values()), file=sys.stderr)
                for measure, value in figures.items():
                    samples[name][measure].append(value)
        return [{m: median(values) for m, values in samples[name].items()} for name in names]


def wire(contest: Contest) -> Rows:
    names = [contest.ours, contest.rival]
    medians = contest.medians(names, (2,) * HOSTS, lambda: ["wire", "eth0"])
    rows = [[f"Busiest host's bytes over the least, 4 MiB on {HOSTS} hosts of 2", *names, "Goal"]]
    for call, least in LEAST.items():
        cells = [f"{each[f'{call}-bytes'] / 100 / least:.2f}" for each in medians]
        rows.append([call, *cells, "at most 1.1"])
    return rows


def start(contest: Contest) -> Rows:
    names = [contest.ours, contest.rival]
    rows = [["128 ranks", *names, "Ratio", "Goal"]]
    for where, placement in (("one host", (128,)), (f"{HOSTS} hosts", (128 // HOSTS,) * HOSTS)):
        ours, theirs = contest.medians(names, placement, lambda: ["start", str(time.monotonic())])
        for measure, title in (
            ("start-time", f"From launch through a barrier and a ring on {where}, ms"),
            ("start-memory", f"Memory of a rank (PSS) on {where}, MiB"),
        ):
            a, b = ours[measure], theirs[measure]
            rows.append([title, figure(a), figure(b), f"{a / b:.2f}", "at most 1"])
    return rows


def waiting(contest: Contest) -> Rows:
    """The rival is left out: it never sleeps."""
    rows = [[f"A wait of 2 s on {contest.ours}", "% of a core", "Goal", "Returns after, us"]]
    for where, placement in (("one host", ONE_HOST), ("two hosts", TWO_HOSTS)):
        (ours,) = contest.medians([contest.ours], placement, lambda: ["waiting"])
        for call in CALLS:
            share, delay = (figure(ours[f"{call}-{measure}"]) for measure in ("share", "delay"))
            rows.append([f"{call} on {where}", share, "under 5", delay])
    return rows


PARTS = {"wire": wire, "start": start, "waiting": waiting}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-m", "--measures", type=list_of(PARTS), default=PARTS, help=", ".join(PARTS))
    add("--mpi", choices=PAIRS, default="openmpi5", help="default: %(default)s")
    add("-r", "--rounds", type=round_count, default=3, help="default: %(default)s")
    arguments = parser.parse_args()
    enter_cluster(Cluster(hosts=HOSTS))
    ours, rival = PAIRS[arguments.mpi]
    for name in arguments.measures:
        rows = PARTS[name](Contest(ours, rival, arguments.rounds))
        print(f"\n{table(rows)}\n", flush=True)


if __name__ == "__main__":
    run_main(main)
