"""Runs clang-tidy on C++ files, and remembers which contents have passed."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

INCLUDE = re.compile(r'^(?:#include|import) "([^"]+)"', re.MULTILINE)
GCC_ONLY = re.compile(r' (-fvect-cost-model=\w+|-fpch-preprocess|-include ("[^"]+"|\S+))')
MODULES_ONLY = {"-fPIC", "-fvisibility=hidden", "-fopenmp-simd"}
CUDA_FOLDERS = ["kernels/cuda", "tests/cuda"]
SETTINGS = [".clang-tidy", "environment.yml", "cmake/Toolchain.cmake"]


@functools.cache
def direct_includes(path: Path) -> list[Path]:
    """The project's files that `path` includes. A generated header stands for its .proto."""
    names = [name.replace(".pb.h", ".proto") for name in INCLUDE.findall(path.read_text())]
    candidates = [Path(folder, name) for name in names for folder in (".", "proto")]
    return [candidate for candidate in candidates if candidate.is_file()]


def fingerprint(source: Path) -> str:
    reached, pending = {source}, [source]
    while pending:
        new = set(direct_includes(pending.pop())) - reached
        reached |= new
        pending.extend(new)
    digest = hashlib.sha256()
    for path in sorted(reached | set(map(Path, SETTINGS))):
        digest.update(f"{path}\0".encode() + path.read_bytes())
    return digest.hexdigest()


def precompile(command: list[str], build: Path, output: Path) -> None:
    """Compiles the common headers for Clang too, since reading them is most of its work."""
    options = [word for word in command if word.startswith(("-D", "-O", "-f", "-std", "-pthread"))]
    headers = build / "CMakeFiles/common_headers.dir/cmake_pch.hxx"
    options += ["-w", "-fpch-instantiate-templates", "-x", "c++-header"]
    subprocess.run(["clang", "-c", *options, headers, "-o", output], check=True)


def command_of_each_source(build: Path) -> Iterator[dict[str, Any]]:
    """Takes the unity build's units apart, so a file that lacks an include fails here."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        if unit.parent.name != "Unity":
            yield entry
            continue
        for name in INCLUDE.findall(unit.read_text()):
            source = os.path.normpath(unit.parent / name)
            command = entry["command"].replace(str(unit), source)
            yield {"directory": entry["directory"], "file": source, "command": command}


def translate_commands(build: Path) -> Path:
    """Writes GCC's compile commands as Clang takes them, and gives their folder."""
    entries = list(command_of_each_source(build))
    folder = (build / "tidy").resolve()
    folder.mkdir(exist_ok=True)
    precompiled = folder / "common.pch"
    for entry in entries:
        # The compiler reports its own warnings. A precompiled header needs one set of options.
        command = shlex.split(GCC_ONLY.sub("", entry.pop("command")))
        command = [word for word in command if word not in MODULES_ONLY]
        entry["arguments"] = [*command, "-w", "-O2", "-pthread"]
        if entry["file"].endswith("/common_headers.cc"):
            precompile(entry["arguments"], build, precompiled)
        entry["arguments"] += ["-include-pch", str(precompiled)]
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder


def needing_cuda(build: Path) -> set[Path]:
    """The sources that this build leaves out for want of CUDA."""
    if re.search(r"^PARTITA_CUDA:PATH=.", (build / "CMakeCache.txt").read_text(), re.MULTILINE):
        return set()
    return {path for folder in CUDA_FOLDERS for path in Path(folder).glob("*.cc")}


def passes(source: Path, build: Path, cache: Path) -> bool:
    stamp = cache / fingerprint(source)
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(build), str(source)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", type=Path, nargs="+", help="headers are checked through sources")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    sources = [path for path in options.files if path.suffix == ".cc"]
    if unbuilt := sorted(set(sources) & needing_cuda(options.build)):
        print(f"clang-tidy: skipped {len(unbuilt)} files that need ./dev --cuda")
        sources = [path for path in sources if path not in unbuilt]
    jobs = int(os.environ.get("PARTITA_JOBS", len(os.sched_getaffinity(0))))
    check = functools.partial(passes, build=translate_commands(options.build), cache=options.cache)
    with ThreadPoolExecutor(jobs) as pool:
        clean = sum(pool.map(check, sources))
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
