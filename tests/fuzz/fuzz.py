"""Runs the fuzz targets under AddressSanitizer and UndefinedBehaviorSanitizer.

Each starts from its corpus in the tree and from what earlier runs left in build/fuzz/found. An
input that fails is added to the corpus in the tree, so the tests fail until its bug is mended.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build/fuzz"
TARGETS = sorted(path.stem for path in (HERE / "corpus").glob("*.hex"))
LONGEST_INPUT = 600


def corpus_of(target: str) -> Path:
    return HERE / "corpus" / f"{target}.hex"


def unpack(target: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, line in enumerate(corpus_of(target).read_text().split()):
        (folder / f"kept-{number}").write_bytes(bytes.fromhex(line))


def keep(target: str, inputs: list[Path]) -> None:
    lines = {*corpus_of(target).read_text().split(), *(path.read_bytes().hex() for path in inputs)}
    corpus_of(target).write_text("".join(f"{line}\n" for line in sorted(lines) if line))


def libfuzzer(target: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    program = BUILD / f"tests/fuzz/fuzz_{target}"
    command: list[str | Path] = ["nice", program, f"-max_len={LONGEST_INPUT}", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")


def keep_new_edges(target: str, found: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        unpack(target, Path(name))
        libfuzzer(target, "-merge=1", "-use_counters=0", name, found).check_returncode()
        keep(target, list(Path(name).iterdir()))


def fuzz(target: str, seconds: int, update: bool) -> bool:
    found, failures = BUILD / "found" / target, BUILD / "failures" / target
    unpack(target, found)
    shutil.rmtree(failures, ignore_errors=True)
    failures.mkdir(parents=True)
    limits = [f"-max_total_time={seconds}", "-timeout=30", f"-artifact_prefix={failures}/"]
    result = libfuzzer(target, *limits, found)
    lines = result.stderr.splitlines()
    if result.returncode != 0:
        keep(target, [path for path in failures.iterdir() if not path.name.startswith("slow")])
        print(*lines[-60:], f"{target}: FAILED; see {failures}", sep="\n", flush=True)
        return False
    print(f"{target}: clean. {lines[-1]}", flush=True)
    if update:
        keep_new_edges(target, found)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help=f"default: {' '.join(TARGETS)}")
    add("-s", "--seconds", type=int, default=900, help="for each target; default: %(default)s")
    add("-j", "--jobs", type=int, default=os.cpu_count(), help="targets at once")
    add("--update", action="store_true", help="add inputs that reach new code to the corpora")
    arguments = parser.parse_args()
    if not set(arguments.targets) <= set(TARGETS):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    if arguments.seconds < 1 or arguments.jobs < 1:
        parser.error("--seconds and --jobs must be at least 1")
    one = partial(fuzz, seconds=arguments.seconds, update=arguments.update)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        return 0 if all(list(pool.map(one, arguments.targets or TARGETS))) else 1


if __name__ == "__main__":
    sys.exit(main())
