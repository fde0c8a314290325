"""libripstop-job, as programs meet it under each launcher and under none."""

import os
import re
import socket
import struct
import subprocess
from contextlib import ExitStack
from pathlib import Path

from launch import (
    BUILD,
    RIPSTOP,
    ROOT,
    Cluster,
    Failure,
    Job,
    Mpi,
    Result,
    on,
    run,
    with_environment,
)
from members import SECONDS, by_hand, on_host, require_launcher_support, run_all, started, whole_job
from suite import Suite

MEMBER = BUILD / "tests/job/job_member"
RING = BUILD / "tests/job/job_ring"
SEED_PORT = 27460
HOSTS = ["h1", "h2", "h3"]
THREE = Cluster(hosts=3)
PMIX_AND_PMI = ("openmpi5", "mpich5")
ALL_CALLS = ["join", "exchange=0", "exchange=1", "barrier", "exchange=70001", "fork", "leave"]

suite = Suite()


def member(*steps: str) -> list[str | Path]:
    return [MEMBER, *steps]


def check_error(result: Result, name: str, *phrases: str) -> None:
    result.require(result.status is not None, "it ran out of time")
    result.require(result.status != 0, "it should have failed")
    result.require("BUG" not in result.stdout, "the member found a broken promise")
    for phrase in (f"error {name}:", *phrases):
        result.require(phrase in result.stdout, f"the message lacks {phrase!r}")


def check_ranks(results: list[Result]) -> None:
    for rank, result in enumerate(results):
        result.check(f"rank {rank} of {len(results)}\n")
        result.check("leave done")


def dial_root(root: Job) -> socket.socket:
    """A connection that the root has greeted."""
    while root.running:
        try:
            caller = socket.create_connection(("127.0.0.1", SEED_PORT), SECONDS)
        except ConnectionRefusedError:
            continue
        if b"ripstopJ" not in caller.recv(1024):
            raise Failure("the root did not greet")
        return caller
    raise Failure(f"the root never listened: {root.so_far()}")


def message(kind: int, body: bytes) -> bytes:
    return struct.pack("<BQ", kind, len(body)) + body


def hello(rank: int, size: int, label: bytes) -> bytes:
    """Version 1 as src/job/root/message.h gives it, so that a change of layout fails a test."""
    return message(2, struct.pack("<H16xIII", 1, rank, size, 30000) + label)


@suite.test
def alone() -> None:
    check_ranks([run(member(*ALL_CALLS))])


@suite.test
def bad_environment() -> None:
    place = {"RIPSTOP_ROOT": "127.0.0.1", "RIPSTOP_RANK": "0", "RIPSTOP_SIZE": "1"}
    for name, value in [
        ("RIPSTOP_ROOT", ""),
        ("RIPSTOP_ROOT", "127.0.0.1:65536"),
        ("RIPSTOP_RANK", "1"),
        ("RIPSTOP_RANK", ""),
        ("RIPSTOP_SIZE", "0"),
        ("RIPSTOP_SIZE", "two"),
        ("RIPSTOP_TIMEOUT", "soon"),
        ("RIPSTOP_JOB", "x" * 65),
        ("RIPSTOP_JOB", "a\033[2J"),
    ]:
        result = run([*with_environment(place | {name: value}), *member("join")])
        check_error(result, "EINVAL", name)
        result.require("\033" not in result.stdout, "a control character got through")
    srun = with_environment({"SLURM_STEP_NUM_TASKS": "4"})
    check_error(run([*srun, *member("join")]), "ENOSYS", "--mpi=pmix")
    stale = with_environment({"PMI_FD": "99", "PMI_RANK": "0", "PMI_SIZE": "2"})
    check_error(run([*stale, *member("join")]), "EBADF", "PMI_FD=99")


@suite.in_cluster(THREE)
def by_hand_with_ports_taken() -> None:
    """Members start first; the seed port and the next are held by mute and by chatty programs."""
    with ExitStack() as stack:
        holders = [stack.enter_context(socket.create_server(("", SEED_PORT + i))) for i in range(4)]
        commands = whole_job([*HOSTS, "h1", "h2"], member(*ALL_CALLS, "join", "leave"))
        others = stack.enter_context(started(commands[1:]))
        holders[1].settimeout(SECONDS)
        for _ in others:
            caller = stack.enter_context(holders[1].accept()[0])
            caller.sendall(b"SSH-2.0-other\r\n")
        results = [run(commands[0]), *(job.finish() for job in others)]
        check_ranks(results)
        heard = stack.enter_context(holders[0].accept()[0]).recv(100)
        results[0].require(heard == b"", f"a stranger was sent {heard!r}")


@suite.in_cluster(THREE)
def large_blobs_over_ipv6() -> None:
    steps = member("join", "exchange=9000001", "leave")
    check_ranks(run_all(whole_job(HOSTS, steps, RIPSTOP_ROOT="[fd77::1]:4000")))


@suite.in_cluster(Cluster(hosts=1))
def all_ports_taken() -> None:
    with ExitStack() as stack:
        for i in range(16):
            stack.enter_context(socket.create_server(("", SEED_PORT + i)))
        result = run(by_hand(0, 2, "h1", member("join")))
    check_error(result, "EADDRINUSE", "from 27460 to 27475", "RIPSTOP_ROOT")


@suite.in_cluster(THREE)
def names_keep_jobs_apart() -> None:
    red = whole_job(HOSTS, member(*ALL_CALLS), RIPSTOP_JOB="red")
    blue = whole_job(HOSTS[:2], member(*ALL_CALLS), RIPSTOP_JOB="blue")
    results = run_all([red[0], blue[0], *red[1:], *blue[1:]])
    check_ranks([results[0], *results[2:4]])
    check_ranks([results[1], results[4]])


@suite.in_cluster(THREE)
def missing_members() -> None:
    commands = whole_job(HOSTS * 2, member("join"), RIPSTOP_TIMEOUT="1s")
    rootless = by_hand(1, 2, "h1", member("join"), RIPSTOP_ROOT="h2", RIPSTOP_TIMEOUT="1s")
    *results, lonely = run_all([commands[0], commands[2], rootless])
    for result in results:
        check_error(result, "ETIMEDOUT", "ranks 1, 3-5 of 6 did not join")
    check_error(lonely, "ETIMEDOUT", "rank 0 was not found on h2, ports 27460 to 27475")


@suite.in_cluster(THREE)
def duplicate_member() -> None:
    """Rank 2 comes after the job has failed, and is still told why."""
    commands = whole_job(HOSTS, member("join"))
    with started([commands[0], commands[1], commands[1]]) as jobs:
        results = [jobs[1].finish(), jobs[2].finish(), run(commands[2]), jobs[0].finish()]
    for result in results:
        check_error(result, "EEXIST", "rank 1 was started twice")


@suite.in_cluster(THREE)
def duplicate_root() -> None:
    """One job has both on the root's host, and the other has one elsewhere."""
    places = [("near", "h1"), ("near", "h1"), ("far", "h1"), ("far", "h2")]
    commands = [by_hand(0, 2, host, member("join"), RIPSTOP_JOB=job) for job, host in places]
    for result in run_all(commands):
        check_error(result, "EEXIST", "rank 0 was started twice")


@suite.in_cluster(THREE)
def late_duplicate_harms_nobody() -> None:
    commands = whole_job(HOSTS[:2], member("join", "1:hang", "barrier"))
    with started(commands) as jobs:
        jobs[0].wait_for("join done")
        late = run(by_hand(1, 2, "h3", member("join"), RIPSTOP_TIMEOUT="500ms"))
        check_error(late, "ETIMEDOUT", "was this rank started twice?")
        late.require(jobs[0].running, f"the job ended: {jobs[0].so_far()}")


@suite.in_cluster(THREE)
def sizes_disagree() -> None:
    for result in run_all(
        [by_hand(0, 2, "h1", member("join")), by_hand(1, 3, "h2", member("join"))]
    ):
        check_error(result, "EINVAL", "rank 1 (h2:", "RIPSTOP_SIZE=3, but rank 0 has 2")


@suite.in_cluster(THREE)
def dead_members() -> None:
    with started(whole_job(HOSTS, member("join", "2:die", "0:hang", "barrier"))) as jobs:
        check_error(jobs[1].finish(), "ECONNRESET", "rank 2 (h3:")
    for result in run_all(whole_job(HOSTS, member("join", "0:die", "barrier")))[1:]:
        check_error(result, "ECONNRESET", "rank 0 ")


@suite.in_cluster(THREE)
def a_call_that_returned_in_rank_0_succeeds_everywhere() -> None:
    """On one core, the thread that serves the others gives way to the one that it wakes."""
    core = str(min(os.sched_getaffinity(0)))
    steps = ["taskset", "-c", core, *member("join", "barrier", "0:die", "leave")]
    for _ in range(30):
        for result in run_all(whole_job(HOSTS, steps))[1:]:
            result.check("barrier done")


@suite.in_cluster(THREE)
def cut_cable() -> None:
    """Rank 1 outlasts the timeout by computing, and must not be the one that is blamed."""
    steps = member("join", "1:hang", "barrier")
    with started(whole_job(HOSTS, steps, RIPSTOP_TIMEOUT="2s")) as jobs:
        jobs[2].wait_for("join done")
        on("switch", "ip link set h3r0 nomaster")
        check_error(jobs[0].finish(), "ECONNRESET", "rank 2 (h3:", "unreachable")
        check_error(jobs[2].finish(), "ECONNRESET", "rank 0 ", "unreachable")


@suite.in_cluster(Cluster(hosts=2))
def stopped_root_outlasts_the_timeout() -> None:
    """The blob fills rank 0's socket, so its kernel answers and takes nothing."""
    steps = member("join", "barrier", "0:stop", "exchange=30000000", "leave")
    check_ranks(run_all(whole_job(HOSTS[:2], steps, RIPSTOP_TIMEOUT="2s")))


@suite.in_cluster(THREE)
def members_disagree_on_the_call() -> None:
    for leaver in (0, 2):
        others = [f"{rank}:barrier" for rank in range(3) if rank != leaver]
        results = run_all(whole_job(HOSTS, member("join", *others, "leave")))
        results.pop(leaver).check("leave done")
        for result in results:
            check_error(result, "ECONNRESET", f"rank {leaver} (", "has left the job")
    for result in run_all(whole_job(HOSTS[:2], member("join", "0:barrier", "1:exchange=1"))):
        check_error(result, "EINVAL", "is in a barrier", "is in an exchange")


@suite.in_cluster(THREE)
def strangers_cost_only_their_connection() -> None:
    commands = whole_job(HOSTS, member(*ALL_CALLS))
    junk = [b"GET / HTTP/1.0\r\n\r\n", b"\2" + b"\xff" * 8, hello(7, 3, b""), hello(1, 3, b"")[:20]]
    with Job(commands[0], SECONDS) as root, ExitStack() as stack:
        for bytes_ in [b""] * 100 + junk:
            stack.enter_context(dial_root(root)).sendall(bytes_)
        others = run_all(commands[1:])
        check_ranks([root.finish(), *others])


@suite.in_cluster(Cluster(hosts=1))
def garbled_member() -> None:
    with Job(by_hand(0, 2, "h1", member("join", "barrier")), SECONDS) as root:
        with dial_root(root) as caller:
            caller.sendall(hello(1, 2, b"odd\033[2J\n"))
            root.wait_for("join done")
            caller.sendall(struct.pack("<BQ", 3, 1 << 40))
            check_error(root.finish(), "EPROTO", "rank 1 (odd?[2J?) broke the job protocol")


@suite.in_cluster(THREE)
def ports() -> None:
    once = ["exchange=5000", "barrier", "leave"]
    with Job(member("open", "accept=-1", *once, "accept=-1", *once, "accept=100")) as server:
        server.wait_for("open done")
        name = re.findall(r"port (\S+)", server.so_far().stdout)[0]
        wrong_pass = name[:-1] + ("1" if name.endswith("0") else "0")
        check_error(run(member(f"connect={wrong_pass}")), "ECONNRESET", "name is damaged")
        check_error(run(member(f"connect={name[:-3]}")), "EINVAL", "cut off")
        for host in ("h2", "h3"):
            run(on_host(host, member(f"connect= {name}\r\n", *once))).check("rank 1 of 2")
        result = server.finish()
    check_error(result, "ETIMEDOUT", "nobody connected")
    result.require(result.stdout.count("leave done") == 2, "it should have served two callers")


@suite.test
def pmi_length_limits() -> None:
    """A launcher with small limits, which it enforces."""
    store: dict[str, str] = {}
    launcher, members_end = socket.socketpair()
    place = {"PMI_FD": str(members_end.fileno()), "PMI_RANK": "1", "PMI_SIZE": "2"}
    steps = member("join", "exchange=0", "exchange=1000", "leave")
    process = subprocess.Popen(steps, env=os.environ | place, pass_fds=[members_end.fileno()])
    members_end.close()
    launcher.settimeout(SECONDS)
    for line in launcher.makefile():
        fields = dict(field.split("=", 1) for field in line.split())
        key, value = fields.get("key", ""), fields.get("value", "")
        if len(key) >= 16 or len(value) >= 21 or (value and key in store):
            raise Failure(f"over the limits, or put twice: {line}")
        if fields["cmd"] == "put":
            store[key] = value
        # Rank 0's blobs are empty, as the member expects of it.
        found = store.get(key, "0102")
        replies = {
            "init": "response_to_init rc=0",
            "get_maxes": "maxes kvsname_max=16 keylen_max=16 vallen_max=21",
            "get_my_kvsname": "my_kvsname kvsname=k",
            "publish_name": "publish_result rc=1 msg=unsupported",
            "put": "put_result rc=0 msg=success",
            "barrier_in": "barrier_out",
            "get": f"get_result rc=0 msg=success value={found}",
            "finalize": "finalize_ack",
        }
        launcher.sendall(f"cmd={replies[fields['cmd']]}\n".encode())
    if process.wait(SECONDS) != 0 or len(store) < 100:
        raise Failure(f"exit status {process.returncode} after {len(store)} keys")


@suite.for_each_mpi(THREE)
def launcher(mpi: Mpi) -> None:
    require_launcher_support(mpi)
    result = run(mpi.launch((2, 2, 1), member(*ALL_CALLS)), SECONDS)
    for rank in range(5):
        result.check(f"rank {rank} of 5\n")
    result.require(result.stdout.count("leave done") == 5, "not all came to the end")
    twice = run(mpi.launch((1,), member("join", "leave", "join")), SECONDS)
    check_error(twice, "EINVAL", "only once")


@suite.for_each_mpi(THREE, PMIX_AND_PMI)
def missing_under_launcher(mpi: Mpi) -> None:
    require_launcher_support(mpi)
    script = f'[ "$PMI_RANK$PMIX_RANK" = 1 ] && exec {MEMBER} hang; exec {MEMBER} join'
    rank = [*with_environment({"RIPSTOP_TIMEOUT": "1s"}), "sh", "-c", script]
    check_error(run(mpi.launch((1, 1, 1), rank), SECONDS), "ETIMEDOUT", "rank 1 of 3 did not join")


@suite.for_each_mpi(THREE, PMIX_AND_PMI)
def leaving_under_launcher(mpi: Mpi) -> None:
    require_launcher_support(mpi)
    result = run(mpi.launch((1, 1), member("join", "0:barrier", "leave")), SECONDS)
    check_error(result, "ECONNRESET", "rank 1 has left the job")


@suite.for_each_mpi(THREE, mpis=["mpich5"])
def exit_under_launcher(mpi: Mpi) -> None:
    result = run(mpi.launch((1, 1), member("join", "1:exit", "barrier")), SECONDS)
    result.require(result.status, "the job should have been ended")
    result.require("rank 1 exits" in result.stderr, "the rank is not named")


@suite.for_each_mpi(THREE, mpis=["openmpi5"])
def death_that_the_launcher_tolerates(mpi: Mpi) -> None:
    require_launcher_support(mpi)
    options = ["--runtime-options", "recoverable,notifyerrors"]
    result = run(mpi.launch((1, 1), [*options, *member("join", "1:die", "barrier")]), SECONDS)
    check_error(result, "ECONNRESET", "rank 1 ")


def check_ring(result: Result, size: int) -> None:
    for rank in range(size):
        result.check(f"rank {rank} of {size} heard from rank {(rank - 1) % size}\n")


@suite.for_each_mpi(THREE, PMIX_AND_PMI)
def example(mpi: Mpi) -> None:
    require_launcher_support(mpi)
    check_ring(run(mpi.launch((2, 1, 1), [RIPSTOP, "run", RING]), SECONDS), 4)


@suite.in_cluster(THREE)
def example_by_hand() -> None:
    with socket.create_server(("", SEED_PORT)), socket.create_server(("", SEED_PORT + 1)):
        for rank, result in enumerate(run_all(whole_job(HOSTS, [RIPSTOP, "run", RING]))):
            result.check(f"rank {rank} of 3 heard from rank {(rank - 1) % 3}\n")


@suite.in_cluster(Cluster(hosts=1))
def installed_packages() -> None:
    """Both ways to build against it work after the installation has been moved."""
    run(["cmake", "--install", BUILD, "--prefix", Path("first").resolve()]).check()
    prefix = Path("first").rename("moved").resolve()
    source = ROOT / "examples/ring.c"
    flags = f"$(PKG_CONFIG_PATH={prefix}/lib/pkgconfig pkg-config --cflags --libs ripstop-job)"
    run(["sh", "-c", f"cc {source} -o ring {flags}"]).check()
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(user C)\n"
        "find_package(ripstop 0.1 REQUIRED)\n"
        f"add_executable(ring {source})\ntarget_link_libraries(ring ripstop::job)\n"
    )
    run(["cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"]).check()
    run(["cmake", "--build", "build"]).check()
    for program in ("./ring", "build/ring"):
        check_ring(run([prefix / "bin/ripstop", "run", program], SECONDS), 1)


suite.main()
