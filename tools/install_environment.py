"""Installs an environment.yml with py-rattler: install_environment.py FILE PREFIX."""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml


async def install(file: Path, prefix: Path) -> None:
    environment = yaml.safe_load(file.read_text())
    records = await rattler.solve(
        [channel for channel in environment["channels"] if channel != "nodefaults"],
        environment["dependencies"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
