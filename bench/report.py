"""Turns the benchmark's samples into Markdown tables."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median

from stacks import KEYED_GOALS, STACKS, UNITS, Scene, is_time

# The figures, by entrant and then by measure. A measure is absent if the entrant has no figure at
# all, and empty if it has some, but too few at this distance between the cores.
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


def _median_ratio(measure: str, samples: Samples, name: str, rivals: Sequence[str]) -> str:
    """To the best of the rivals' medians, if that can be told."""
    values = samples[name].get(measure)
    leader = _leader(measure, samples, rivals)
    if not values or not leader:
        return "-"
    return f"{median(values) / median(samples[leader][measure]):.2f}"


def _leader(measure: str, samples: Samples, rivals: Sequence[str]) -> str | None:
    """None if a rival that works has too few figures, since it might be the best."""
    field = {name: samples[name][measure] for name in rivals if measure in samples[name]}
    if not field or not all(field.values()):
        return None
    return (min if is_time(measure) else max)(field, key=lambda name: median(field[name]))


def _median_cell(name: str, measure: str, samples: Samples) -> str:
    if measure not in samples[name]:
        return "failed" if measure in STACKS[name.removesuffix(AGAIN)].measures else ""
    values = samples[name][measure]
    return f"{figure(median(values))} ({len(values)})" if values else "-"


def figures(samples: Samples, measures: Sequence[str]) -> str:
    rows = [["Median (samples)", *samples]]
    for measure in measures:
        cells = [_median_cell(name, measure, samples) for name in samples]
        rows.append([f"{measure}, {UNITS[measure]}", *cells])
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
    rows = [["Ratio of medians", "Best rival", *ours, "Goal", *noise_headings]]
    for measure in measures:
        row = [measure, _leader(measure, samples, rivals) or "-"]
        row += [_median_ratio(measure, samples, name, rivals) for name in ours]
        row.append(_goal(scene.goals, measure))
        for name in repeats:
            row.append(_median_ratio(measure, samples, name, [name.removesuffix(AGAIN)]))
        rows.append(row)
    return table(rows)


def under_mpich(samples: Samples, measures: Sequence[str]) -> str:
    """Empty unless MPICH ran both with Ripstop and without."""
    rivals = [name for name in samples if name in STACKS and STACKS[name].is_rival]
    rivals = [name for name in rivals if STACKS[name].mpi == "mpich5"]
    if "ripstop-mpich" not in samples or not rivals:
        return ""
    cells = [_median_ratio(measure, samples, "ripstop-mpich", rivals) for measure in measures]
    return table([["Ratio to MPICH's own best", *measures], ["ripstop-mpich", *cells]])


def above_floor(samples: Samples, scene: Scene) -> str:
    """Empty unless the scene's floor was measured."""
    if scene.floor is None or scene.floor not in samples:
        return ""
    floor = [measure for measure, values in samples[scene.floor].items() if values]
    rows = [["Ratio to the floor", *floor]]
    for name in samples:
        if name != scene.floor and not name.endswith(AGAIN):
            rows.append([name, *(_median_ratio(m, samples, name, [scene.floor]) for m in floor)])
    return table(rows) if floor else ""


def cost_of_key(samples: Samples, measures: Sequence[str]) -> str:
    """Empty unless a stack ran both with a job key and without."""
    twins = {
        name: stack.clear_twin
        for name, stack in STACKS.items()
        if stack.clear_twin and name in samples and stack.clear_twin in samples
    }
    rows = [["Ratio to clear text", *twins, "Goal"]]
    for measure in measures:
        cells = [_median_ratio(measure, samples, keyed, [clear]) for keyed, clear in twins.items()]
        rows.append([measure, *cells, _goal(KEYED_GOALS, measure)])
    return table(rows) if twins else ""
