"""What a call costs the server when many callers keep it busy."""

import contextlib
import subprocess
import tempfile
import typing
from pathlib import Path

import numpy as np

from tests.harness.daemon import Daemon, Native
from tests.harness.processes import cpu_seconds
from tests.harness.traced import register, tensor

from .latency import Peer, ServedModel, tensorflow_server
from .models import make_model, save
from .raw_session import SERVICE, Master

CALLERS, CONNECTIONS = 16, 4
ROUNDS, ROUND_SECONDS = 5, 1.5
NATIVE = "/partita.v1.Partita"


class Rate(typing.NamedTuple):
    calls_per_second: float
    p99_seconds: float
    cpu_seconds_per_call: float


def apply_load(bin_dir, server, method, request, callers=CALLERS, duration=ROUND_SECONDS):
    """`server` has an address and a process. `request` is serialised."""
    sizes = [callers, min(callers, CONNECTIONS), duration]
    command = [Path(bin_dir, "../tests/load"), server.address, method, *map(str, sizes)]
    before = cpu_seconds(server.process)
    output = subprocess.check_output(command, input=request)
    calls, seconds, p99, aborted = map(float, output.split())
    if aborted and isinstance(server, Daemon):
        raise RuntimeError(f"Partita aborted {aborted:.0f} calls")
    if aborted:
        print(f"  the peer aborted {aborted:.0f} calls, and answered {calls:.0f}")
    return Rate(calls / seconds, p99, (cpu_seconds(server.process) - before) / calls)


def compare(bin_dir, loads):
    """Prints each load's medians over rounds that take turns, and gives them."""
    rounds = [[apply_load(bin_dir, *load) for load in loads.values()] for _ in range(ROUNDS)]
    rates = [Rate(*medians) for medians in np.median(rounds, axis=0)]
    for name, (rate, p99, cpu) in zip(loads, rates, strict=True):
        print(f"  {name:19}{rate:8.0f} calls/s{p99 * 1e3:8.2f} ms p99{cpu * 1e6:8.1f} us of CPU")
    return rates


def beside_tensorflow(bin_dir, name):
    print(f"{name}, {CALLERS} callers:")
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(bin_dir, f"--file_root={folder}") as daemon,
        tensorflow_server() as peer,
        contextlib.ExitStack() as stack,
    ):
        model, loads = make_model(name), {}
        inputs = model.draw(np.random.default_rng(0))
        save(model, inputs, folder)
        for label, server in (("Partita", daemon), ("TensorFlow's server", peer)):
            call, _ = ServedModel(Master(server.target, daemon), folder, stack).start(inputs)
            loads[label] = (server, f"/{SERVICE}/RunStep", *call.args)
        ours, theirs = compare(bin_dir, loads)
    calls, p99, cpu = np.divide(ours, theirs)
    print(f"  {calls:.2f}x the calls, {p99:.2f}x the p99, {cpu:.2f}x the CPU", flush=True)


@contextlib.contextmanager
def echo_server(bin_dir):
    with subprocess.Popen([Path(bin_dir, "../tests/echo")], stdout=subprocess.PIPE) as process:
        try:
            yield Peer(f"127.0.0.1:{int(process.stdout.readline())}", process)
        finally:
            process.kill()


def beside_echo(bin_dir):
    with Daemon(bin_dir) as daemon, echo_server(bin_dir) as echo:
        api, x = Native(daemon.address), np.ones((2, 2), np.float32)
        register(api, lambda x: x @ x + 1.0, x)
        request = api.prepare("Run", function="f", args=[{"tensor": tensor(x)}])[1]
        data = request.SerializeToString()
        for callers in (1, CALLERS):
            print(f"a tiny function, {callers} at a time:")
            loads = {
                "bare echo": (echo, "/bench.Echo/Echo", data, callers),
                "Run": (daemon, f"{NATIVE}/Run", data, callers),
                "RunStream": (daemon, f"{NATIVE}/RunStream", data, callers),
            }
            bare, run, stream = (rate.cpu_seconds_per_call for rate in compare(bin_dir, loads))
            print(f"  CPU over the echo's: Run {run / bare:.2f}x, RunStream {stream / bare:.2f}x")


def main(bin_dir):
    for name in ("affine", "mlp", "recommender"):
        beside_tensorflow(bin_dir, name)
    beside_echo(bin_dir)
