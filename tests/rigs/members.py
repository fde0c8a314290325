"""Jobs started by hand, for the tests of the job library and of the tools."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from shlex import join

from launch import BUILD, Command, Job, Mpi, Result, Unavailable, with_environment

SECONDS = 40


def require_launcher_support(mpi: Mpi) -> None:
    if not mpi.is_mpich and b"PMIx_Init" not in (BUILD / "lib/libripstop-job.so").read_bytes():
        raise Unavailable("this build has no PMIx (Debian: libpmix-dev)")


def on_host(host: str, command: Command) -> Command:
    return ["on", host, "exec " + join(str(word) for word in command)]


def by_hand(rank: int, size: int, host: str, command: Command, **variables: str) -> Command:
    place = {"RIPSTOP_ROOT": "h1", "RIPSTOP_RANK": str(rank), "RIPSTOP_SIZE": str(size)}
    return on_host(host, [*with_environment(place | variables), *command])


def whole_job(hosts: Sequence[str], command: Command, **variables: str) -> list[Command]:
    """One member on each of the hosts, which may repeat."""
    return [by_hand(r, len(hosts), host, command, **variables) for r, host in enumerate(hosts)]


@contextmanager
def started(commands: Sequence[Command]) -> Iterator[list[Job]]:
    with ExitStack() as stack:
        yield [stack.enter_context(Job(command, SECONDS)) for command in commands]


def run_all(commands: Sequence[Command]) -> list[Result]:
    with started(commands) as jobs:
        return [job.finish() for job in jobs]
