"""MPI jobs over SCTP, on the stack that RIPSTOP_TEST_SCTP_STACK names (default: user)."""

import os
import re

from launch import RIGS, TWO_HOSTS, Cluster, Mpi, on, ripstop_run, run
from suite import Suite

STACK = os.environ.get("RIPSTOP_TEST_SCTP_STACK", "user")
KIND, PROTOCOL = ("sctp", "sctp") if STACK == "kernel" else ("sctp-udp", "udp")
# The launchers talk TCP on rail 0, so the ranks get rail 1 to themselves.
RANKS_RAIL = "eth1"

suite = Suite()


def count_packets() -> None:
    rules = "".join(
        f"add rule inet count in iifname {RANKS_RAIL} meta l4proto {protocol} counter;"
        for protocol in ("tcp", PROTOCOL)
    )
    chain = "add chain inet count in { type filter hook input priority 0; };"
    on("h2", f"nft 'add table inet count; {chain} {rules}'")


def check_soak(mpi: Mpi, style: str) -> None:
    count_packets()
    options = ["--links", "shm,sctp", "--sctp-stack", STACK, "--sctp-style", style]
    wrapper = ripstop_run("--verbose", "--ifaces", RANKS_RAIL, *options)
    result = run(mpi.launch(TWO_HOSTS, [*wrapper, mpi.build(RIGS / "soak.c"), "1"]))
    result.check("soak ok")
    result.check_links(processes=2, remote=KIND)
    result.require(not result.troubles, "Ripstop reported trouble")
    tcp, sctp = map(int, re.findall(r"packets (\d+)", on("h2", "nft list ruleset")))
    result.require(tcp == 0 and sctp > 0, f"{tcp} TCP and {sctp} SCTP packets on the ranks' rail")


@suite.for_each_mpi(Cluster(rails=2), mpis=["openmpi5", "mpich5"])
def soak_one_to_many(mpi: Mpi) -> None:
    check_soak(mpi, "one-to-many")


@suite.for_each_mpi(Cluster(rails=2), mpis=["openmpi5", "mpich5"])
def soak_one_to_one(mpi: Mpi) -> None:
    check_soak(mpi, "one-to-one")


suite.main()
