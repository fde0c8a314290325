"""Measures what should stay flat as work grows: deep queues, idle peers and absent ranks.

    make bench-growth ARGS=ROUNDS
"""

from collections import defaultdict
from statistics import median

from launch import BUILD, ONE_HOST, TWO_HOSTS, Cluster, Command, Placement, enter_cluster
from report import figure, table
from stacks import STACKS, YARDSTICK, read_figures, rounds_argument, run_main, run_on

GROWTH = YARDSTICK.with_name("growth.c")
CROWD = BUILD / "bench/bench_crowd"

Figures = dict[str, list[float]]


def measure(rounds: int, placement: Placement, program: Command) -> Figures:
    figures: Figures = defaultdict(list)
    stack = STACKS["ripstop-ompi4" if program[0] == CROWD else "ripstop"]
    for _ in range(rounds):
        result = run_on(stack, placement, program, 120)
        result.check()
        result.require(result.links, "Ripstop carried no traffic")
        for name, value in read_figures(result).items():
            figures[name].append(value)
    return figures


def compared(title: str, figures: Figures, before: str, after: str, goal: float) -> list[str]:
    ratio = median(b / a for a, b in zip(figures[before], figures[after]))
    cells = [figure(median(figures[name])) for name in (before, after)]
    return [title, *cells, f"{ratio:.2f}", f"under {goal:g}"]


def main() -> None:
    rounds = rounds_argument(__doc__, 3)
    enter_cluster(Cluster(hosts=3))
    remote = measure(rounds, (1, 1, 1), [CROWD, "1000"])
    local = measure(rounds, (3,), [CROWD, "100"])
    depth = measure(rounds, ONE_HOST, [GROWTH, "depth"])
    unattended = measure(rounds, TWO_HOSTS, [GROWTH, "unattended"])
    rows = [
        ["Median", "Without", "With", "Ratio", "Goal"],
        compared("Latency over TCP with 1,000 idle peers, us", remote, "alone", "crowded", 1.1),
        compared("Local latency with 100 idle peers, us", local, "alone", "crowded", 1.1),
    ]
    for kind in ("posted", "unexpected"):
        title = f"A match among 100,000 {kind} and not 100, us"
        rows.append(compared(title, depth, f"{kind}-100", f"{kind}-100000", 2))
    title = "64 MiB between hosts with both ranks asleep, ms"
    rows.append(compared(title, unattended, "polled-64m", "asleep-64m", 2))

    costs = {
        "A first contact over TCP, us": remote["first-contact"],
        "A first contact over shared memory, us": local["first-contact"],
        "An entry in the address vector, us": remote["insertion"],
    }
    singles = [[title, figure(median(values))] for title, values in costs.items()]
    print(table(rows), table([["Median", "Cost"], *singles]), sep="\n\n")


if __name__ == "__main__":
    run_main(main)
