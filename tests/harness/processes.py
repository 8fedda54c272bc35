"""What Linux says that a process has used."""

import os
import re
import time
from pathlib import Path


def cpu_seconds(process):
    """Of all its threads, those that have ended too."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def wake_ups(process):
    """How often its present threads have been given a core."""
    threads = Path(f"/proc/{process.pid}/task").iterdir()
    counts = (re.findall(r"ctxt_switches:\s*(\d+)", (t / "status").read_text()) for t in threads)
    return sum(int(count) for pair in counts for count in pair)


def memory_bytes(process, field):
    """`field` is VmRSS for what is resident now, and VmHWM for the most that has been."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024


def resident_at_rest(process):
    """A daemon gives up spare threads and freed memory within about a second of its last call."""
    time.sleep(2)
    return memory_bytes(process, "VmRSS")
