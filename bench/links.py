"""Compares the kinds of network link under Open MPI 5, and prints the median of each figure.

    PYTHONPATH=tests/rigs python3 bench/links.py plain|loss|stopped [ROUNDS]
"""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path

from launch import (
    TWO_HOSTS,
    Cluster,
    Command,
    Placement,
    enter_cluster,
    find_mpi,
    on,
    ripstop_run,
    run,
    with_environment,
)
from stacks import round_count, run_main

HERE = Path(__file__).resolve().parent
_RXD = "udp;ofi_rxd"
# Launchers stay on rail 0, so that only the ranks lose packets.
LINKS = {
    "tcp": ripstop_run("--ifaces=eth1", "--links=tcp"),
    "one-to-many": ripstop_run("--ifaces=eth1", "--links=sctp-udp"),
    "one-to-one": ripstop_run("--ifaces=eth1", "--links=sctp-udp", "--sctp-style=one-to-one"),
    _RXD: with_environment(
        {
            "OMPI_MCA_pml": "cm",
            "OMPI_MCA_mtl": "ofi",
            "OMPI_MCA_opal_common_ofi_provider_include": _RXD,
            "FI_PROVIDER": _RXD,
            "FI_UDP_IFACE": "eth1",
        }
    ),
}


def compare(links: Sequence[str], placement: Placement, program: Command, rounds: int) -> None:
    mpi = find_mpi("openmpi5")
    rank = [mpi.build(HERE / f"{program[0]}.c"), *program[1:]]
    samples: dict[tuple[str, str, str], list[float]] = {}
    for _ in range(rounds):
        for link in links:
            result = run(mpi.launch(placement, [*LINKS[link], *rank]), timeout=30)
            result.check()
            for measure, value, unit in map(str.split, result.stdout.splitlines()):
                samples.setdefault((measure, unit, link), []).append(float(value))
    for (measure, unit, link), values in sorted(samples.items()):
        spread = f"{min(values):g} to {max(values):g}"
        print(f"{measure:14} {link:12} {statistics.median(values):10g} {unit:6} {spread}")


def lose(percent: int) -> None:
    """Drops single packets: the sender's kernel is made to cut its large buffers up first."""
    chain = "add chain inet loss in { type filter hook input priority 0; }"
    rule = f"add rule inet loss in iifname eth1 numgen random mod 100 < {percent} drop"
    for host in ("h1", "h2"):
        on(host, "ip link set eth1 gso_max_segs 1")
        on(host, f"nft 'flush ruleset; add table inet loss; {chain}; {rule}'")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["plain", "loss", "stopped"])
    parser.add_argument("rounds", type=round_count, nargs="?", default=3)
    arguments = parser.parse_args()
    enter_cluster(Cluster(hosts=3, rails=2))
    if arguments.what == "plain":
        compare(list(LINKS), TWO_HOSTS, ["yardstick", "latency", "rate", "bw-1m"], arguments.rounds)
    elif arguments.what == "stopped":
        compare(["one-to-many"], (1, 1, 1), ["mixed", "stopped"], arguments.rounds)
    else:
        for percent in range(3):
            print(f"{percent}% loss", flush=True)
            lose(percent)
            compare(["tcp", "one-to-many"], TWO_HOSTS, ["mixed", "beside"], arguments.rounds)


if __name__ == "__main__":
    run_main(main)
