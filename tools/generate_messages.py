"""Writes the Python package's messages, from partita.proto, below the folder that is given."""

import sys
from pathlib import Path

from grpc_tools import protoc

PROTO = Path(__file__).resolve().parents[1] / "proto"


def generate(folder: Path) -> None:
    flags = [f"--proto_path={PROTO}", f"--python_out={folder}", f"--pyi_out={folder}"]
    if protoc.main(["protoc", *flags, "partita/v1/partita.proto"]) != 0:
        raise RuntimeError("protoc failed")


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
