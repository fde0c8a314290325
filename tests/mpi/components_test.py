"""Ripstop's own PML and collectives inside Open MPI, and the fallback for when they decline."""

import itertools
import json
import re
import time
from collections.abc import Sequence
from pathlib import Path

from launch import (
    ONE_HOST,
    RIGS,
    RIPSTOP,
    TWO_HOSTS,
    Cluster,
    Command,
    Job,
    Mpi,
    Placement,
    Result,
    run,
    tear,
    with_environment,
)
from suite import Suite

PROGRAMS = Path(__file__).resolve().parent / "programs"
SOAK = RIGS / "soak.c"
VERBOSE: Command = [RIPSTOP, "run", "--verbose"]
BOTH = ("openmpi4", "openmpi5")
DECLINED = "PML and collectives decline this job"

suite = Suite()
under_both = suite.for_each_mpi(mpis=BOTH)
on_four_hosts = suite.for_each_mpi(Cluster(hosts=4), mpis=BOTH)
under_5 = suite.for_each_mpi(mpis=["openmpi5"])


def carried(
    mpi: Mpi, placement: Placement, name: str, *arguments: str, options: Sequence[str] = ()
) -> Result:
    program = mpi.build(PROGRAMS / f"{name}.c")
    result = run(mpi.launch(placement, [*VERBOSE, *options, program, *arguments]))
    result.check(f"{name} ok")
    result.check_components(mpi)
    result.require(not result.troubles, "Ripstop reported trouble")
    return result


def with_launcher_options(command: Command, *options: str) -> Command:
    return [command[0], *options, *command[1:]]


@on_four_hosts
def collectives_match_the_model(mpi: Mpi) -> None:
    layouts: list[Placement] = [(2,), (5,), (1, 1), (2, 3), (1, 3, 2, 2), (2, 2, 2, 2)]
    first = 0 if mpi.name == "openmpi4" else len(layouts)
    for seed, placement in enumerate(layouts, first):
        carried(mpi, placement, "collectives", str(seed), "6")


@under_both
def collectives_need_no_segment(mpi: Mpi) -> None:
    result = carried(mpi, (3, 2), "collectives", "20", "6", options=["--links", "tcp"])
    result.check_links(5, local="tcp")


@under_5
def sums_have_the_same_bits_in_every_run(mpi: Mpi) -> None:
    first, second = (carried(mpi, (3, 2), "collectives", "21", "5") for _ in range(2))
    second.require(first.stdout == second.stdout, f"the first run printed {first.stdout}")
    second.require(not re.search(r"digest 0+\n", second.stdout), "nothing was summed")


@under_both
def segments_are_made_on_use_and_bounded(mpi: Mpi) -> None:
    result = carried(mpi, (3,), "many_comms")
    result.require("segments 0 64 0\n" in result.stdout, "not none, then 64, then none")


@under_both
def common_mistakes_do_no_more_harm_than_on_open_mpi(mpi: Mpi) -> None:
    for placement in [(2,), (3,), (2, 2)]:
        carried(mpi, placement, "tolerated")


@under_both
def communicators_keep_their_messages_apart(mpi: Mpi) -> None:
    carried(mpi, (3, 1), "contexts").check_links(4)


@under_both
def a_rank_without_a_launcher_is_carried_in_silence(mpi: Mpi) -> None:
    result = run([*VERBOSE, mpi.build(PROGRAMS / "collectives.c"), "1", "1"])
    result.check("collectives ok")
    result.check_components(mpi)
    result.require(len(result.stderr.splitlines()) == 1, "it said more")


@under_both
def a_rank_takes_one_port(mpi: Mpi) -> None:
    carried(mpi, (2, 1), "onesided", options=["--ports", "50000-50001"])


@under_5
def sessions_in_turn(mpi: Mpi) -> None:
    """Across hosts, a second start now and then hangs in Open MPI's fence, on any transport."""
    carried(mpi, (3,), "sessions", "3").check_links(3)
    carried(mpi, (2, 1), "sessions", "1").check_links(3)


def check_naps(mpi: Mpi, *arguments: str) -> None:
    test = 7
    result = carried(mpi, (2, 1), "naps", *arguments)
    lines = re.findall(r"call (\d) rank \d sleeps (\d+) share (\d+)", result.stdout)
    result.require(len(lines) == 16, "figures are missing")
    for call, sleeps, share in (map(int, line) for line in lines):
        if call == test:
            result.require(sleeps < 10, "a rank that only tests was put to sleep")
        else:
            result.require(sleeps >= 1 and share < 20, f"call {call} kept its core")


@under_both
def a_blocked_rank_gives_up_its_core(mpi: Mpi) -> None:
    check_naps(mpi)


@under_5
def a_blocked_thread_gives_up_its_core(mpi: Mpi) -> None:
    check_naps(mpi, "threads")


@suite.for_each_mpi(mpis=["openmpi4"])
def a_dead_rank_is_an_error_that_names_it(mpi: Mpi) -> None:
    command = mpi.launch((3,), [*VERBOSE, mpi.build(PROGRAMS / "death.c")])
    with Job(with_launcher_options(command, "--enable-recovery"), timeout=60) as job:
        for rank in (0, 1):
            job.wait_for(f"rank {rank}, barrier, class 16: ")
            job.wait_for(f"rank {rank}, receive, class 16: Ripstop has lost rank 2: ")
            job.wait_for(f"rank {rank}, send, class 16: Ripstop has lost rank 2: ")
        job.so_far().check_components(mpi)


@under_both
def a_failed_rank_gives_the_job_its_exit_status(mpi: Mpi) -> None:
    result = run(mpi.launch((4,), [*VERBOSE, mpi.build(PROGRAMS / "early_exit.c")]), timeout=60)
    result.require(result.status == 7, f"exit status {result.status}")
    result.check_components(mpi)


@under_5
def survivors_go_on_under_ulfm(mpi: Mpi) -> None:
    command = mpi.launch((2, 1), [*VERBOSE, mpi.build(PROGRAMS / "shrink.c")])
    with Job(with_launcher_options(command, "--with-ft", "ulfm"), timeout=60) as job:
        job.wait_for("shrink ok")
        result = job.so_far()
    result.require(DECLINED in result.stderr and "ULFM" in result.stderr, "it did not say why")


def as_unknown_build() -> Command:
    library = Path("unknown_build.so").resolve()
    run(["cc", "-shared", "-fPIC", "-o", library, PROGRAMS / "unknown_build.c"]).check()
    return with_environment({"LD_PRELOAD": str(library)})


def check_declined(result: Result, reason: str) -> None:
    result.check(" ok")
    result.require(DECLINED in result.stderr and reason in result.stderr, "it did not say why")
    result.require("carry this job" not in result.stderr, "a rank did not decline")


@under_both
def an_unknown_build_falls_back(mpi: Mpi) -> None:
    unknown, soak = as_unknown_build(), mpi.build(SOAK)
    result = run(mpi.launch((2, 1), [*unknown, *VERBOSE, soak, "0"]))
    check_declined(result, "unknown layout of ompi_message_t")
    result.check_links(3)
    result.require(all(link.kind == "tcp" for link in result.links), "it took local traffic")

    result = run(mpi.launch(ONE_HOST, [*unknown, *VERBOSE, "--all-traffic", soak, "0"]))
    check_declined(result, "unknown layout of ompi_message_t")
    result.check_links(2)


@under_both
def all_ranks_decline_if_one_does(mpi: Mpi) -> None:
    choice = '[ "$OMPI_COMM_WORLD_RANK" = 2 ] || shift 2; exec "$@"'
    rank: Command = ["sh", "-c", choice, "sh", *as_unknown_build(), *VERBOSE, mpi.build(SOAK), "0"]
    result = run(mpi.launch((2, 1), rank))
    check_declined(result, "rank 2 cannot use them")
    result.check_links(3)


@under_both
def the_fallback_survives_resets(mpi: Mpi) -> None:
    rank = [*as_unknown_build(), *VERBOSE, mpi.build(SOAK), "2"]
    with Job(mpi.launch(TWO_HOSTS, rank), timeout=60) as job:
        job.wait_for("running")
        for host in itertools.islice(itertools.cycle(["h1", "h2"]), 4):
            tear("soak", host)
            time.sleep(0.2)
        result = job.finish()
    check_declined(result, "unknown layout")
    result.require(any(link.resumed for link in result.links), "no channel resumed")


@under_both
def the_fallback_gets_every_kind_of_call_right(mpi: Mpi) -> None:
    wrapper = [*as_unknown_build(), *VERBOSE]
    cross: Command = [mpi.build(PROGRAMS / "cross.c"), "messages", "multiple", "sample"]
    check_declined(run(mpi.launch(TWO_HOSTS, [*wrapper, *cross])), "unknown layout")
    for program in ("onesided", "window_threads"):
        result = run(mpi.launch((2, 1), [*wrapper, mpi.build(PROGRAMS / f"{program}.c")]))
        check_declined(result, "unknown layout")


def described(folder: Path) -> dict[str, object]:
    result = run([*with_environment({"PATH": f"{folder}:/usr/bin"}), RIPSTOP, "info", "--json"])
    result.check()
    return dict(next(each for each in json.loads(result.stdout)["mpis"] if "Open" in each["name"]))


@under_both
def info_says_that_the_components_fit(mpi: Mpi) -> None:
    assert described(mpi.launcher.parent)["components"] is True


@suite.in_cluster(Cluster(hosts=1))
def info_says_why_the_components_decline() -> None:
    sources = {
        "libopen-pal.so": "int opal;",
        "libmpi.so": "extern int opal; int *ompi_mpi_comm_world = &opal;"
        "int PMPI_Get_library_version(char *text, int *length)"
        '{ __builtin_strcpy(text, "Open MPI v6.0.0, and so on"); return 0; }',
        "ompi_info": "extern int *ompi_mpi_comm_world; int main() { return *ompi_mpi_comm_world; }",
    }
    needed: list[str] = []
    for name, source in sources.items():
        Path("part.c").write_text(source)
        kind = ["-shared", "-fPIC"] if name.endswith(".so") else []
        run(["cc", *kind, "-o", name, "part.c", "-L.", f"-Wl,-rpath,{Path.cwd()}", *needed]).check()
        needed = [f"-l:{name}"]
    mpi = described(Path.cwd())
    assert mpi["components"] is False and str(mpi["reason"]).endswith("Open MPI v6.0.0"), mpi


suite.main()
