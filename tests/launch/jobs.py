"""What the tests of `ripstop launch` share."""

import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from launch import RIPSTOP, Cluster, Command, Failure, Job, Mpi, Placement, Result, Unavailable, on

HERE = Path(__file__).resolve().parent
SPREAD: Placement = (1, 1, 1)
PAIR: Placement = (1, 1)


def bare_cluster(hosts: int, rails: int = 1) -> Cluster:
    """One whose ssh passes on no environment."""
    return Cluster(hosts, rails, ("-e",))


def launch(mpi: Mpi, placement: Placement, rank: Command, *options: str, spare: int = 0) -> Command:
    # A user names no interface to the launcher, as testhosts does.
    for name in ("OMPI_MCA_oob_tcp_if_include", "PRTE_MCA_prte_if_include"):
        os.environ.pop(name, None)
    return [RIPSTOP, "launch", *options, *mpi.launch(placement, rank, spare)]


def our_lines(result: Result) -> list[str]:
    """A launcher can print warnings of its own in any job."""
    return [line for line in result.stderr.splitlines() if "ripstop" in line]


def require_other_users() -> None:
    if Path("/proc/self/uid_map").read_text().split()[2] == "1":
        raise Unavailable("it needs root, since an unprivileged namespace has only one user")


def wait_until(holds: Callable[[], object], complaint: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise Failure(complaint)
        time.sleep(0.05)


@contextmanager
def paced(mpi: Mpi, placement: Placement, *options: str, seconds: float = 0) -> Iterator[Job]:
    """A job that has begun, and goes on until `finish`. It has `seconds` more time than usual."""
    command = launch(mpi, placement, [mpi.build(HERE / "paced.c")], *options)
    with Job(command, timeout=90 + seconds) as job:
        job.wait_for("round 1\n")
        yield job


def see_progress(job: Job) -> None:
    """Waits for a round that began after this call."""
    job.wait_for(f"round {job.so_far().stdout.count('round') + 3}\n")


def finish(job: Job) -> Result:
    """Ends a paced job, and requires that every line came once and in order."""
    Path("stop").touch()
    result = job.finish()
    result.check("paced ok")
    rounds = [int(number) for number in re.findall(r"round (\d+)\n", result.stdout)]
    result.require(rounds == list(range(1, len(rounds) + 1)), "output was lost or repeated")
    require_nothing_left()
    return result


def processes(host: str | None = None) -> dict[int, str]:
    """The living processes of the job, by ID, with their names."""
    ours = re.compile(r"ripstop|paced|orte|prte|hydra|mpiexec|mpirun")
    holder = host and Path(f"/run/testhosts/{host}.pid").read_text().strip()
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            name = (folder / "comm").read_text().strip()
            network = os.readlink(folder / "ns/net")
        except OSError:
            continue
        if ours.match(name) and (not host or network == os.readlink(f"/proc/{holder}/ns/net")):
            found[int(folder.name)] = name
    return found


def kill(host: str, name: str = "", how: signal.Signals = signal.SIGKILL) -> None:
    """Signals the job's processes on a host whose names match."""
    chosen = [pid for pid, found in processes(host).items() if re.match(name, found)]
    if not chosen:
        raise Failure(f"nothing like {name!r} runs on {host}")
    for pid in chosen:
        try:
            os.kill(pid, how)
        except ProcessLookupError:
            pass


def require_nothing_left() -> None:
    try:
        wait_until(lambda: not processes(), "", seconds=30)
    except Failure:
        raise Failure(f"processes are left: {processes()}") from None


def firewall(host: str, *rules: str) -> None:
    """Filters what the host receives from the others."""
    lines = "; ".join(('iifname "lo" accept', *rules))
    on(
        host,
        f"nft 'table inet wall {{ chain in {{ type filter hook input priority 0; {lines}; }}; }}'",
    )
