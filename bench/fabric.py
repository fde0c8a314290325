"""Compares Ripstop with libfabric's own udp and tcp providers, at the libfabric API.

Each round runs Ripstop once and its rival twice, starting from a different one. The rival's ratio
to itself is the noise. bench/fabric.c describes the measures.
"""

import argparse
import itertools
import shlex
import sys
from dataclasses import dataclass

from launch import BUILD, Cluster, Job, enter_cluster, run
from report import AGAIN, cell, ratio, table
from stacks import list_of, round_count, round_order, run_main

PROGRAM = BUILD / "bench/bench_fabric"
PATIENCE = 15
SERVER_ADDRESS = "10.77.0.1"


@dataclass(frozen=True)
class Measure:
    unit: str
    rival: str
    goal: str
    less_is_better: bool = False


MEASURES = {
    "datagram-rate": Measure("M/s", "udp", "ratio at least 2"),
    "connected-rate": Measure("M/s", "tcp", "ratio at least 5"),
    "accept-rate": Measure("k/s", "tcp", "ratio at least 1"),
    "blocked-cpu": Measure("%", "tcp", "under 1%", less_is_better=True),
}
# The client's host and the address of its datagram endpoint, which has the server's port.
PLACEMENTS = {"one-host": ("h1", "127.0.0.1"), "two-hosts": ("h2", "10.77.0.2")}

ports = itertools.count(7300)


def sample(provider: str, measure: str, placement: str) -> float:
    client_host, client_address = PLACEMENTS[placement]
    port = str(next(ports))

    def command(host: str, role: str) -> list[str]:
        words = ["env", f"FI_PROVIDER_PATH={BUILD}/lib/libfabric", str(PROGRAM), provider, measure]
        return ["on", host, shlex.join([*words, role, SERVER_ADDRESS, client_address, port])]

    with Job(command("h1", "server"), PATIENCE) as server:
        server.wait_for("ready")
        client = run(command(client_host, "client"), PATIENCE)
        client.check()
        server.finish().check()
    return float(client.stdout)


def compare(name: str, placement: str, rounds: int) -> list[str]:
    measure = MEASURES[name]
    entrants = ["ripstop", measure.rival, measure.rival + AGAIN]
    samples: dict[str, list[float]] = {entrant: [] for entrant in entrants}
    for turn in range(rounds):
        for entrant in round_order(entrants, turn):
            samples[entrant].append(sample(entrant.removesuffix(AGAIN), name, placement))
    best = min if measure.less_is_better else max
    ours, rival, again = samples.values()
    figures = [cell(best, ours), f"{measure.rival} {cell(best, rival)}"]
    figures += [ratio(best, values, [rival]) for values in (ours, again)]
    return [f"{name}, {measure.unit}", placement, *figures, measure.goal]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "-p",
        "--placements",
        type=list_of(PLACEMENTS),
        default=PLACEMENTS,
        help=", ".join(PLACEMENTS),
    )
    add("-m", "--measures", type=list_of(MEASURES), default=MEASURES, help=", ".join(MEASURES))
    add("-r", "--rounds", type=round_count, default=5, help="default: %(default)s")
    arguments = parser.parse_args()
    enter_cluster(Cluster(hosts=2))
    rows = [["Best (median)", "Placement", "Ripstop", "Rival", "Ratio", "Noise", "Goal"]]
    for name, placement in itertools.product(arguments.measures, arguments.placements):
        rows.append(compare(name, placement, arguments.rounds))
        print(*rows[-1], file=sys.stderr)
    print(f"\n## At the libfabric API (rounds: {arguments.rounds})", table(rows), sep="\n\n")


if __name__ == "__main__":
    run_main(main)
