"""Turns the benchmark's samples into Markdown tables."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median

from stacks import KEYED_GOALS, STACKS, UNITS, Scene, is_time

# Every round's figure, by entrant and then by measure.
Samples = dict[str, dict[str, list[float]]]

# min where less is better, and otherwise max.
Best = Callable[[Sequence[float]], float]

# Ends the name of the entrant that repeats a rival, to show how far one stack differs from itself.
AGAIN = " again"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled)


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def cell(best: Best, values: Sequence[float]) -> str:
    return f"{figure(best(values))} ({figure(median(values))})" if values else "failed"


def ratio(best: Best, values: Sequence[float], rivals: Sequence[Sequence[float]]) -> str:
    """Best to the best of all rivals, and median to the best of their medians."""
    if not values or not rivals or not all(rivals):
        return "-"
    of_bests = best(values) / best([best(each) for each in rivals])
    of_medians = median(values) / best([median(each) for each in rivals])
    return f"{of_bests:.2f} ({of_medians:.2f})"


def _best(measure: str) -> Best:
    return min if is_time(measure) else max


def figures(samples: Samples, measures: Sequence[str]) -> str:
    rows = [["Best (median)", *(f"{measure}, {UNITS[measure]}" for measure in measures)]]
    for name, values in samples.items():
        taken = STACKS[name.removesuffix(AGAIN)].measures
        rows.append([name, *(cell(_best(m), values[m]) if m in taken else "" for m in measures)])
    return table(rows)


def _goal(goals: Mapping[str, float], measure: str) -> str:
    if measure not in goals:
        return ""
    return f"{'at most' if is_time(measure) else 'at least'} {goals[measure]:g}"


def ratios(samples: Samples, measures: Sequence[str], scene: Scene) -> str:
    """Empty unless there is a rival, and something to set against it."""
    repeats = [name for name in samples if name.endswith(AGAIN)]
    ours = [name for name in samples if name not in repeats and STACKS[name].is_ripstop]
    rivals = [name for name in samples if name not in repeats and STACKS[name].is_rival]
    ours = [name for name in ours if not STACKS[name].clear_twin]
    if not rivals or not ours + repeats:
        return ""
    noise_headings = [f"Noise: {name}" for name in repeats]
    rows = [["Ratio of best (median)", "Best rival", *ours, "Goal", *noise_headings]]
    for measure in measures:
        best = _best(measure)
        field = {name: samples[name][measure] for name in rivals if samples[name][measure]}
        bests = {best(values): name for name, values in field.items()}
        row = [measure, bests[best(list(bests))] if bests else "-"]
        row += [ratio(best, samples[name][measure], list(field.values())) for name in ours]
        row.append(_goal(scene.goals, measure))
        for name in repeats:
            first = samples[name.removesuffix(AGAIN)][measure]
            row.append(ratio(best, samples[name][measure], [first]))
        rows.append(row)
    return table(rows)


def under_mpich(samples: Samples, measures: Sequence[str]) -> str:
    """Empty unless MPICH ran both with Ripstop and without."""
    rivals = [name for name in samples if name in STACKS and STACKS[name].is_rival]
    rivals = [name for name in rivals if STACKS[name].mpi == "mpich5"]
    if "ripstop-mpich" not in samples or not rivals:
        return ""
    ours = samples["ripstop-mpich"]
    cells = [ratio(_best(m), ours[m], [samples[name][m] for name in rivals]) for m in measures]
    return table([["Ratio to MPICH's own best", *measures], ["ripstop-mpich", *cells]])


def above_floor(samples: Samples, scene: Scene) -> str:
    """Empty unless the scene's floor was measured."""
    if scene.floor not in samples:
        return ""
    floor = {measure: values for measure, values in samples[scene.floor].items() if values}
    rows = [["Ratio to the floor", *floor]]
    for name, values in samples.items():
        if name != scene.floor and not name.endswith(AGAIN):
            rows.append([name, *(ratio(_best(m), values[m], [floor[m]]) for m in floor)])
    return table(rows) if floor else ""


def cost_of_key(samples: Samples, measures: Sequence[str]) -> str:
    """Empty unless a stack ran both with a job key and without."""
    twins = {
        name: stack.clear_twin
        for name, stack in STACKS.items()
        if stack.clear_twin and name in samples and stack.clear_twin in samples
    }
    rows = [["Ratio to clear text of best (median)", *twins, "Goal"]]
    for measure in measures:
        cells = [
            ratio(_best(measure), samples[keyed][measure], [samples[clear][measure]])
            for keyed, clear in twins.items()
        ]
        rows.append([measure, *cells, _goal(KEYED_GOALS, measure)])
    return table(rows) if twins else ""
