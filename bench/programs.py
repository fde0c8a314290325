"""Runs Debian's hpcc and LAMMPS across two hosts, on Ripstop and its rivals under Open MPI 4.

    make bench-programs ARGS=ROUNDS
"""

import os
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from launch import ROOT, TWO_HOSTS, Cluster, Command, Failure, Result, enter_cluster
from report import AGAIN, Samples, cell, figure, ratio, table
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


def show(samples: Samples) -> None:
    rows = [["Best (median)", "Ripstop", "Best rival", "Better by", "Noise: itself again"]]
    for measure, values in samples[OURS].items():
        is_time = measure.endswith("_usec")
        speeds = {
            name: [1 / value if is_time else value for value in each[measure]]
            for name, each in samples.items()
        }
        rivals = {name: speeds[name] for name in RIVALS if speeds[name]}
        _, leader = max((max(each), name) for name, each in rivals.items())
        row = [measure, cell(min if is_time else max, values), leader]
        row.append(ratio(max, speeds[OURS], list(rivals.values())))
        row.append(ratio(max, speeds[OURS], [speeds[OURS + AGAIN]]))
        rows.append(row)
    print(table(rows))


def collect(rounds: int) -> Samples:
    names = [OURS, *RIVALS, OURS + AGAIN]
    samples: Samples = {name: defaultdict(list) for name in names}
    for turn in range(rounds):
        for name in round_order(names, turn):
            print(f"round {turn + 1} of {rounds}: {name}", file=sys.stderr)
            for program in (hpcc, lammps):
                try:
                    for measure, value in program(name).items():
                        print(f"  {measure} {figure(value)}", file=sys.stderr)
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
