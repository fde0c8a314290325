"""The job key, as the users of the command, of MPI and of the job library meet it."""

import itertools
import os
import re
import socket
import stat
import time
from pathlib import Path

from keyed import captured, keygen
from launch import (
    BUILD,
    RIGS,
    RIPSTOP,
    TWO_HOSTS,
    Cluster,
    Command,
    Job,
    Mpi,
    Result,
    Unavailable,
    on,
    ripstop_run,
    run,
    tear,
    with_environment,
)
from members import by_hand, on_host, run_all, whole_job
from suite import Suite

SOAK = RIGS / "soak.c"
MEMBER = BUILD / "tests/job/job_member"
EXAMPLES = BUILD / "tests/connections"

suite = Suite()


def check_refusal(result: Result, status: int, *phrases: str) -> None:
    result.require(result.status == status, f"the exit status should be {status}")
    for phrase in phrases:
        result.require(phrase in result.stderr, f"the message lacks {phrase!r}")


def with_key(key: str, *options: str) -> Command:
    return ripstop_run("--verbose", "--key-file", key, *options)


@suite.test
def keygen_writes_new_private_keys() -> None:
    os.umask(0o200)
    first, second = Path(keygen("a")), Path(keygen("b"))
    text = first.read_text()
    assert re.fullmatch(r"[0-9a-f]{64}\n", text) and text != second.read_text()
    assert stat.S_IMODE(first.stat().st_mode) == 0o600
    check_refusal(run([RIPSTOP, "keygen", first]), 1, str(first), "never overwritten")
    assert first.read_text() == text
    Path("link").symlink_to("elsewhere")
    check_refusal(run([RIPSTOP, "keygen", "link"]), 1, "never overwritten")
    assert not Path("elsewhere").exists()
    check_refusal(run([RIPSTOP, "keygen", "no/such/folder"]), 1, "no/such/folder")
    for words in ("", "a b", "--force"):
        check_refusal(run([RIPSTOP, "keygen", *words.split()]), 2, "one new file")
    run([RIPSTOP, "keygen", "--help"]).check("--key-file")


@suite.test
def bad_key_files_are_refused_by_name() -> None:
    for name, text in [("short", "ab" * 31), ("prose", "correct horse " * 9), ("huge", " " * 5000)]:
        Path(name).write_text(text)
        Path(name).chmod(0o600)
    Path(keygen("shared")).chmod(0o640)
    os.mkfifo("pipe", 0o600)
    host = f" on {socket.gethostname()}"
    for name, cause in [
        ("missing", "No such file"),
        ("short", "too short"),
        ("prose", "other than hexadecimal"),
        ("huge", "too long"),
        ("shared", "chmod 600"),
        ("pipe", "not a regular file"),
    ]:
        check_refusal(run([*with_key(name), "true"]), 2, f"key file {name} ", cause, host)
    check_refusal(run([*with_key(""), "true"]), 2, "--key-file")


@suite.for_each_mpi(mpis=["openmpi4"])
def flipped_bits_are_never_delivered(mpi: Mpi) -> None:
    # These links leave checksums to hardware that is not there, so TCP sees nothing wrong.
    rule = "tcp dport 50000 ip length > 1000 numgen inc mod 100 50 @th,4000,8 set @th,4000,8 ^ 1"
    rules = f"{rule}; {rule.replace('dport', 'sport')};"
    on("h2", f"nft 'table ip t {{ chain c {{ type filter hook input priority 0; {rules} }}; }}'")
    wrapper = with_key(keygen(), "--ports", "50000", "--ifaces", "10.77.0.0/24")
    rank = [*wrapper, mpi.build(SOAK), "2"]
    result = run(mpi.launch(TWO_HOSTS, rank), timeout=60)
    result.check("soak ok")
    result.require("10.77.0.1 were changed" in result.stderr, "no damage was reported")
    result.require(any(link.resumed for link in result.links), "no channel resumed")


@suite.for_each_mpi(Cluster(rails=2), mpis=["openmpi5"])
def soak_striped_through_resets(mpi: Mpi) -> None:
    resets = 0
    rank = [*with_key(keygen(), "--streams", "2"), mpi.build(SOAK), "3"]
    with Job(mpi.launch(TWO_HOSTS, rank), timeout=60) as job:
        job.wait_for("running")
        for host in itertools.islice(itertools.cycle(["h1", "h2"]), 8):
            resets += tear("soak", host)
            time.sleep(0.2)
        result = job.finish()
    result.check("soak ok")
    if resets == 0:
        raise Unavailable("ss reset nothing; the kernel needs CONFIG_INET_DIAG_DESTROY")
    result.check_links(processes=2)
    result.require(not result.troubles, "Ripstop reported trouble")
    result.require(any(link.resumed for link in result.links), "no channel resumed")


@suite.in_cluster(Cluster())
def a_connection_needs_the_same_key() -> None:
    ours, other = keygen(), keygen("other.key")
    for server_key, client_key, cause in [
        (ours, "none", "it has no job key"),
        (ours, other, "it has another job key"),
        ("none", ours, "we have no job key"),
    ]:
        serve: Command = [*with_key(server_key), EXAMPLES / "example-server", "h1", "7000", "word"]
        call: Command = [EXAMPLES / "example-client", "h1", "7000", "word", "Ada"]
        with Job(serve) as server:
            server.wait_for("listening")
            refused = run(on_host("h2", [*with_key(client_key), *call]), timeout=5)
            check_refusal(refused, 1, "we share no job key")
            refused.require("Key was rejected" in refused.stdout, "it got another error")
            run(on_host("h2", [*with_key(server_key), *call])).check("hello, Ada")
            served = server.finish()
        served.require(cause in served.stderr, "the server names no cause")


@suite.test
def a_relative_key_path_outlasts_a_change_of_folder() -> None:
    keygen("job.key")
    run([*with_key("job.key"), "env", "--chdir=/", RIPSTOP, "run", "true"]).check()


@suite.for_each_mpi(Cluster(rails=2), mpis=["mpich5"])
def a_wrong_key_is_the_only_cause_named(mpi: Mpi) -> None:
    """Two rails have more addresses than a card holds."""
    keygen("h1.key")
    keygen("h2.key")
    script = f'exec {RIPSTOP} bench --key-file "$(hostname).key"'
    result = run(mpi.launch(TWO_HOSTS, ["sh", "-c", script]))
    result.require(result.status, "it should have failed")
    result.require("does not share our job key" in result.stderr, "it names no cause")
    result.require("IFACES" not in result.stderr, "it blames the interfaces")


@suite.in_cluster(Cluster())
def bench_says_that_another_provider_is_not_encrypted() -> None:
    bench: Command = [RIPSTOP, "bench", "--provider=tcp", "--time=1ms", "--max-size=1"]
    for result in run_all(whole_job(["h1", "h2"], bench, FI_RIPSTOP_KEY_FILE=keygen())):
        check_refusal(result, 0, "tcp cannot use the job key")


@suite.in_cluster(Cluster())
def status_says_what_is_encrypted() -> None:
    for key in (keygen(), "none"):
        bench: Command = [RIPSTOP, "bench", "--idle=sleep", "--time=1h"]
        first, second = whole_job(["h1", "h2"], bench, FI_RIPSTOP_KEY_FILE=key)
        with Job(first, timeout=20) as job, Job(second, timeout=20):
            while " active " not in (shown := run([RIPSTOP, "status"])).stdout:
                job.so_far().require(job.running, "it made no link")
        shown.check(" tcp ")
        shown.require(("(encrypted)" in shown.stdout) == (key != "none"), f"wrong for {key}")


@suite.in_cluster(Cluster())
def job_root_is_encrypted() -> None:
    command: Command = [MEMBER, "join", "exchange=100", "leave"]
    for key in (keygen(), "none"):
        job = whole_job(["h1", "h2"], command, FI_RIPSTOP_KEY_FILE=key, RIPSTOP_JOB="dawn-attack")
        results, packets = captured(lambda: run_all(job))
        for result in results:
            result.check("leave done")
        assert (b"dawn-attack" in packets) == (key == "none"), f"wrong capture with the key {key}"


@suite.in_cluster(Cluster())
def keyed_job_exchanges_large_blobs() -> None:
    command: Command = [MEMBER, "join", "exchange=9000001", "barrier", "fork", "leave"]
    for result in run_all(whole_job(["h1", "h2", "h2"], command, FI_RIPSTOP_KEY_FILE=keygen())):
        result.check("leave done")


@suite.in_cluster(Cluster())
def job_root_needs_the_same_key() -> None:
    ours, other = keygen(), keygen("other.key")
    cases = [
        (ours, other, "has another job key"),
        (ours, "none", "has a job key, and this rank has none"),
        ("none", ours, "has no job key, and this rank has one"),
    ]
    commands = [
        by_hand(
            rank,
            2,
            f"h{rank + 1}",
            [MEMBER, "join"],
            FI_RIPSTOP_KEY_FILE=case[rank],
            RIPSTOP_ROOT=f"h1:{4000 + 100 * index}",
            RIPSTOP_TIMEOUT="3s",
        )
        for index, case in enumerate(cases)
        for rank in (0, 1)
    ]
    results = run_all(commands)
    for (root_key, _, cause), root, member in zip(cases, results[::2], results[1::2]):
        member.require(member.status == 1 and cause in member.stdout, f"expected {cause!r}")
        root.require("rank 1 of 2 did not join" in root.stdout, "the root let it in")
        root.require(root_key == "none" or "job key" in root.stdout, "the root names no cause")


@suite.in_cluster(Cluster())
def port_needs_the_same_key() -> None:
    keyed = [*with_environment({"FI_RIPSTOP_KEY_FILE": keygen()}), MEMBER]
    with Job([*keyed, "open", "accept=-1", "exchange=5000", "leave"]) as server:
        server.wait_for("open done")
        connect = "connect=" + re.findall(r"port (\S+)", server.so_far().stdout)[0]
        stranger = run(on_host("h2", [MEMBER, connect]))
        stranger.require("this rank has none" in stranger.stdout, "it names no cause")
        run(on_host("h2", [*keyed, connect, "exchange=5000", "leave"])).check("leave done")
        server.finish().check("leave done")


if __name__ == "__main__":
    suite.main()
