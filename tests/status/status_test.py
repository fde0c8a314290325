"""`ripstop status`, on jobs that are hung, busy and stopped."""

import json
import os
import re
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from launch import (
    BUILD,
    ONE_HOST,
    RIPSTOP,
    TWO_HOSTS,
    Cluster,
    Command,
    Failure,
    Job,
    Mpi,
    Placement,
    Result,
    Unavailable,
    on,
    ripstop_run,
    run,
    tear,
)
from members import SECONDS, on_host, started, whole_job
from suite import Suite

WRONG_TAG = Path(__file__).resolve().parent / "wrong_tag.c"
SUBJECT = BUILD / "tests/status/status_subject"
STATUS: Command = [RIPSTOP, "status"]
ALONE = Cluster(hosts=1)
NOBODY = 65534

suite = Suite()


def status(*arguments: str, host: str = "h1") -> Result:
    return run(on_host(host, [*STATUS, *arguments]), SECONDS)


def processes(*arguments: str, host: str = "h1") -> Any:
    result = status("--json", *arguments, host=host)
    result.check('"command"')
    return json.loads(result.stdout)["processes"]


def peers(process: Any) -> list[Any]:
    return [peer for endpoint in process["endpoints"] for peer in endpoint["peers"]]


def require(holds: object, complaint: str, evidence: object) -> None:
    if not holds:
        raise Failure(f"{complaint}: {evidence}")


def stuck_job(mpi: Mpi, placement: Placement, source: Path, *options: str) -> Job:
    """Its ranks sleep in their polls, since they have nothing to do but be looked at."""
    rank = [*ripstop_run("--idle", "sleep", *options), mpi.build(source)]
    return Job(mpi.launch(placement, rank), SECONDS)


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + SECONDS
    while not condition():
        require(time.monotonic() < deadline, "waited in vain for", what)


@contextmanager
def subject(*arguments: str, program: Path = SUBJECT) -> Iterator[int]:
    with Job([RIPSTOP, "run", program, *arguments], SECONDS) as job:
        job.wait_for(" ready\n")
        yield int(job.so_far().stdout.split()[0])


def call(pid: int) -> socket.socket:
    """A bare connection to the listener of a process that this test started."""
    names = (line.split()[-1] for line in Path("/proc/net/unix").read_text().splitlines())
    name = next(
        name for name in names if name.startswith("@ripstop-status/") and f"/{pid}/" in name
    )
    caller = socket.socket(socket.AF_UNIX)
    caller.settimeout(SECONDS)
    caller.connect("\0" + name[1:])
    return caller


@suite.for_each_mpi(ALONE, ["mpich5"])
def wrong_tag(mpi: Mpi) -> None:
    """Its ranks spin, as they do by default."""
    with Job(mpi.launch(ONE_HOST, [*ripstop_run(), mpi.build(WRONG_TAG)]), SECONDS) as job:
        job.wait_for("stuck")
        wait_until(lambda: "The job hangs" in status().stdout, "the hang to show")
        sender, receiver = processes()
        require((sender["rank"], receiver["rank"]) == (0, 1), "wrong ranks", (sender, receiver))
        result = status()
        result.check(f"Unexpected messages: 1\n    from rank 0 ({sender['process']}), 12 B, tag 43")
        result.require(result.stdout.count("Tags differ") == 1, "only rank 1 has such a pair")
        result.require("\033" not in result.stdout, "colour in a file")
        only = processes(str(receiver["pid"]))
        require([each["pid"] for each in only] == [receiver["pid"]], "not that process alone", only)
        require("retransmissions" not in json.dumps(only), "only TCP counts those", only)


@suite.for_each_mpi(ALONE, ["openmpi5"])
def prometheus(mpi: Mpi) -> None:
    odd = Path('a"\\\nb').resolve()
    odd.symlink_to(mpi.build(WRONG_TAG))
    with Job(mpi.launch(ONE_HOST, [*ripstop_run(), odd]), SECONDS) as job:
        job.wait_for("stuck")
        result = status("--prometheus")
    result.check()
    label = r'\w+="(?:[^"\\]|\\["\\])*"'
    samples, family = {}, ""
    for line in result.stdout.splitlines():
        if heading := re.fullmatch(r"# (?:HELP (\w+) .+|TYPE (\w+) (?:counter|gauge))", line):
            family = heading[1] or heading[2]
            continue
        result.require(re.fullmatch(rf"{family}{{{label}(,{label})*}} \d+", line), f"bad: {line}")
        series, value = re.sub(r'pid="\d+",|:\d+', "", line).split()
        result.require(series not in samples, f"twice: {series}")
        samples[series] = int(value)
    labels = r'host="h1",program="a\"\\?b",rank="1"'
    received = samples[f'ripstop_received_bytes_total{{{labels},peer="h1",peer_rank="0"}}']
    result.require(1000000 < received < 1010000, "wrong traffic")
    result.require(samples[f"ripstop_unexpected_messages{{{labels}}}"] == 1, "a wrong queue")


@suite.in_cluster(Cluster(hosts=2, rails=2))
def lost_rail() -> None:
    def wait_for_state(state: str) -> Result:
        wait_until(lambda: f"  {state}  " in status().stdout, f"the peer to be {state}")
        return status()

    def has_two_rails() -> bool:
        states = [link["state"] for peer in peers(*processes()) for link in peer["links"]]
        return states == ["up", "up"]

    size = ["--min-size=256k", "--max-size=256k", "--time=1h"]
    for host, rail in product(("h1", "h2"), (0, 1)):
        on(host, f"tc qdisc add dev eth{rail} root tbf rate 80mbit burst 32k latency 100ms")
    command: Command = [RIPSTOP, "bench", "--verbose", "--idle=sleep", *size]
    with started(whole_job(["h1", "h2"], command)) as (job, _):
        wait_for_state("active")
        wait_until(has_two_rails, "two rails")
        status("--json").check('"retransmissions"')
        on("switch", "ip link set h2r1 nomaster")
        result = wait_for_state("degraded")
        result.require(re.search(r"(77\.1\.2|77:1::2) \((down|silent)\)", result.stdout), "no link")
        on("switch", "ip link set h2r1 master rail1")
        wait_for_state("active")
        result = job.so_far()
        lines = re.findall(r"peer h2:\d+ rail (.*): tcp \S*(?:77\.1\.2|77:1::2)", result.stderr)
        result.require(lines == ["lost", "taken back"], "--verbose should tell of both")


@suite.for_each_mpi(Cluster(hosts=2), ["openmpi4"])
def links_traffic_and_reconnects(mpi: Mpi) -> None:
    def remote(host: str) -> Any:
        (process,) = processes(host=host)
        (peer,) = (peer for peer in peers(process) if peer["links"])
        return peer

    with stuck_job(mpi, TWO_HOSTS, WRONG_TAG) as job:
        job.wait_for("stuck")
        there, back = remote("h1"), remote("h2")
        (link,) = (link for link in there["links"] if link["ordered"])
        require(there["peer"].startswith("h2:") and there["state"] == "active", "peer", there)
        require(link["kind"] == "tcp" and link["address"].endswith(("0.2", "::2")), "link", link)
        require((there["peer_rank"], back["peer_rank"]) == (1, 0), "wrong ranks", (there, back))
        status().check(f"  rank 1 ({there['peer']})  active")
        require(link["round_trip_us"] > 0, "no round trip", link)
        require(1000000 < there["sent_bytes"] < 1010000, "wrong traffic", there)
        require(1000000 < back["received_bytes"] < 1010000, "wrong traffic", back)
        require(there["received_bytes"] < 10000 and there["reconnects"] == 0, "too much", there)
        require(tear("wrong_tag") > 0, "nothing was reset", there)
        wait_until(lambda: '"reconnects": 1' in json.dumps(processes()), "a reconnect to show")


@suite.for_each_mpi(Cluster(hosts=2), ["openmpi4"])
def events_tell_of_a_reset_and_its_resumption(mpi: Mpi) -> None:
    with stuck_job(mpi, TWO_HOSTS, WRONG_TAG) as job:
        job.wait_for("stuck")
        torn_at = time.time()
        require(tear("wrong_tag") > 0, "nothing was reset", processes())
        wait_until(lambda: '"reconnects": 1' in json.dumps(processes()), "a reconnect to show")
        result = status("--events")
        (process,) = processes("--events")
        require("events" not in processes()[0], "events that were not asked for", process)
    story = [r"\(tcp, .*\) broke: \w", "active -> recovering", "is up", "recovering -> active"]
    in_order = "(?:.*\n)+?".join(rf".*peer .*h2:\d+.*{step}.*" for step in story)
    result.require(re.search(in_order, result.stdout), "the reconnect cannot be followed")
    later = [event["text"] for event in process["events"] if event["unix_time_us"] > torn_at * 1e6]
    require(re.search(in_order, "\n".join(later)), "not the same in JSON", process["events"])
    require(0 < len(later) < process["event_count"], "wrong times", process["events"])


@suite.in_cluster(ALONE)
def events_stay_plain_text() -> None:
    """This test plays the process, so that it can say what no real one would."""
    events = [{"unix_time_us": 86400_000042, "text": "%n\033[2J\n"}, {"unix_time_us": 2**63 - 1}]
    answer = {"version": 1, "endpoints": [], "event_count": 300, "events": events}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0ripstop-status/{os.geteuid()}/{os.getpid()}/0")
        listener.listen()
        listener.settimeout(SECONDS)
        command: Command = ["env", "TZ=UTC", *STATUS, "--events", f"--timeout={SECONDS}s"]
        with Job(command, SECONDS) as job:
            with listener.accept()[0] as client:
                client.sendall(json.dumps(answer).encode())
            result = job.finish()
    result.check("  Events: the last 2 of 300\n    1970-01-02 00:00:00.000042  %n?[2J?\n")


def status_from(listener: socket.socket, *answers: str) -> Any:
    """The processes that it shows if its callers get these answers."""
    listener.settimeout(SECONDS)
    with Job([*STATUS, "--json", f"--timeout={SECONDS}s"], SECONDS) as job:
        for answer in answers:
            with listener.accept()[0] as client:
                if b"ripstop-launch" in listener.getsockname():
                    client.recv(1)
                client.sendall(answer.encode())
        return json.loads(job.finish().stdout)["processes"]


@suite.in_cluster(ALONE)
def threads_that_compute_beside_a_wait() -> None:
    """This test plays the process, so that it can have any number of processors."""
    for processors, activity in ((1, "waiting"), (4, "busy")):
        effort = {"polls": 10**6, "clock_us": 400_000, "processor_us": processors * 400_000}
        answers = [json.dumps({"version": 1, "effort": each}) for each in ({}, effort)]
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"\0ripstop-status/{os.geteuid()}/{os.getpid()}/0")
            listener.listen()
            (process,) = status_from(listener, *answers)
        require(process["activity"] == activity, f"it is not {activity}", process)


@suite.in_cluster(ALONE)
def a_desk_speaks_only_for_its_user() -> None:
    """This test plays another user's launcher, whose far host names a process of root's."""
    with subject(), socket.socket(socket.AF_UNIX) as listener:
        (real,) = processes()
        listener.bind(f"\0ripstop-launch/{NOBODY}/0")
        try:
            os.seteuid(NOBODY)
        except OSError as error:
            raise Unavailable(f"there is no second user to be: {error}") from None
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        report = {"version": 1, "command": "status", "processes": [real | {"program": "twin"}]}
        shown = status_from(listener, f"h2\0{json.dumps(report)}\0")
    owners = [(process["program"], process.get("user")) for process in shown]
    require(owners == [(real["program"], None), ("twin", NOBODY)], "wrong owners", owners)


@suite.in_cluster(ALONE)
def collective_and_odd_name() -> None:
    odd = Path('a"\\\033[2Jb').resolve()
    odd.symlink_to(SUBJECT)
    with subject(program=odd) as pid:
        result = status(str(pid))
        result.check("Collective 0 of a group of 2, join, waits for member 1")
        result.check(f'h1:{pid} a"\\?[2Jb: busy\n')


@suite.in_cluster(ALONE)
def callers_that_never_read_hold_nobody_up() -> None:
    with subject("5000") as pid, ExitStack() as idlers:
        for _ in range(6):
            idlers.enter_context(call(pid)).recv(1)
        call(pid).close()
        (process,) = processes("--timeout", f"{SECONDS}s")
        require(len(peers(process)) > 5000, "the answer was cut short", len(peers(process)))


@suite.in_cluster(ALONE)
def another_user_sees_nothing() -> None:
    with subject() as pid:
        try:
            os.seteuid(NOBODY)
        except OSError as error:
            raise Unavailable(f"there is no second user to be: {error}") from None
        try:
            caller = call(pid)
        finally:
            os.seteuid(0)
        require(caller.recv(1) == b"", "it answered another user", pid)
        require(call(pid).recv(1) == b"{", "it did not answer its own", pid)


@suite.in_cluster(ALONE)
def root_sees_every_user() -> None:
    """The capability only lets that user into a build tree that may be private."""
    reader = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
    as_nobody: Command = ["setpriv", f"--reuid={NOBODY}", *reader]
    if (trial := run([*as_nobody, "true"])).status != 0:
        raise Unavailable(f"there is no second user to be: {trial.stderr}")
    with Job([*as_nobody, RIPSTOP, "run", SUBJECT], SECONDS) as job, subject() as own:
        job.wait_for(" ready\n")
        other = int(job.so_far().stdout.split()[0])
        status().check(f"h1:{other} status_subject of user {NOBODY}")
        result = run([*as_nobody, *STATUS], SECONDS)
        result.check(f"h1:{other} status_subject: busy")
        result.require(f"h1:{own} " not in result.stdout, "that user sees root's process")


@suite.in_cluster(ALONE)
def stopped_process() -> None:
    with subject() as stopped, subject() as running:
        os.kill(stopped, signal.SIGSTOP)
        os.waitpid(stopped, os.WUNTRACED)
        result = status()
        os.kill(stopped, signal.SIGCONT)
        result.require(result.status == 1, "it should have failed")
        result.require(f"{stopped} on h1\n  No answer: it is stopped" in result.stdout, "unnamed")
        result.require(f"h1:{running} " in result.stdout, "the other process is missing")
        status(str(stopped)).check("waits for member 1")


@suite.in_cluster(ALONE)
def watch_ends_with_the_process() -> None:
    with ExitStack() as stack:
        with subject() as pid:
            watch = [*STATUS, str(pid), "--watch", "--interval", "10ms", "--json"]
            watcher = stack.enter_context(Job(watch, SECONDS))
            watcher.wait_for("}\n{")
        watcher.finish().check()


@suite.in_cluster(ALONE)
def nothing_to_show_and_misuse() -> None:
    status("--help").check("Examples:")
    for arguments, code, phrase in [
        ((), 1, "none of your processes"),
        (("1",), 1, "process 1 is not yours, or is not using Ripstop"),
        (("1", "2"), 2, "unexpected argument 2"),
        (("--interval",), 2, "--interval"),
        (("--from", "nowhere"), 1, "cannot read nowhere"),
        (("--from", "."), 1, "cannot read .: Is a directory"),
        (("--from", "-"), 1, "the reports hold no process"),
        (("--from", "-", "--watch"), 2, "--from asks no process"),
        (("--prometheus", "--json"), 2, "--prometheus goes without"),
    ]:
        result = status(*arguments)
        result.require(result.status == code and phrase in result.stderr, f"expected {phrase!r}")


suite.main()
