"""Fails if a file includes a header of a layer that it must not know, or uses gRPC's internals."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the lowest tier to the highest. A file may include its own layer and the tiers before it,
# but no other layer of its own tier. It belongs to the innermost folder that is listed.
TIERS = [
    ["tensor"],
    ["formats/io"],
    ["formats/tensor", "formats/image"],
    ["formats/checkpoint", "formats/records"],
    ["kernels/framework"],
    ["kernels/ops"],
    ["kernels/resources"],
    ["kernels/cpu/simd"],
    ["kernels/cpu/common"],
    ["kernels/cpu/gemm"],
    ["kernels/cpu"],
    ["kernels/gpu"],
    ["kernels/cuda"],
    ["graph/ir"],
    ["graph/import"],
    ["graph/export", "graph/autodiff"],
    ["graph/link"],
    ["server/device"],
    ["server/state/storage"],
    ["server/state/resources"],
    ["server/state/transaction"],
    ["server/cluster"],
    ["server/compiler/analysis"],
    ["server/compiler/passes"],
    ["server/compiler"],
    ["server/executor"],
    ["server/runtime"],
    ["server/session"],
    ["server/models/config"],
    ["server/models/servable"],
    ["server/models"],
    ["server/log"],
    ["server/net"],
    ["server/rpc"],
    ["server/api"],
    ["server/api/native", "server/api/session", "server/api/eager", "server/api/serving"],
    ["server/daemon"],
    ["client/native"],
    ["client/cpp", "client/cli/formats"],
    ["client/cli"],
]
TIER_OF = {layer: tier for tier, layers in enumerate(TIERS) for layer in layers}
ROOTS = sorted({layer.split("/")[0] for layer in TIER_OF})

PROTOBUF = r"google/protobuf/|\.pb\.h$"
# No file that matches a key may include a header that matches its value.
FORBIDDEN = {
    r"^client/": r"^server/|^kernels/(cpu|gpu)/",
    r"^graph/": r"^kernels/(cpu|gpu)/",
    r"^(tensor|kernels)/": PROTOBUF,
    r"^(?!kernels/cuda/)": r"^kernels/cuda/|^(cuda|cublas|cudnn|nvrtc)",
    r"^(formats|graph)/.*\.h$": PROTOBUF,
    # Like gRPC, this does not link with ThreadSanitizer, whose build ends below server/log.
    r"^(?!server/(net|rpc|api|daemon)/|client/)": r"^absl/synchronization/",
    # ClientConnection needs no library, and is all that the network layer shares with sessions.
    r"^server/net/": r"^(kernels|graph)/|^server/(?!net/|log/|session/client_connection\.h)",
    # These are slow to compile, so few files may read them.
    r"^(?!server/rpc/|client/native/)": r"^grpc",
    r"^(?!server/net/http_parser\.cc)": r"^boost/",
    r"": r"^tests/",
}
# SubOp runs any op as a part of another, so it looks kernels up in the full list.
EXCEPTIONS = {("kernels/cpu/common/sub_op.cc", "kernels/cpu/all_kernels.h")}
INCLUDE = re.compile(r'^#include ["<]([^">]+)', re.MULTILINE)

# gRPC's internal and experimental APIs. Every generated stub includes proto_utils.h, so that one
# is stable in spite of its folder.
UNSTABLE_GRPC = re.compile(
    r'["<]grpc(pp)?/(impl/(?!proto_utils\.h)|event_engine/|ext/|passive_listener)'
    r"|grpc::(internal|experimental|Generic(Des|S)erialize)|[.>]experimental\(\)"
    r'|grpc_core|grpc_event_engine|MarkMethod|"grpc\.(internal|experimental)\.'
)
# Only the shim's sources may use them, and the benchmarks' bare server. That one is the baseline
# for the daemon, so it registers its method as generated code does and links nothing of ours.
MAY_USE_UNSTABLE_GRPC = re.compile(r"server/rpc/grpc_internal/\w+\.cc|tests/bench/echo\.cc")


def sources_in(roots: list[str]) -> Iterator[Path]:
    paths = (path for root in roots for path in sorted(Path(root).rglob("*")))
    return (path for path in paths if path.suffix in (".cc", ".h"))


def layer_of(path: str) -> str | None:
    return max((layer for layer in TIER_OF if path.startswith(f"{layer}/")), key=len, default=None)


def is_allowed(path: str, layer: str, included: str) -> bool:
    if any(re.search(who, path) and re.search(what, included) for who, what in FORBIDDEN.items()):
        return False
    other = layer_of(included)
    if other is None or other == layer:
        return True
    return TIER_OF[other] < TIER_OF[layer] or (path, included) in EXCEPTIONS


def faults() -> Iterator[str]:
    for source in sources_in(ROOTS):
        path = source.as_posix()
        layer = layer_of(path)
        if layer is None:
            yield f"{path} is in no layer; add its folder to tools/check_layers.py"
            continue
        for included in INCLUDE.findall(source.read_text()):
            if not is_allowed(path, layer, included):
                yield f"{path} must not include {included}"
    for source in sources_in([*ROOTS, "examples", "tests"]):
        found = UNSTABLE_GRPC.search(source.read_text())
        if found and not MAY_USE_UNSTABLE_GRPC.fullmatch(source.as_posix()):
            yield f"{source} uses gRPC's unstable {found[0]}; go through server/rpc/grpc_internal"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
