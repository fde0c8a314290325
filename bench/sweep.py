"""Sweeps message sizes on Ripstop and its rivals, and looks for cliffs.

    make bench-sweep ARGS='-p one-host --sizes 1024 65536 -r 3'
"""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import plot
from launch import ONE_HOST, TWO_HOSTS, Cluster, enter_cluster
from report import AGAIN, table
from stacks import (
    STACKS,
    YARDSTICK,
    list_of,
    read_figures,
    round_count,
    round_order,
    run_main,
    run_on,
)

PLACEMENTS = {"one-host": ONE_HOST, "two-hosts": TWO_HOSTS}
RIVALS = {
    "one-host": ["ompi", "ucx", "ofi-shm", "mpich"],
    "two-hosts": ["ofi-tcp", "ucx", "ompi", "mpich"],
}
TOLERANCE = 1.1

# Every round's microseconds, by entrant and then by "PATTERN/SIZE".
Samples = dict[str, dict[str, list[float]]]
# By pattern and then by size.
Curves = dict[str, dict[int, float]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("-p", "--placements", type=list_of(PLACEMENTS), default=list(PLACEMENTS))
    add("-s", "--rivals", type=list_of(STACKS), help="default: those that suit the placement")
    add("-r", "--rounds", type=round_count, default=3, help="default: %(default)s")
    add("--sizes", nargs=2, default=[], metavar=("LEAST", "MOST"), help="default: 1 B to 256 MiB")
    add("--svg", type=Path, metavar="FILE", help="also draw the ratios")
    add("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    return parser.parse_args()


def collect(placement: str, arguments: argparse.Namespace) -> Samples:
    names = ["ripstop", *(arguments.rivals or RIVALS[placement]), "ripstop" + AGAIN]
    samples: Samples = {name: defaultdict(list) for name in names}
    program = [YARDSTICK.with_name("sweep.c"), *arguments.sizes]
    for turn in range(arguments.rounds):
        for name in round_order(names, turn):
            print(f"{placement}, round {turn + 1} of {arguments.rounds}: {name}", file=sys.stderr)
            stack = STACKS[name.removesuffix(AGAIN)]
            result = run_on(stack, PLACEMENTS[placement], program, timeout=120)
            if stack.is_ripstop:
                result.check()
                result.require(result.links, "Ripstop carried no traffic")
            elif result.status != 0:
                print(f"{name} failed; its figures until then count", file=sys.stderr)
            for point, value in read_figures(result).items():
                samples[name][point].append(value)
    return samples


def ratios(samples: Samples, others: list[str]) -> Curves:
    """Ripstop's median time over the least median of the others."""
    curves: Curves = defaultdict(dict)
    for point, values in samples["ripstop"].items():
        pattern, size = point.split("/")
        best = min(median(samples[name][point]) for name in others if samples[name][point])
        curves[pattern][int(size)] = median(values) / best
    return curves


def show(title: str, curves: Curves, noise: Curves) -> None:
    sizes = next(iter(curves.values()))
    rows = [["Time, to the best rival's", *curves]]
    rows += [[plot.size_text(size), *(f"{c[size]:.2f}" for c in curves.values())] for size in sizes]
    print(f"\n## {title}\n\n{table(rows)}\n")
    for label, each in (("the best rival", curves), ("a second run of itself", noise)):
        values = [value for curve in each.values() for value in curve.values()]
        behind = sum(value > TOLERANCE for value in values)
        print(f"Ripstop is over 10% behind {label} at {behind} of {len(values)} points.", end=" ")
        print(f"The worst is {max(values):.2f}, and the median {median(values):.2f}.", flush=True)


def main() -> None:
    arguments = parse_arguments()
    enter_cluster(Cluster(hosts=2))
    everything: dict[str, Samples] = {}
    panels: dict[str, Curves] = {}
    for placement in arguments.placements:
        samples = everything[placement] = collect(placement, arguments)
        panels[placement] = ratios(samples, arguments.rivals or RIVALS[placement])
        show(placement, panels[placement], ratios(samples, ["ripstop" + AGAIN]))
    if arguments.json:
        arguments.json.write_text(json.dumps(everything) + "\n")
    if arguments.svg:
        arguments.svg.write_text(plot.draw(panels))


if __name__ == "__main__":
    run_main(main)
