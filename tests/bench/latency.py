"""One caller's latency, beside TensorFlow's server, TensorFlow, XLA and ONNX Runtime.

All load one SavedModel. The two servers get the same RunStep. The other three run in this
process, and are charged the time that Partita takes to receive the inputs and run nothing.
"""

import contextlib
import functools
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import typing
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tests.harness.daemon import Daemon

from .models import MODELS, make_model, save
from .raw_session import Master, empty_call

ROUNDS, ROUND_SECONDS = 5, 0.3
SERVE = "import sys, tensorflow as tf; tf.distribute.Server({'localhost': sys.argv[1:]}).join()"
SIGNATURE = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
COLUMNS = ["Partita", "empty call", "TF server", "TF", "XLA", "ORT"]


class Peer(typing.NamedTuple):
    address: str
    process: subprocess.Popen

    @property
    def target(self):
        return f"grpc://{self.address}"


@contextlib.contextmanager
def tensorflow_server():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with subprocess.Popen(
        [sys.executable, "-c", SERVE, address], stderr=subprocess.DEVNULL
    ) as server:
        try:
            yield Peer(address, server)
        finally:
            server.kill()


def median_seconds(call):
    time.sleep(0.05)  # lets the other server's threads stop spinning
    times = []
    while sum(times) < ROUND_SECONDS or len(times) < 3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def alternate(calls):
    """Seconds for each named call: the median in its best round, since noise only adds time."""
    rounds = [[median_seconds(call) for call in calls.values()] for _ in range(ROUNDS)]
    return dict(zip(calls, np.min(rounds, axis=0), strict=True))


class WrongAnswerError(Exception):
    pass


def check(outputs, expected):
    for name, want in expected.items():
        got, want = np.asarray(outputs[name]), np.asarray(want)
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            right = False
        elif want.dtype.kind == "f":
            right = np.linalg.norm(got - want) < 1e-3 * np.linalg.norm(want)
        else:
            right = np.array_equal(got, want)
        if not right:
            raise WrongAnswerError(f"{name} is {got!r}, not {want!r}")


class ServedModel:
    def __init__(self, master, folder, stack):
        saved = saved_model_pb2.SavedModel.FromString(Path(folder, "saved_model.pb").read_bytes())
        (meta_graph,) = saved.meta_graphs
        self._signature = meta_graph.signature_def[SIGNATURE]
        self._session = stack.enter_context(master.open(meta_graph.graph_def))
        saver = meta_graph.saver_def
        checkpoint = {saver.filename_tensor_name: f"{folder}/variables/variables"}
        self._session.step(checkpoint, targets=[saver.restore_op_name])()
        table_setup = meta_graph.signature_def["__saved_model_init_op"].outputs.values()
        self._session.step({}, targets=[op.name for op in table_setup])()

    def start(self, inputs):
        """Gives a call to time, and its first outputs, as each way to run a model does."""
        feed = {self._signature.inputs[name].name: x for name, x in inputs.items()}
        fetches = {name: output.name for name, output in self._signature.outputs.items()}
        call = self._session.step(feed, list(fetches.values()))
        arrays = self._session.arrays(call())
        return call, {name: arrays[fetch] for name, fetch in fetches.items()}


def start_tensorflow(folder, inputs, jit_compile):
    restored = tf.saved_model.load(folder)
    tensors = tf.nest.map_structure(tf.constant, inputs)

    @tf.function(jit_compile=jit_compile)
    def run(arguments):
        return restored.signatures[SIGNATURE](**arguments)

    # The traced function alone would let the variables be freed.
    call = functools.partial(run.get_concrete_function(tensors), tensors)
    call.owner = restored
    return call, call()


def start_onnx_runtime(folder, inputs):
    # Only this benchmark needs it, and others import this module.
    import onnxruntime

    path = f"{folder}/converted.onnx"
    options = [f"--saved-model={folder}", f"--output={path}", "--opset=18"]
    converter = [sys.executable, "-m", "tf2onnx.convert", *options]
    subprocess.run(converter, check=True, capture_output=True)
    runtime = onnxruntime.InferenceSession(path)
    call = functools.partial(runtime.run, None, inputs)
    return call, {port.name: y for port, y in zip(runtime.get_outputs(), call(), strict=True)}


def libraries(model, folder, inputs, expected):
    """The calls of those that can run the model, and get it right."""
    starters = {
        "TF": functools.partial(start_tensorflow, jit_compile=False),
        "XLA": functools.partial(start_tensorflow, jit_compile=True),
    }
    if not model.changes_state:
        starters["ORT"] = start_onnx_runtime
    calls = {}
    for name, start in starters.items():
        try:
            call, outputs = start(folder, inputs)
            check(outputs, expected)
        except ImportError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            print(f"  without {name}: {' '.join(str(error).split())[:150]}", file=sys.stderr)
        else:
            calls[name] = call
    return calls


def measure(name, ours, theirs, folder):
    """Seconds per call, by column."""
    model, rng = make_model(name), np.random.default_rng(0)
    inputs = model.draw(rng)
    reference = save(model, inputs, folder)
    expected = reference(inputs)
    with contextlib.ExitStack() as stack:
        calls = {"empty call": empty_call(ours, inputs.values(), stack)}
        served = {"Partita": ServedModel(ours, folder, stack)}
        served["TF server"] = ServedModel(theirs, folder, stack)
        for column, server in served.items():
            calls[column], outputs = server.start(inputs)
            check(outputs, expected)
        seconds = alternate(calls | libraries(model, folder, inputs, expected))
        if not model.changes_state:
            # The first answer came from the generic plan, and the times from the specialised one.
            fresh = model.draw(rng)
            check(served["Partita"].start(fresh)[1], reference(fresh))
    return seconds


def speed_ups(seconds):
    """Over TensorFlow's server, and over the fastest of all the peers."""
    charged = [seconds[n] + seconds["empty call"] for n in ("TF", "XLA", "ORT") if n in seconds]
    server = seconds["TF server"]
    return server / seconds["Partita"], min([server, *charged]) / seconds["Partita"]


def print_row(label, cells):
    print(f"{label:19}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main(bin_dir, names=tuple(MODELS)):
    print_row("ms per call", [*COLUMNS, "vs server", "vs best"])
    ratios = []
    with (
        tempfile.TemporaryDirectory() as root,
        Daemon(bin_dir, f"--file_root={root}") as daemon,
        tensorflow_server() as peer,
    ):
        ours, theirs = Master(daemon.target, daemon), Master(peer.target, daemon)
        for name in names:
            seconds = measure(name, ours, theirs, f"{root}/{name}")
            ratios.append(speed_ups(seconds))
            times = [f"{seconds[c] * 1e3:.3f}" if c in seconds else "-" for c in COLUMNS]
            print_row(name, [*times, *(f"{ratio:.2f}x" for ratio in ratios[-1])])
    means = [f"{statistics.geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True)]
    print_row("geometric mean", [""] * len(COLUMNS) + means)
