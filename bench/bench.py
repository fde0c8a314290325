"""Runs the yardstick on Ripstop and its rivals, and prints figures and ratios.

Each round runs every stack once, starting from a different one, so that a slow spell of the machine
falls on all alike. The first rival runs twice: its ratio to itself is the noise.

A hypervisor may move two cores apart and together, which changes every figure severalfold. So two
ranks run many short trials, and those taken with the cores near and far are compared apart.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import report
from distances import Trial, Trials, by_distance, read_trials
from launch import Cluster, Failure, Unavailable, enter_cluster, find_mpi
from report import AGAIN, Samples
from stacks import (
    SCENES,
    STACKS,
    UNITS,
    Scene,
    check_carrier,
    list_of,
    round_count,
    round_order,
    run_main,
    run_yardstick,
)


def parse_arguments() -> argparse.Namespace:
    stacks = "\n".join(f"  {stack.name:19} {stack.description}" for stack in STACKS.values())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"stacks:\n{stacks}\n\nexample:\n"
        "  make bench ARGS='-p one-host -m latency,rate -s ripstop,ucx -r 3'",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("-p", "--placements", type=list_of(SCENES), default=SCENES, help=", ".join(SCENES))
    add("-m", "--measures", type=list_of(UNITS), default=UNITS, help=", ".join(UNITS))
    add("-s", "--stacks", type=list_of(STACKS), help="default: those that suit the placement")
    add("-r", "--rounds", type=round_count, default=5, help="default: %(default)s")
    add("--no-noise", action="store_true", help="do not run a rival twice")
    add("--options", type=shlex.split, default=[], help="for ripstop run: --options='--idle spin'")
    add("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    return parser.parse_args()


def default_stacks(scene: Scene) -> Sequence[str]:
    try:
        for name in scene.stacks:
            find_mpi(STACKS[name].mpi)
    except Unavailable as reason:
        print(f"Comparing under Open MPI 4 alone, because {reason}.", file=sys.stderr)
        return scene.stacks_without_conda
    return scene.stacks


def entrants(scene: Scene, arguments: argparse.Namespace) -> list[str]:
    names = list(arguments.stacks or default_stacks(scene))
    if scene.floor and not arguments.stacks:
        names.append(scene.floor)
    rivals = [name for name in names if STACKS[name].is_rival]
    return names if arguments.no_noise or not rivals else [*names, rivals[0] + AGAIN]


def sample(name: str, scene: Scene, options: Sequence[str], into: dict[str, list[Trial]]) -> bool:
    """Adds one run's trials of each measure. Returns False if it was Ripstop and it failed."""
    stack = STACKS[name.removesuffix(AGAIN)]
    measures = [measure for measure in into if measure in stack.measures]
    if not measures:
        return True
    result = run_yardstick(stack, scene, measures, options)
    trials = read_trials(result)
    medians = (f"{m} {median(trial.value for trial in each):.4g}" for m, each in trials.items())
    print(f"  {name:20}", *medians, file=sys.stderr)
    try:
        result.check()
        result.require(trials.keys() == set(measures), "a figure is missing")
        check_carrier(stack, result)
    except Failure as failure:
        print(f"{name} failed: {failure}", file=sys.stderr)
        if stack.is_ripstop:
            return False
    # What a rival managed before it failed still counts, so that failing cannot flatter Ripstop.
    for measure, each in trials.items():
        into[measure] += each
    return True


def run_scene(
    scene: Scene, measures: Sequence[str], arguments: argparse.Namespace
) -> tuple[Trials, bool]:
    names = entrants(scene, arguments)
    trials: Trials = {name: {measure: [] for measure in measures} for name in names}
    sound = True
    for turn in range(arguments.rounds):
        print(f"{scene.name}, round {turn + 1} of {arguments.rounds}", file=sys.stderr)
        for name in round_order(names, turn):
            sound &= sample(name, scene, arguments.options, trials[name])
    return trials, sound


def show(title: str, samples: Samples, measures: Sequence[str], scene: Scene) -> None:
    tables = (
        report.figures(samples, measures),
        report.ratios(samples, measures, scene),
        report.under_mpich(samples, measures),
        report.above_floor(samples, scene),
        report.cost_of_key(samples, measures),
    )
    print(f"\n## {title}", *filter(None, tables), sep="\n\n", end="\n\n", flush=True)


def main() -> int:
    arguments = parse_arguments()
    enter_cluster(Cluster(hosts=2))
    everything: dict[str, Samples] = {}
    status = 0
    for scene in (SCENES[name] for name in arguments.placements):
        measures = [measure for measure in scene.measures if measure in arguments.measures]
        if not measures:
            continue
        trials, sound = run_scene(scene, measures, arguments)
        status |= not sound
        for group in by_distance(trials):
            everything[f"{scene.name} {group.name}".strip()] = group.samples
            title = f"{scene.title}{group.remark} (rounds: {arguments.rounds})"
            show(title, group.samples, measures, scene)
    if not everything:
        sys.exit("bench: none of those measures is taken in those placements")
    if arguments.json:
        arguments.json.write_text(json.dumps(everything, indent=1) + "\n")
    return status


if __name__ == "__main__":
    run_main(main)
