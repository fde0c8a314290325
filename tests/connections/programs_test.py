"""Whole programs across two hosts: the client and server examples, and fi_pingpong."""

import shutil
import time

from launch import BUILD, Cluster, Command, Job, Unavailable, on, ripstop_run, run
from members import SECONDS, on_host
from suite import Suite

EXAMPLES = BUILD / "tests/connections"
PINGPONG_PORT = 47592

suite = Suite()


def under_ripstop(host: str, command: Command) -> Command:
    return on_host(host, [*ripstop_run("--verbose"), *command])


@suite.in_cluster(Cluster(hosts=2))
def the_example_server_rejects_and_accepts() -> None:
    def client(password: str) -> Command:
        return under_ripstop("h1", [EXAMPLES / "example-client", "h2", "7000", password, "Ada"])

    with Job(under_ripstop("h2", [EXAMPLES / "example-server", "h2", "7000", "sesame"])) as server:
        server.wait_for("listening")
        rejected = run(client("barley"), SECONDS)
        rejected.require(rejected.status == 1, "a wrong password was not refused")
        rejected.require("not connected: wrong password" in rejected.stdout, "it gave no reason")
        accepted = run(client("sesame"), SECONDS)
        accepted.check("hello, Ada")
        accepted.check_links(2)
        server.finish().check("greeted Ada")


def pingpong(kind: str) -> None:
    if not shutil.which("fi_pingpong"):
        raise Unavailable("there is no fi_pingpong (Debian: libfabric-bin)")
    command = ["fi_pingpong", "-p", "ripstop", "-c", "-e", kind, "-I", "20"]
    with Job(under_ripstop("h2", command), SECONDS) as server:
        while server.running and not on("h2", f"ss -Hltn sport = {PINGPONG_PORT}"):
            time.sleep(0.02)
        for result in run(under_ripstop("h1", [*command, "h2"]), SECONDS), server.finish():
            result.check("MB/sec")
            result.require(not result.troubles, "the provider complained")
            if kind != "dgram":
                result.check_links(2)


@suite.in_cluster(Cluster(hosts=2))
def fi_pingpong_msg() -> None:
    pingpong("msg")


@suite.in_cluster(Cluster(hosts=2))
def fi_pingpong_rdm() -> None:
    pingpong("rdm")


@suite.in_cluster(Cluster(hosts=2))
def fi_pingpong_dgram() -> None:
    pingpong("dgram")


suite.main()
