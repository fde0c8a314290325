"""With a key, a job is encrypted or it does not run. Without, it says if Ripstop is left out.

Each case is run both ways, under a capture of the wire.
"""

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from keyed import captured, keygen
from launch import RIPSTOP, TWO_HOSTS, Command, Job, Mpi, Result, ripstop_run, run
from suite import Suite

HERE = Path(__file__).resolve().parent
MARKER = b"attack at dawn; "
MARKED_BYTES = 1 << 18
NOT_CARRIED = "Ripstop is not carrying this job: "
REFUSED = "would not be encrypted, so it does not run: "
LATCHED = "ripstop-has-a-key-and-cannot-check-this-program"
OPEN_MPIS = ["openmpi4", "openmpi5"]

suite = Suite()


def marker(mpi: Mpi) -> Path:
    return mpi.build(HERE / "marker.c")


def script(setup: str, *program: str | Path) -> Command:
    """A job script, which names its program where `ripstop run` cannot see it."""
    path = Path("job.sh").resolve()
    path.write_text(f"#!/bin/sh\n{setup}\nexec {shlex.join(map(str, program))}\n")
    path.chmod(0o755)
    return [path]


def watch(mpi: Mpi, key: str, rank: Command, *options: str) -> tuple[Result, bytes]:
    wrapper = ripstop_run("--verbose", "--key-file", key, *options)
    return captured(lambda: run(mpi.launch(TWO_HOSTS, [*wrapper, *rank])))


def check_clear(mpi: Mpi, rank: Command, cause: str | None) -> None:
    """Without a key the job runs and the capture shows its text. One line gives any cause."""
    result, packets = watch(mpi, "none", rank)
    result.check("marker ok")
    check_exposed(result, packets, cause)


def check_exposed(result: Result, packets: bytes, cause: str | None) -> None:
    result.require(MARKER in packets, "the capture missed the text")
    lines = [line for line in result.stderr.splitlines() if NOT_CARRIED in line]
    result.require(len(lines) == (cause is not None), f"{len(lines)} lines say {NOT_CARRIED!r}")
    result.require(cause is None or cause in lines[0], f"the line lacks {cause!r}")


def check_encrypted(mpi: Mpi, rank: Command) -> None:
    result, packets = watch(mpi, keygen(), rank)
    result.check("marker ok")
    result.check_links(processes=2)
    result.require(not result.troubles, "Ripstop reported trouble")
    result.require(len(packets) > MARKED_BYTES / 2, "the capture missed the traffic")
    result.require(MARKER not in packets, "the text crossed the wire")


def check_refused(mpi: Mpi, rank: Command, *phrases: str) -> None:
    key = keygen(f"{len(os.listdir())}.key")
    result, packets = watch(mpi, key, rank, "--no-check")
    result.require(result.status and "marker ok" not in result.stdout, "it should not have run")
    result.require(MARKER not in packets, "the text crossed the wire")
    for phrase in phrases:
        result.require(phrase in result.stderr, f"the message lacks {phrase!r}")


def check_bypass(mpi: Mpi, rank: Command, cause: str) -> None:
    check_clear(mpi, rank, cause)
    check_refused(mpi, rank, REFUSED, cause)


@suite.for_each_mpi()
def job_behind_a_script(mpi: Mpi) -> None:
    rank = script("export LD_PRELOAD=libm.so.6:$LD_PRELOAD", marker(mpi))
    check_clear(mpi, rank, None)
    check_encrypted(mpi, rank)


@suite.for_each_mpi()
def script_picks_another_transport(mpi: Mpi) -> None:
    choice, cause = "OMPI_MCA_btl=self,tcp", 'btl was set to "self,tcp"'
    if mpi.is_mpich:
        choice, cause = "FI_PROVIDER=tcp", 'FI_PROVIDER was set to "tcp"'
    check_bypass(mpi, script(f"export {choice}", marker(mpi)), cause)


@suite.for_each_mpi(mpis=["openmpi5"])
def script_picks_another_transport_for_part_of_the_job(mpi: Mpi) -> None:
    for framework, choice in [("osc", "ucx"), ("btl", "self,ofi,tcp")]:
        rank = script(f"export OMPI_MCA_{framework}={choice}", marker(mpi))
        check_refused(mpi, rank, REFUSED, f'{framework} was set to "{choice}"')


@suite.for_each_mpi(mpis=["openmpi5"])
def script_picks_another_provider_for_one_sided_calls(mpi: Mpi) -> None:
    choice = "OMPI_MCA_btl_ofi_mode=0 OMPI_MCA_opal_common_ofi_provider_include=sockets"
    rank = script(f"export FI_PROVIDER=sockets {choice}", marker(mpi))
    check_refused(mpi, rank, REFUSED, 'FI_PROVIDER was set to "sockets"')


@suite.for_each_mpi(mpis=["openmpi5", "mpich5"])
def python_picks_another_transport_after_loading_mpi(mpi: Mpi) -> None:
    assert mpi.python
    Path("job.py").write_text(
        "import os, mpi4py\n"
        "mpi4py.rc.initialize = False\n"
        "from mpi4py import MPI\n"
        "os.environ.update(OMPI_MCA_btl='self,tcp', FI_PROVIDER='tcp')\n"
        "MPI.Init()\n"
        f"if MPI.COMM_WORLD.bcast({MARKER!r}):\n"
        "    print('marker ok')\n"
        "MPI.Finalize()\n"
    )
    check_bypass(mpi, [mpi.python, "job.py"], "was set to")


@suite.for_each_mpi(mpis=["openmpi4"])
def mpi_that_is_started_through_dlsym(mpi: Mpi) -> None:
    Path("job.py").write_text(
        "import ctypes, os\n"
        "mpi = ctypes.CDLL('libmpi.so.40', ctypes.RTLD_GLOBAL)\n"
        "os.environ['OMPI_MCA_btl'] = 'self,tcp'\n"
        "mpi.MPI_Init(None, None)\n"
        "print('marker ok')\n"
    )
    check_refused(mpi, [sys.executable, "job.py"], REFUSED, "btl was set to")


@suite.for_each_mpi(mpis=["openmpi4"])
def open_mpi_4_gets_its_own_components_under_any_launcher(mpi: Mpi) -> None:
    cross = mpi.build(HERE.parent / "mpi/programs/cross.c")
    rank = script("", cross, "windows", "single", "all", "bytes=4 *call=get_accumulate*")
    hidden: Command = ["env", "-u", "OMPI_MCA_orte_launch", *ripstop_run(), *rank]
    run(mpi.launch(TWO_HOSTS, hidden), timeout=60).check("cross ok")


@suite.for_each_mpi(mpis=["debian-mpich"])
def script_hides_an_mpi_without_libfabric(mpi: Mpi) -> None:
    # Its UCX is held to the one interface that both test hosts can reach.
    rank = script("export UCX_TLS=tcp,self UCX_NET_DEVICES=eth0", marker(mpi))
    cause = "built without libfabric"

    # With or without Ripstop, this MPI sometimes never returns from MPI_Finalize over UCX's TCP.
    def run_until_finalize() -> Result:
        wrapper = ripstop_run("--verbose", "--key-file", "none")
        with Job(mpi.launch(TWO_HOSTS, [*wrapper, *rank])) as job:
            job.wait_for("marker ok")
            job.wait_for(cause, on_stderr=True)
            return job.so_far()

    check_exposed(*captured(run_until_finalize), cause)
    check_refused(mpi, rank, REFUSED, cause)


@suite.for_each_mpi(mpis=["openmpi4"])
def openshmem(mpi: Mpi) -> None:
    program = replace(mpi, compiler=("oshcc",)).build(HERE / "shmem_marker.c")
    check_bypass(mpi, script("export UCX_TLS=tcp,self", program), "OpenSHMEM")


@suite.for_each_mpi(mpis=["openmpi5"])
def ucc_collectives(mpi: Mpi) -> None:
    Path("mca.conf").write_text("coll_ucc_enable = 1\ncoll_ucc_priority = 100\n")
    rank = script(f"export OMPI_MCA_mca_base_param_files={Path.cwd()}/mca.conf", marker(mpi))
    check_clear(mpi, rank, "ucc collectives")
    check_encrypted(mpi, rank)


@suite.for_each_mpi(mpis=["mpich5"])
def script_drops_the_key(mpi: Mpi) -> None:
    rank = script("unset FI_RIPSTOP_KEY_FILE", marker(mpi))
    check_refused(mpi, rank, REFUSED, "FI_RIPSTOP_KEY_FILE was cleared")


@suite.for_each_mpi(mpis=[*OPEN_MPIS, "mpich5", "debian-mpich"])
def script_drops_the_guard(mpi: Mpi) -> None:
    setup = "export LD_PRELOAD=libm.so.6 OMPI_MCA_btl=self,tcp FI_PROVIDER=tcp"
    check_refused(mpi, script(setup, marker(mpi)), LATCHED)


def build_plain_program(*flags: str) -> None:
    Path("plain.c").write_text('#include <stdio.h>\nint main(void) { return puts("ran") < 0; }\n')
    run(["cc", *flags, "plain.c", "-o", "plain"]).check()


@suite.test
def static_program() -> None:
    build_plain_program("-static")
    result = run([RIPSTOP, "run", "./plain"])
    result.check("ran")
    result.require("not carrying" in result.stderr, "it said nothing")
    result = run([RIPSTOP, "run", "--key-file", keygen(), "./plain"])
    result.require(result.status == 1 and not result.stdout, "it should not have run")
    result.require("linked statically" in result.stderr, "it names no cause")


@suite.test
def launcher_in_place_of_the_program() -> None:
    build_plain_program()
    for name, warns in ("mpirun.openmpi", True), ("srun", True), ("mpirunner", False):
        Path(name).symlink_to("plain")
        result = run([RIPSTOP, "run", f"./{name}"])
        result.check("ran")
        result.require(("goes after the launcher" in result.stderr) == warns, name)


@suite.test
def sanitized_program_accepts_the_guard() -> None:
    build_plain_program("-fsanitize=address")
    run(["env", "ASAN_OPTIONS=detect_leaks=0", RIPSTOP, "run", "./plain"]).check("ran")


suite.main()
