"""Start-up, idleness and peak memory, beside TensorFlow's server."""

import contextlib
import socket
import tempfile
import time

import numpy as np
import tensorflow as tf

from tests.harness.daemon import Daemon
from tests.harness.processes import cpu_seconds, memory_bytes, wake_ups

from .latency import ServedModel, tensorflow_server
from .models import MODELS, make_model, save
from .raw_session import Master

STARTS, IDLE_SECONDS, CALLS = 5, 10, 20


def wait_for_port(address):
    """A gRPC channel would pause for a second after its first refusal."""
    host, port = address.split(":")
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection((host, port)):
            return
        time.sleep(0.002)
    raise TimeoutError(f"nothing listens on {address}")


def start_up(start_server, describer):
    """Seconds from starting the process to a session's first answer, and bytes resident then."""
    with tf.Graph().as_default() as graph:
        total = tf.constant(1.0) + tf.constant(2.0)
    start = time.perf_counter()
    with start_server() as server:
        wait_for_port(server.address)
        with Master(server.target, describer).open(graph.as_graph_def()) as session:
            reply = session.step({}, [total.name])()
            seconds = time.perf_counter() - start
            assert session.arrays(reply) == {total.name: 3.0}
        return seconds, memory_bytes(server.process, "VmRSS")


def idle(start_server, describer):
    """Seconds of CPU and wake-ups, while a client stays connected."""
    with start_server() as server, Master(server.target, describer).open(tf.Graph().as_graph_def()):
        time.sleep(3)
        before = cpu_seconds(server.process), wake_ups(server.process)
        time.sleep(IDLE_SECONDS)
        return cpu_seconds(server.process) - before[0], wake_ups(server.process) - before[1]


def peak_bytes(start_server, describer, folder, inputs):
    with start_server() as server, contextlib.ExitStack() as stack:
        call, _ = ServedModel(Master(server.target, describer), folder, stack).start(inputs)
        for _ in range(CALLS):
            call()
        return memory_bytes(server.process, "VmHWM")


def print_pair(label, ours, theirs):
    ratio = f"{ours / theirs:8.3f}x" if theirs else ""
    print(f"{label:36}{ours:10.3f}{theirs:10.3f}{ratio}", flush=True)


def main(bin_dir):
    with tempfile.TemporaryDirectory() as root, Daemon(bin_dir) as describer:
        starters = (lambda: Daemon(bin_dir, f"--file_root={root}"), tensorflow_server)
        print(f"{'':36}{'Partita':>10}{'TF server':>10}")
        starts = [[start_up(start, describer) for _ in range(STARTS)] for start in starters]
        seconds, resident = np.median(starts, axis=1).T
        print_pair("seconds to the first answer", *seconds)
        print_pair("idle MB", *resident / 1e6)
        cpu, wakes = zip(*(idle(start, describer) for start in starters), strict=True)
        print_pair(f"seconds of CPU in {IDLE_SECONDS} idle seconds", *cpu)
        print_pair("wake-ups in that time", *wakes)
        for name in MODELS:
            model, folder = make_model(name), f"{root}/{name}"
            inputs = model.draw(np.random.default_rng(0))
            save(model, inputs, folder)
            peaks = (peak_bytes(start, describer, folder, inputs) / 1e6 for start in starters)
            print_pair(f"peak MB, {name}", *peaks)
