"""Runs libFuzzer on the targets of tests/fuzz, and reports what each reached and found."""

import argparse
import functools
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CORPUS = Path("tests/fuzz/corpus")


def passes(target: str, build: Path, seconds: int) -> bool:
    """New inputs, findings and the log go to the build folder, where a later run goes on."""
    folder = build / "fuzzing" / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    command = [str(build / "bin/fuzz"), str(folder / "corpus"), str(CORPUS / target)]
    command += [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/"]
    command += ["-max_len=4096", "-timeout=20", "-rss_limit_mb=2048"]
    log = folder / "log"
    with log.open("w") as out:
        environment = os.environ | {"PARTITA_FUZZ_TARGET": target}
        status = subprocess.run(command, stderr=out, env=environment, check=False).returncode
    progress = re.findall(r"^#(\d+)\s+\w+\s+cov: (\d+)", log.read_text("latin-1"), re.MULTILINE)
    inputs, edges = progress[-1] if progress else (0, 0)
    outcome = "no finding" if status == 0 else f"FAILED, see {log}"
    print(f"{target}: {int(inputs):,} inputs, {int(edges):,} edges, {outcome}", flush=True)
    return status == 0


def main() -> int:
    known = sorted(path.name for path in CORPUS.iterdir())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("targets", nargs="*", help=", ".join(known))
    options = parser.parse_intermixed_args()
    if unknown := set(options.targets) - set(known):
        parser.error(f"there is no target {unknown.pop()}; there are {', '.join(known)}")
    run = functools.partial(passes, build=options.build, seconds=options.seconds)
    with ThreadPoolExecutor(
        int(os.environ.get("PARTITA_JOBS", len(os.sched_getaffinity(0))))
    ) as pool:
        return 0 if all(list(pool.map(run, options.targets or known))) else 1


if __name__ == "__main__":
    sys.exit(main())
