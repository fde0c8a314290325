"""Runs one MPI program on Ripstop and on the MPI's default transport, and shows both figures."""

from launch import ONE_HOST, RIPSTOP, Command, Mpi, find_mpi, run
from report import figure, table
from stacks import UNITS, YARDSTICK, is_time, read_figures, run_main

MEASURES = {
    "latency": "Latency, 8 bytes",
    "rate": "Message rate, 8 bytes",
    "bw-1m": "Bandwidth, 1 MiB",
    "match-4096": "Match among 4096 receives",
    "allreduce": "Allreduce, one integer",
    "sum-1m": "Allreduce, 1 MiB",
}


def measure(mpi: Mpi, title: str, wrapper: Command) -> dict[str, float]:
    command = mpi.launch(ONE_HOST, [*wrapper, mpi.build(YARDSTICK), *MEASURES])
    print(f"\n{title}:\n$", *command, flush=True)
    result = run(command)
    result.check()
    figures = read_figures(result)
    result.require(figures.keys() == MEASURES.keys(), "a figure is missing")
    if wrapper:
        result.check_components(mpi)
    print(result.stderr, end="")
    return figures


def main() -> None:
    mpi = find_mpi("openmpi4")
    ours = measure(mpi, "Two ranks on Ripstop", [RIPSTOP, "run", "--verbose"])
    theirs = measure(mpi, "The same program on Open MPI's default transport", [])
    rows = [["Measure", "Ripstop", "Open MPI's default", "Better is"]]
    for name, title in MEASURES.items():
        cells = [f"{figure(figures[name])} {UNITS[name]}" for figures in (ours, theirs)]
        rows.append([title, *cells, "lower" if is_time(name) else "higher"])
    print(f"\n{table(rows)}\n")
    print("These are single runs on one host. 'make bench' adds TCP, more rivals and the noise.")


if __name__ == "__main__":
    run_main(main)
