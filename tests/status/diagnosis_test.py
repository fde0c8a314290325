"""`ripstop status` on whole jobs: it names planted bugs, and finds none in healthy jobs."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from launch import RIPSTOP, Cluster, Failure, Job, Mpi, Placement, Result, ripstop_run, run
from members import SECONDS, on_host, run_all
from suite import Suite

BUGS = Path(__file__).resolve().parent / "bugs.c"
FOUR_RANKS: Placement = (2, 2)
REPORTS = Path("reports")

suite = Suite()


def merged(*options: str) -> Result:
    return run([RIPSTOP, "status", "--from", REPORTS, *options], SECONDS)


def look() -> Any:
    """At both hosts. The reports stay in their file."""
    hosts = run_all([on_host(h, [RIPSTOP, "status", "--json", "--local"]) for h in ("h2", "h1")])
    REPORTS.write_text("".join(result.stdout for result in hosts))
    return json.loads(merged("--json").stdout)


def activities(report: Any) -> list[str | None]:
    return [process.get("activity") for process in report["processes"]]


def is_waiting(report: Any, rank: int) -> bool:
    return any((p.get("rank"), p.get("activity")) == (rank, "waiting") for p in report["processes"])


def findings(job: Any) -> list[tuple[str, list[int]]]:
    return [(finding["kind"], finding["ranks"]) for finding in job["findings"]]


def look_until(job: Job, holds: Callable[[Any], object]) -> Any:
    while not holds(report := look()):
        job.so_far().require(job.running, f"it never came to that:\n{merged().stdout}")
    return report


@contextmanager
def running(mpi: Mpi, *cases: str, all_traffic: bool = True) -> Iterator[Job]:
    start = ripstop_run("--idle=sleep") if all_traffic else [RIPSTOP, "run", "--idle=sleep"]
    with Job(mpi.launch(FOUR_RANKS, [*start, mpi.build(BUGS), *cases]), SECONDS) as job:
        job.wait_for(f"in {cases[0]}")
        yield job


def check_text(*patterns: str) -> None:
    result = merged()
    result.check()
    text = re.sub(r" \(h\d:\d+\)", "", " ".join(result.stdout.split()))
    for pattern in patterns:
        result.require(pattern in text, f"it does not say {pattern!r}")
    ranks = re.findall(r"^rank (\d)", result.stdout.split("\nThe job")[0], re.M)
    result.require(ranks == list("0123"), "the ranks are not all there, in order")


def check_hang(mpi: Mpi, case: str, finding: tuple[str, list[int]], *patterns: str) -> None:
    with running(mpi, case) as job:
        look_until(job, lambda r: any(each["hung"] and each["findings"] for each in r["jobs"]))
    (diagnosis,) = json.loads(merged("--json").stdout)["jobs"]
    merged().require(findings(diagnosis) == [finding], f"it should find only {finding}")
    check_text("The job hangs. Waiting: ranks 0-3.", *patterns)


@suite.for_each_mpi()
def cycle(mpi: Mpi) -> None:
    check_hang(
        mpi,
        "cycle",
        ("cycle", [0, 1, 2]),
        "rank 0 waits for a message from rank 1 with tag 10; "
        "rank 1 waits for rank 2 to receive its message with tag 11; "
        "rank 2 waits for rank 0 to receive its message with tag 12.",
    )
    check_doubts()


def check_doubts() -> None:
    """The cycle is none if a host is missing, or if a message is on its way."""
    far, near = REPORTS.read_text().splitlines()
    in_flight = re.sub(r'"lane_sent":[1-9]', r"\g<0>0", far)
    for reports in (near, near + in_flight):
        REPORTS.write_text(reports)
        (job,) = json.loads(merged("--json").stdout)["jobs"]
        merged().require(not job["hung"] and not job["findings"], "it cannot know that")
        merged().require(job["absent"] == (2 if reports == near else 0), "a wrong count")


@suite.for_each_mpi()
def tag_differs(mpi: Mpi) -> None:
    check_hang(
        mpi,
        "tag",
        ("tag_differs", [2, 0]),
        "rank 2 waits for tag 42, and rank 0 has sent it tag 43.",
        "from rank 0, 4 B, tag 43, communicator 0",
    )


@suite.for_each_mpi()
def not_in_collective(mpi: Mpi) -> None:
    check_hang(
        mpi,
        "collective",
        ("not_in_collective", [1]),
        "rank 1 has not entered MPI_Allreduce on communicator 0",
        "It waits for a message from rank 2 with tag 7.",
    )


@suite.for_each_mpi()
def ranks_that_have_finalized(mpi: Mpi) -> None:
    expected = [("tag_differs", [2, 0]), ("not_in_collective", [1])]

    with running(mpi, "finalize") as job:
        job.wait_for("at the barrier")
        look_until(job, lambda r: is_waiting(r, 3))
        Path("go").touch()
        look_until(job, lambda r: [findings(j) for j in r["jobs"] if j["hung"]] == [expected])
    text = " ".join(merged().stdout.split())
    merged().require("Waiting: ranks 2-3. In MPI_Finalize: ranks 0-1." in text, "a wrong summary")
    merged().require("It has called MPI_Finalize." in text, "it does not say where rank 1 is")


@suite.for_each_mpi(Cluster(options=("-e",)))
def launched_job_shows_all_hosts(mpi: Mpi) -> None:
    def status(*options: str) -> Any:
        return json.loads(run([RIPSTOP, "status", "--json", *options], SECONDS).stdout)

    command = mpi.launch(FOUR_RANKS, [mpi.build(BUGS), "tag"])
    with Job([RIPSTOP, "launch", "--all-traffic", "--idle=sleep", *command], SECONDS) as job:
        job.wait_for("in tag")
        while not (report := status())["jobs"][0]["hung"]:
            job.so_far().require(job.running, f"it never hung: {report}")
        places = [(process["rank"], process["host"]) for process in report["processes"]]
        result = job.so_far()
        result.require(places == list(enumerate(["h1", "h1", "h2", "h2"])), f"wrong: {places}")
        result.require(findings(report["jobs"][0]) == [("tag_differs", [2, 0])], f"wrong: {report}")
        result.require(status("--local")["jobs"][0]["absent"] == 2, "--local has asked h2")


@suite.for_each_mpi()
def healthy(mpi: Mpi) -> None:
    def is_seen_as(expected: list[str]) -> Callable[[Any], bool]:
        def holds(report: Any) -> bool:
            for job in report["jobs"]:
                # A rank that is late for a collective may be named as such.
                kinds = {kind for kind, _ in findings(job)} - {"not_in_collective"}
                if job["hung"] or kinds:
                    raise Failure(f"a false diagnosis:\n{merged().stdout}")
            return activities(report) == expected

        return holds

    cases = {
        "late": ["waiting", "waiting", "busy", "waiting"],
        "probing": ["waiting", "waiting", "busy", "waiting"],
        "testing": ["busy"] * 4,
        "turns": ["communicating"] * 4,
    }
    with running(mpi, *cases) as job:
        for case, expected in cases.items():
            job.wait_for(f"in {case}")
            # Polls turn into naps only after a second or two of tests.
            for _ in range(4 if case == "testing" and mpi.is_mpich else 1):
                look_until(job, is_seen_as(expected))
            check_text("The job may still go on.")
            Path("go").touch()
        job.finish().check()


@suite.for_each_mpi(Cluster(), ["mpich5"])
def own_shared_memory_is_no_proof(mpi: Mpi) -> None:
    with running(mpi, "tag", all_traffic=False) as job:
        report = look_until(
            job, lambda r: activities(r) == ["waiting"] * 4 and r["jobs"][0]["findings"]
        )
    merged().require(not report["jobs"][0]["hung"], "ranks of a host may be talking")
    check_text("--all-traffic", "rank 2 waits for tag 42, and rank 0 has sent it tag 43")


def made_up(rank: int, job: int, **fields: object) -> dict[str, object]:
    """One of two ranks that wait for each other, under a launcher that does not name its jobs."""
    peer = {"peer": f"h:{job}{1 - rank}", "peer_rank": 1 - rank, "waiting_receives": 1}
    process = {"pid": 10 * job + rank, "process": f"h:{job}{rank}", "rank": rank, "size": 2}
    return process | {"activity": "waiting", "endpoints": [{"peers": [peer]}]} | fields


def write_report(*processes: object) -> None:
    REPORTS.write_text(json.dumps({"version": 1, "command": "status", "processes": processes}))


@suite.test
def jobs_stay_apart() -> None:
    write_report(made_up(1, 1), made_up(0, 2), made_up(1, 2, activity="busy"), made_up(0, 1))
    REPORTS.write_text(REPORTS.read_text() * 2)
    result = merged("--json")
    report = json.loads(result.stdout)
    result.require([p["pid"] for p in report["processes"]] == [10, 11, 20, 21], "a wrong order")
    verdicts = [(job["hung"], findings(job)) for job in report["jobs"]]
    result.require(verdicts == [(True, [("cycle", [0, 1])]), (False, [])], "wrong verdicts")


def verdicts_on(*processes: object) -> list[tuple[bool, int, list[tuple[str, list[int]]]]]:
    write_report(*processes)
    result = merged("--json")
    result.check()
    jobs = json.loads(result.stdout)["jobs"]
    return [(job["hung"], job["absent"], findings(job)) for job in jobs]


def expect(found: object, expected: object) -> None:
    if found != expected:
        raise Failure(f"expected {expected}, and found {found}")


def chain(size: int, last: str) -> list[dict[str, object]]:
    """Each rank waits for the next, and the last is doing this."""
    ranks = [made_up(rank, 1, size=size) for rank in range(size)]
    for rank, process in enumerate(ranks):
        peer = {"peer": f"h:1{rank + 1}", "waiting_receives": 1}
        process["endpoints"] = [{"peers": [peer]}]
    ranks[-1].update(activity=last, endpoints=[])
    return ranks


@suite.test
def no_wait_leads_into_another_job() -> None:
    stray = made_up(0, 2, size=1, endpoints=[{"receives": {"oldest": [{"peer": "h:10"}]}}])
    expect(verdicts_on(*chain(1000, "waiting"), stray), [(True, 0, [])] * 2)


@suite.test
def users_stay_apart() -> None:
    twin = made_up(1, 1, activity="busy", user=1000)
    verdicts = verdicts_on(made_up(0, 1), made_up(1, 1), twin)
    expect(verdicts, [(True, 0, [("cycle", [0, 1])]), (False, 1, [])])


def witness(rank: int, *gone: int, **fields: object) -> dict[str, object]:
    peers = [{"peer": f"g:{each}", "peer_rank": each, "state": "closed"} for each in gone]
    return made_up(rank, 1, host=f"h{rank}", mpi_job=True, endpoints=[{"peers": peers}], **fields)


@suite.test
def departed_ranks() -> None:
    write_report(witness(0, *range(6)), witness(1))
    merged().require("MPI_Finalize" not in merged().stdout, "it counts spawned ranks as its own")
    other = [made_up(0, 2, activity="busy"), made_up(1, 2)]
    expect(verdicts_on(witness(0, 1), *other), [(True, 0, []), (False, 0, [])])
    expect(verdicts_on(witness(0, 1, user=1000)), [(True, 0, [])])


@suite.test
def a_busy_rank_frees_a_long_chain() -> None:
    """Rank 1 also waits for rank 0, which is a cycle only if the far end is stuck too."""
    for last, expected in (("busy", []), ("finalizing", [("cycle", [0, 1])])):
        ranks = chain(20000, last)
        peers = [{"peer": name, "waiting_receives": 1} for name in ("h:10", "h:12")]
        ranks[1]["endpoints"] = [{"peers": peers}]
        expect(verdicts_on(*ranks), [(bool(expected), 0, expected)])


@suite.test
def no_cycle_leads_through_a_probe() -> None:
    expect(verdicts_on(made_up(0, 1, probing=True), made_up(1, 1)), [(True, 0, [])])


@suite.test
def bad_reports() -> None:
    for text, phrase in [
        ("", "hold no process"),
        ("srun: error\033", "report 1 of reports is not JSON"),
        ('{"version": 1, "command": "status"} {"ver', "report 2 of reports is not JSON"),
        ('{"version": 2, "command": "status"}', "is not what this version's"),
        ('{"version": 1, "command": "check"}', "is not what this version's"),
    ]:
        REPORTS.write_text(text)
        result = merged()
        result.require(result.status == 1 and phrase in result.stderr, f"expected {phrase!r}")
    odd: list[object] = [None, -(2**63), 2**63 - 1, "\033[2J%n", [[]], {"": 1}]
    keys = ["rank", "size", "job", "process", "host", "activity", "endpoints", "job_index"]
    for value in odd:
        write_report(value, *(made_up(i % 2, i // 2) | {k: value} for i, k in enumerate(keys)))
        for form in ((), ("--json",), ("--prometheus",)):
            result = merged(*form)
            result.check()
            result.require(not re.search("\033|u001", result.stdout), "it is not plain text")


suite.main()
