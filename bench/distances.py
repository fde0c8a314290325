"""Sorts the yardstick's trials by how far apart the two ranks' cores were."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import exp, inf, log
from statistics import median

from launch import Result
from report import Samples
from stacks import read_figures

# Distances within this factor of each other are alike.
ALIKE = 2
# Fewer short trials than this give no median worth comparing.
FEWEST = 5


@dataclass(frozen=True)
class Trial:
    value: float
    # Nanoseconds from core to core, before and after it, if they were taken.
    distances: tuple[float, ...] = ()


# By entrant and then by measure.
Trials = dict[str, dict[str, list[Trial]]]


@dataclass(frozen=True)
class Group:
    name: str  # "near" or "far", or empty if there is one group
    remark: str  # to follow a title
    samples: Samples


def read_trials(result: Result) -> dict[str, list[Trial]]:
    trials = defaultdict(list, {m: [Trial(value)] for m, value in read_figures(result).items()})
    for line in re.finditer(r"^(\S+) (\d[\d.e+-]*) \S+ (\d+) (\d+)$", result.stdout, re.MULTILINE):
        trials[line[1]].append(Trial(float(line[2]), (float(line[3]), float(line[4]))))
    return dict(trials)


def boundary(distances: Sequence[float]) -> float | None:
    """What divides near from far, or None if all are alike.

    It is the cut that leaves the least variance in the logarithms on either side. The widest gap
    would not do: a rank that loses its core makes an outlier, and a move in mid-measurement fills
    the true gap.
    """
    tail = len(distances) // 50
    logs = sorted(map(log, distances))[tail : len(distances) - tail]
    if len(logs) < 2:
        return None
    sums = [0, *accumulate(logs)]

    def gap(cut: int) -> float:
        return (sums[-1] - sums[cut]) / (len(logs) - cut) - sums[cut] / cut

    cut = max(range(1, len(logs)), key=lambda at: at * (len(logs) - at) * gap(at) ** 2)
    return exp((logs[cut - 1] + logs[cut]) / 2) if gap(cut) > log(ALIKE) else None


def _is_steady(trial: Trial) -> bool:
    return bool(trial.distances) and max(trial.distances) <= ALIKE * min(trial.distances)


def _samples(trials: Trials, belongs: Callable[[Trial], bool], fewest: int) -> Samples:
    def values(each: Sequence[Trial]) -> list[float]:
        chosen = [trial.value for trial in each if belongs(trial)]
        return chosen if len(chosen) >= fewest else []

    return {
        name: {measure: values(each) for measure, each in measures.items() if each}
        for name, measures in trials.items()
    }


def by_distance(trials: Trials) -> list[Group]:
    """Leaves out the trials during which the cores moved."""
    every = [trial for measures in trials.values() for each in measures.values() for trial in each]
    distances = [min(trial.distances) for trial in every if _is_steady(trial)]
    if not distances:
        return [Group("", "", _samples(trials, lambda trial: not trial.distances, 1))]

    def group(name: str, low: float, high: float) -> Group:
        def belongs(trial: Trial) -> bool:
            return _is_steady(trial) and all(low < each <= high for each in trial.distances)

        typical = median(each for each in distances if low < each <= high)
        return Group(name, f", cores {typical:.0f} ns apart", _samples(trials, belongs, FEWEST))

    cut = boundary(distances)
    return [group("near", 0, cut), group("far", cut, inf)] if cut else [group("", 0, inf)]
