"""How long after its deadline a call with one long op lets go of its locks."""

import time
from collections.abc import Callable, Iterable

from tests.harness.daemon import Daemon
from tests.harness.long_ops import ENDLESS, LARGE, long_call

# Several, so that they fall into different phases of a kernel.
DEADLINES = (0.05, 0.2, 0.7)
PLANS = {"generic": "--specialize_after=1000", "specialised": "--specialize_after=0"}
OPS = ENDLESS | LARGE


def longest_delay(daemon: Daemon, make: Callable[[], object]) -> str:
    """To the end of a second call that needs the same lock."""
    delays = []
    with long_call(daemon, make) as call:
        # The client's and the daemon's work on a first call is no part of the delay.
        assert call.has_changed_nothing(timeout=600)
        for seconds in (0.02, *DEADLINES):
            start = time.perf_counter()
            if not call.passes_deadline(seconds):
                break
            assert call.has_changed_nothing(timeout=600)
            delays.append(time.perf_counter() - start - seconds)
    return f"{1000 * max(delays[1:]):.0f} ms" if delays[1:] else "too quick"


def main(bin_dir: str, names: Iterable[str] = OPS) -> None:
    print(f"{'the longest delay':24}" + "".join(f"{plan:>14}" for plan in PLANS))
    flags = ["--memory_limit_mb=12288"]
    with (
        Daemon(bin_dir, *flags, PLANS["generic"]) as generic,
        Daemon(bin_dir, *flags, PLANS["specialised"]) as specialised,
    ):
        for name in names:
            delays = [longest_delay(daemon, OPS[name]) for daemon in (generic, specialised)]
            print(f"{name:24}" + "".join(f"{delay:>14}" for delay in delays), flush=True)
