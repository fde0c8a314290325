"""A Slurm cluster of h1 and h2, whose files and daemons end with the test hosts."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from launch import Command, Failure, Job, Unavailable, run
from members import SECONDS, on_host

CONFIG = """\
ClusterName=test
SlurmctldHost=h1
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdLogFile={folder}/%n.log
TmpFS={folder}/%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=h[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def wait_until(condition: Callable[[], object], what: str, witness: Job) -> None:
    deadline = time.monotonic() + SECONDS
    while not condition():
        witness.so_far().require(time.monotonic() < deadline, f"waited in vain for {what}")
        time.sleep(0.1)


def _require_slurm() -> None:
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        raise Unavailable("Slurm is not installed (Debian: slurmctld slurmd slurm-client munge)")
    if Path("/proc/self/setgroups").read_text().strip() == "deny":
        raise Unavailable("Slurm needs the real root, to set a job's groups")


@contextmanager
def cluster() -> Iterator[Job]:
    """Yields the controller, whose log tells why a job has not run."""
    _require_slurm()
    folder = Path(os.environ["TMPDIR"]) / "slurm"
    folder.mkdir(mode=0o755)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
    # The test hosts have no cgroups, and this plugin alone starts without them.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    munge = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]

    def are_idle() -> bool:
        return run(["sinfo", "--noheader", "--format=%D %T"], SECONDS).stdout == "2 idle\n"

    with ExitStack() as stack:

        def start(command: Command) -> Job:
            return stack.enter_context(Job(command, 4 * SECONDS))

        munged = start(["munged", "--foreground", f"--socket={folder}/munge.socket", *munge])
        wait_until((folder / "munge.socket").exists, "munged", munged)
        controller = start(["slurmctld", "-D"])
        controller.wait_for("Running as primary controller", on_stderr=True)
        for host in ("h1", "h2"):
            (folder / host).mkdir()
            start(on_host(host, ["slurmd", "-D"])).wait_for("slurmd started", on_stderr=True)
        wait_until(are_idle, "both nodes", controller)
        try:
            yield controller
        except Failure:
            print(*(log.read_text() for log in sorted(folder.glob("h?.log"))), sep="\n")
            raise
