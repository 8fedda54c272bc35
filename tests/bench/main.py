"""./dev bench [NAME...]: each benchmark prints ratios from within its own run.

The names of workloads, such as `mlp`, keep `latency` to those.
"""

import functools
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# While calls are under way, gRPC's handlers for a fork can crash a child before it has started.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

from . import compiler, deadlines, eager, footprint, latency, load, replicas, serving, state
from .models import MODELS

BENCHMARKS = {
    "latency": latency.main,
    "load": load.main,
    "footprint": footprint.main,
    "compiler": compiler.main,
    "state": state.main,
    "serving": serving.main,
    "eager": eager.main,
    "replicas": replicas.main,
    "deadlines": deadlines.main,
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(BENCHMARKS)
    if workloads := [name for name in names if name in MODELS]:
        BENCHMARKS["latency"] = functools.partial(latency.main, names=workloads)
        names = ["latency", *(name for name in names if name not in ("latency", *workloads))]
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    for name in names:
        print(f"\n{name}", flush=True)
        BENCHMARKS[name]("build/bin")
