"""Measures striping: bw-1m over shaped rails, alone and together.

    PYTHONPATH=tests/rigs python3 bench/rails.py [ROUNDS]
"""

import statistics

from launch import (
    TWO_HOSTS,
    Cluster,
    Mpi,
    Unavailable,
    enter_cluster,
    find_mpi,
    on,
    ripstop_run,
    run,
)
from report import table
from stacks import YARDSTICK, read_figures, rounds_argument, run_main

RATES = {"eth1": "100mbit", "eth2": "1gbit", "eth3": "1gbit", "eth4": "100mbit"}
CASES = {
    "1 Gb/s alone": "eth2",
    "1 Gb/s and 1 Gb/s": "eth2,eth3",
    "1 Gb/s and 100 Mb/s": "eth2,eth4",
    "100 Mb/s, which carries the ordered lane, and 1 Gb/s": "eth1,eth2",
}


def shape_rails() -> None:
    for host in ("h1", "h2"):
        for interface, rate in RATES.items():
            on(host, f"tc qdisc add dev {interface} root tbf rate {rate} burst 72k latency 50ms")


def bandwidth(mpi: Mpi, interfaces: str) -> float:
    rank = [*ripstop_run("--ifaces", interfaces), mpi.build(YARDSTICK), "bw-1m"]
    result = run(mpi.launch(TWO_HOSTS, rank))
    result.check("bw-1m")
    return read_figures(result)["bw-1m"]


def any_mpi() -> Mpi:
    try:
        return find_mpi("openmpi5")
    except Unavailable:
        return find_mpi("openmpi4")


def main() -> None:
    rounds = rounds_argument(__doc__, 3)
    enter_cluster(Cluster(rails=1 + len(RATES)))
    shape_rails()
    mpi = any_mpi()
    figures: dict[str, list[float]] = {name: [] for name in CASES}
    for _ in range(rounds):
        for name, interfaces in CASES.items():
            figures[name].append(bandwidth(mpi, interfaces))

    medians = {name: statistics.median(values) for name, values in figures.items()}
    alone = next(iter(medians.values()))
    rows = [[f"Rails (median of {rounds})", "bw-1m, GB/s", "Ratio", "Worst round"]]
    for name, value in medians.items():
        worst = min(figures[name])
        rows.append([name, f"{value:.3f}", f"{value / alone:.2f}", f"{worst / alone:.2f}"])
    print(table(rows))


if __name__ == "__main__":
    run_main(main)
