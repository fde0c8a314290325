"""Runs Debian's hpcc and LAMMPS across two hosts, on Ripstop and its rivals under Open MPI 4.

    make bench-programs ARGS=ROUNDS
"""

import os
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from launch import ROOT, TWO_HOSTS, Cluster, Command, Failure, Result, enter_cluster
from report import AGAIN, figure, table
from stacks import STACKS, round_order, rounds_argument, run_main, run_on

OURS = "ripstop-ompi4"
RIVALS = ("ompi4", "ucx-ompi4", "ofi-tcp-ompi4")
HPCC_PROBLEM_SIZE = 1800
MELT = Path("/usr/share/lammps/examples/melt/in.melt")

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


def launch(name: str, program: Command) -> Result:
    stack = STACKS[name.removesuffix(AGAIN)]
    result = run_on(stack, TWO_HOSTS, program, timeout=120)
    result.check()
    result.require(result.links or not stack.is_ripstop, "Ripstop carried no traffic")
    return result


def hpcc(name: str) -> dict[str, float]:
    lines = (ROOT / "tests/mpi/hpccinf.txt").read_text().splitlines()
    lines[5] = str(HPCC_PROBLEM_SIZE)
    Path("hpccinf.txt").write_text("\n".join([*lines, ""]))
    Path("hpccoutf.txt").unlink(missing_ok=True)
    result = launch(name, ["hpcc"])
    summary = dict(re.findall(r"^(\w+)=(.*)$", Path("hpccoutf.txt").read_text(), re.MULTILINE))
    result.require(summary.get("Success") == "1", "hpcc reports a failure")
    return {measure: float(summary[measure]) for measure in HPCC_RESULTS}


def lammps(name: str) -> dict[str, float]:
    result = launch(name, ["lmp", "-in", MELT, "-log", "none"])
    speed = re.search(r"([\d.]+) timesteps/s", result.stdout)
    result.require(speed, "LAMMPS gave no speed")
    return {"LAMMPS_melt_timesteps/s": float(speed[1]) if speed else 0}


def gain(measure: str, value: float, other: float) -> float:
    return other / value if measure.endswith("_usec") else value / other


def show(samples: dict[str, dict[str, list[float]]]) -> None:
    rows = [["Median", "Ripstop", "Best rival", "Ripstop is faster by", "Noise: itself again"]]
    for measure, values in samples[OURS].items():
        ours, again = median(values), median(samples[OURS + AGAIN][measure])
        field = {name: median(samples[name][measure]) for name in RIVALS if samples[name][measure]}
        least, best = min((gain(measure, ours, value), name) for name, value in field.items())
        cells = [figure(ours), f"{best} {figure(field[best])}"]
        rows.append([measure, *cells, f"{least:.2f}", f"{gain(measure, ours, again):.2f}"])
    print(table(rows))


def collect(rounds: int) -> dict[str, dict[str, list[float]]]:
    names = [OURS, *RIVALS, OURS + AGAIN]
    samples: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in names}
    for turn in range(rounds):
        for name in round_order(names, turn):
            print(f"round {turn + 1} of {rounds}: {name}", file=sys.stderr)
            for program in (hpcc, lammps):
                try:
                    for measure, value in program(name).items():
                        samples[name][measure].append(value)
                except Failure as failure:
                    if name not in RIVALS:
                        raise
                    print(f"{name} failed: {failure}", file=sys.stderr)
    return samples


def main() -> None:
    rounds = rounds_argument(__doc__, 5)
    enter_cluster(Cluster(hosts=2))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        show(collect(rounds))


if __name__ == "__main__":
    run_main(main)
