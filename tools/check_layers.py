"""Fails if a layer includes one that it must not know."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. Each may include only itself and those before it.
LAYERS = [
    "kernels/tensor",
    "formats",
    "kernels/ops",
    "kernels/cpu",
    "kernels/gpu",
    "kernels/cuda",
    "graph",
    "server/device",
    "server/state",
    "server/cluster",
    "server/compiler",
    "server/executor",
    "server/session",
    "server/models",
    "server/rpc",
    "client/native",
    "client/cpp",
    "client/cli",
]
PROTOBUF = r"google/protobuf/|\.pb\.h$"
# What no file matching the key may include.
FORBIDDEN = {
    r"^client/": r"^server/",
    r"^kernels/": PROTOBUF,
    r"^(?!kernels/cuda/)": r"^kernels/cuda/|^(cuda|cublas|cudnn|nvrtc)",
    r"^(formats|graph)/.*\.h$": PROTOBUF,
    r"^(?!server/rpc/|client/)": r"^grpc|^absl/synchronization/",
}
INCLUDE = re.compile(r'^#include ["<]([^">]+)', re.MULTILINE)


def rank(path: str) -> int:
    return next((i for i, layer in enumerate(LAYERS) if path.startswith(f"{layer}/")), -1)


def is_allowed(path: str, included: str) -> bool:
    rules = FORBIDDEN.items()
    is_banned = any(re.search(who, path) and re.search(what, included) for who, what in rules)
    return rank(included) <= rank(path) and not is_banned


def faults() -> Iterator[str]:
    for layer in LAYERS:
        for path in sorted(Path(layer).rglob("*")):
            if path.suffix in (".cc", ".h"):
                for included in INCLUDE.findall(path.read_text()):
                    if not is_allowed(str(path), included):
                        yield f"{path} must not include {included}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
