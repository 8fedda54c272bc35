"""Copies the libraries that programs take from a conda environment into a folder beside them."""

import argparse
import json
import re
import shutil
import subprocess
from pathlib import Path


def needed_by(binary: Path) -> dict[str, Path]:
    """By the name that it is asked for under."""
    listing = subprocess.run(["ldd", binary], check=True, capture_output=True, text=True).stdout
    if missing := re.search(r"(\S+) => not found", listing):
        raise SystemExit(f"{binary} needs {missing[1]}, which was not found")
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/.+) \(0x", listing)}


def environment_of(library: Path) -> Path | None:
    """None for the system's own, such as glibc."""
    return next((folder for folder in library.parents if (folder / "conda-meta").is_dir()), None)


def copy_licences(environment: Path, files: set[Path], destination: Path) -> None:
    for record in (environment / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if files.isdisjoint(environment / file for file in package["files"]):
            continue
        folder = destination / package["name"]
        texts = Path(package.get("extracted_package_dir") or "/absent", "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder, dirs_exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        about = f"{package['name']} {package['version']}, as built by conda-forge"
        (folder / "PACKAGE").write_text(f"{about}\nLicence: {package.get('license')}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="gets lib/, ssl/ and licenses/")
    parser.add_argument("binaries", type=Path, nargs="+")
    parser.add_argument("--opened", type=Path, nargs="*", default=[], help="loaded at run time")
    parser.add_argument("--strip", help="the program that strips the copies")
    options = parser.parse_args()
    wanted: dict[str, Path] = {path.name: path for path in options.opened}
    for binary in [*options.opened, *options.binaries]:
        wanted |= needed_by(binary)
    libraries = {name: path.resolve() for name, path in wanted.items()}
    (options.prefix / "lib").mkdir(parents=True, exist_ok=True)
    for name, library in libraries.items():
        if environment_of(library):
            copy = shutil.copy(library, options.prefix / "lib" / name)
            if options.strip:
                subprocess.run([options.strip, "--strip-unneeded", copy], check=True)
    for environment in filter(None, set(map(environment_of, libraries.values()))):
        files = set(libraries.values())
        # For TLS to PostgreSQL on a machine that has no certificate authorities of its own.
        if any(name.startswith("libpq.") for name in libraries):
            authorities = environment / "ssl/cacert.pem"
            (options.prefix / "ssl").mkdir(exist_ok=True)
            shutil.copy(authorities, options.prefix / "ssl")
            files.add(authorities)
        copy_licences(environment, files, options.prefix / "licenses")


if __name__ == "__main__":
    main()
