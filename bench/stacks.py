"""What the benchmark compares, where, and how one run of the yardstick is read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from launch import (
    BUILD,
    ONE_HOST,
    RIPSTOP,
    TWO_HOSTS,
    Command,
    Placement,
    Result,
    find_mpi,
    ripstop_run,
    run,
    with_environment,
)

YARDSTICK = Path(__file__).resolve().parent / "yardstick.c"
NATIVE = BUILD / "bench/bench_native"

UNITS = {
    "latency": "us",
    "rate": "M/s",
    "bw-4k": "GB/s",
    "bw-64k": "GB/s",
    "bw-1m": "GB/s",
    "pingpong-1m": "us",
    "match-4096": "us",
    "burst-tail": "us",
    "allreduce": "us",
    "sum-8": "us",
    "sum-16m": "us",
}
SUMS = ("sum-8", "sum-16m")
TWO_RANK_MEASURES = tuple(measure for measure in UNITS if measure not in ("allreduce", *SUMS))


def is_time(measure: str) -> bool:
    """Whether less is better."""
    return UNITS[measure] == "us"


@dataclass(frozen=True)
class Stack:
    name: str
    mpi: str
    description: str
    environment: Mapping[str, str] = field(default_factory=dict)
    clear_twin: str | None = None  # set for a stack under a job key: the same one without
    program: Path | None = None  # in place of the yardstick; the MPI only launches it

    @property
    def is_ripstop(self) -> bool:
        return self.name.startswith("ripstop")


_OB1 = {"OMPI_MCA_pml": "ob1"}
_UCX = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
_YIELD = {**_OB1, "OMPI_MCA_mpi_yield_when_idle": "1"}
_OFI_TCP = {
    "OMPI_MCA_pml": "cm",
    "OMPI_MCA_mtl": "ofi",
    "OMPI_MCA_opal_common_ofi_provider_include": "tcp",
    "FI_PROVIDER": "tcp",
}
_MPICH_TCP = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
_MPICH_SHM = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "shm", "MPIR_CVAR_NOLOCAL": "1"}

STACKS = {
    stack.name: stack
    for stack in (
        Stack("ripstop", "openmpi5", "Ripstop under Open MPI 5"),
        Stack("ripstop-mpich", "mpich5", "Ripstop under MPICH 5, with --all-traffic"),
        Stack("ripstop-ompi4", "openmpi4", "Ripstop under Open MPI 4"),
        Stack("ripstop-keyed", "openmpi5", "ripstop, under a job key", clear_twin="ripstop"),
        Stack("ripstop-ompi4-keyed", "openmpi4", "the same for MPI 4", clear_twin="ripstop-ompi4"),
        Stack("ripstop-native", "openmpi4", "fi_allreduce, for the sums alone", program=NATIVE),
        Stack("ompi", "openmpi5", "Open MPI 5's own: ob1 with sm or tcp", _OB1),
        Stack("ompi-yield", "openmpi5", "the same with mpi_yield_when_idle=1", _YIELD),
        Stack("ompi4", "openmpi4", "Open MPI 4's own: ob1 with vader or tcp", _OB1),
        Stack("ompi4-yield", "openmpi4", "the same with mpi_yield_when_idle=1", _YIELD),
        Stack("ucx", "openmpi5", "UCX under Open MPI 5", _UCX),
        Stack("ofi-tcp", "openmpi5", "libfabric's tcp under Open MPI 5", _OFI_TCP),
        Stack("ofi-shm", "mpich5", "libfabric's shm under MPICH 5", _MPICH_SHM),
        Stack("mpich", "mpich5", "MPICH 5's shared memory, and libfabric's tcp", _MPICH_TCP),
    )
}


@dataclass(frozen=True)
class Scene:
    """A placement of ranks, with what is worth measuring there."""

    name: str
    title: str
    placement: Placement
    measures: Sequence[str]
    stacks: Sequence[str]
    stacks_without_conda: Sequence[str]
    # The ratio to the best rival that Ripstop aims for: at most this for a time, else at least.
    goals: Mapping[str, float]
    cores: int | None = None


SCENES = {
    scene.name: scene
    for scene in (
        Scene(
            "one-host",
            "Two ranks on one host",
            ONE_HOST,
            TWO_RANK_MEASURES,
            ("ripstop", "ripstop-mpich", "ompi", "ucx", "ofi-tcp", "ofi-shm", "mpich"),
            ("ripstop-ompi4", "ompi4"),
            {"latency": 1.3, "rate": 1, "bw-1m": 1.2, "match-4096": 2},
        ),
        Scene(
            "two-hosts",
            "Two ranks on two hosts",
            TWO_HOSTS,
            TWO_RANK_MEASURES,
            ("ripstop", "ripstop-keyed", "ripstop-mpich", "ompi", "ucx", "ofi-tcp", "mpich"),
            ("ripstop-ompi4", "ripstop-ompi4-keyed", "ompi4"),
            {"latency": 1.15, "rate": 5, "bw-1m": 0.8, "match-4096": 0.3},
        ),
        Scene(
            "crowded",
            "Eight ranks on two cores",
            (8,),
            ("allreduce",),
            ("ripstop", "ripstop-mpich", "ompi-yield", "ompi"),
            ("ripstop-ompi4", "ompi4-yield", "ompi4"),
            {"allreduce": 2},
            cores=2,
        ),
        *(
            Scene(
                f"sums-{name}",
                f"Allreduce of doubles, {title}",
                placement,
                SUMS,
                ("ripstop-native", "ripstop", f"ompi{mode}"),
                ("ripstop-native", "ripstop-ompi4", f"ompi4{mode}"),
                dict.fromkeys(SUMS, 1),
                cores=2,
            )
            for name, title, placement, mode in (
                ("one-host", "two ranks on one host", ONE_HOST, ""),
                ("two-hosts", "two ranks on two hosts", TWO_HOSTS, ""),
                ("crowded", "eight ranks on two cores", (8,), "-yield"),
            )
        ),
    )
}


# The ratio to clear text that a job key may cost.
KEYED_GOALS = {"latency": 1.25, "rate": 0.7, "bw-1m": 0.5}


def _key_options(stack: Stack) -> Sequence[str]:
    if not stack.clear_twin:
        return []
    key = BUILD / "bench.key"
    if not key.exists():
        run([RIPSTOP, "keygen", key]).check()
    return ["--key-file", str(key)]


def _confined_to(cores: int | None) -> Command:
    if cores is None:
        return []
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]


def read_figures(result: Result) -> dict[str, float]:
    """The figures that a run of the yardstick printed, even if it failed later."""
    lines = (line.split() for line in result.stdout.splitlines())
    return {words[0]: float(words[1]) for words in lines if len(words) == 3 and words[0] in UNITS}


def run_yardstick(
    stack: Stack, scene: Scene, measures: Sequence[str], options: Sequence[str] = ()
) -> Result:
    """The options are for `ripstop run`."""
    mpi = find_mpi(stack.mpi)
    wrapper = (
        ripstop_run("--verbose", *_key_options(stack), *options)
        if stack.is_ripstop
        else with_environment(stack.environment)
    )
    job = mpi.launch(scene.placement, [*wrapper, stack.program or mpi.build(YARDSTICK), *measures])
    return run([*_confined_to(scene.cores), *job], timeout=20 + 10 * len(measures))
