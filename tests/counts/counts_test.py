"""Guards the hot paths by counts that noise does not move.

Each budget is for one message, both ends together, and about a tenth above what GCC 12 gives on
x86-64. Lower it when the count falls.
"""

import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from launch import BUILD, Cluster, Unavailable
from suite import Suite

suite = Suite()

# The C library's ways into the kernel that the provider uses while it moves messages.
KERNEL_ENTRIES = {
    *("syscall", "send", "recv", "sendmsg", "recvmsg", "epoll_wait", "epoll_ctl", "ppoll"),
    *("sched_yield", "getrusage", "eventfd_write", "eventfd_read", "getsockopt", "madvise"),
}


def calls_by_function(profile: str) -> Counter[str]:
    pairs = re.findall(r"^cfn=([^\n@']+).*\ncalls=(\d+)", profile, re.MULTILINE)
    calls: Counter[str] = Counter()
    for function, number in pairs:
        calls[function] += int(number)
    return calls


def count(link: str, window: int, size: int) -> dict[str, float]:
    if not shutil.which("valgrind") or platform.machine() != "x86_64":
        raise Unavailable("the budgets need valgrind on x86-64")
    environment = {
        "FI_PROVIDER": "ripstop",
        "FI_PROVIDER_PATH": str(BUILD / "lib/libfabric"),
        "FI_RIPSTOP_LINKS": link,
    }
    command = [
        *("valgrind", "-q", "--tool=callgrind", "--fair-sched=yes", "--compress-strings=no"),
        *("--zero-before=measured", "--dump-after=measured", "--separate-threads=yes"),
        "--callgrind-out-file=profile",
        *(str(BUILD / "tests/counts/counts_traffic"), str(window), str(size)),
    ]
    output = subprocess.check_output(command, env={**os.environ, **environment}, timeout=100)
    messages, allocations = map(int, output.split())
    profile = Path("profile.1-01").read_text()
    calls = calls_by_function(profile)
    return {
        "instructions": int(re.findall(r"^totals: (\d+)", profile, re.MULTILINE)[0]) / messages,
        "system_calls": sum(calls[name] for name in KERNEL_ENTRIES) / messages,
        "allocations": allocations / messages,
    }


def check(link: str, window: int, size: int, **budgets: float) -> None:
    counts = count(link, window, size)
    print(counts)
    assert counts["instructions"] > 100, "nothing was measured"
    assert link == "shm" or counts["system_calls"] > 0, "system calls were not seen"
    for name, budget in budgets.items():
        assert counts[name] <= budget, f"{name}: {counts[name]:.4g} is over {budget}"


@suite.in_cluster(Cluster(hosts=1))
def shm_burst() -> None:
    check("shm", 64, 8, instructions=580, system_calls=0.002, allocations=0)


@suite.in_cluster(Cluster(hosts=1))
def shm_lone() -> None:
    check("shm", 1, 8, instructions=980, system_calls=0.002, allocations=0)


@suite.in_cluster(Cluster(hosts=1))
def tcp_burst() -> None:
    check("tcp", 64, 8, instructions=790, system_calls=0.1, allocations=0.001)


@suite.in_cluster(Cluster(hosts=1))
def tcp_lone() -> None:
    # A send, a receive, and the sender's one poll that finds nothing.
    check("tcp", 1, 8, instructions=1740, system_calls=3.1, allocations=0.001)


suite.main()
