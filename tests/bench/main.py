"""./dev bench [NAME...]: each benchmark prints ratios from within its own run."""

import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from . import latency, state

BENCHMARKS = {"latency": latency.main, "state": state.main}

if __name__ == "__main__":
    names = sys.argv[1:] or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")
    for name in names:
        print(f"\n{name}", flush=True)
        BENCHMARKS[name]("build/bin")
