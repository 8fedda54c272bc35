"""One caller's latency, beside TensorFlow's own server under the same client."""

import contextlib
import socket
import statistics
import subprocess
import sys
import time

import numpy as np
import tensorflow as tf

from tests.conformance.daemon import Daemon

from .workloads import WORKLOADS

v1 = tf.compat.v1
ROUNDS, ROUND_SECONDS = 5, 0.3
SERVE = "import sys, tensorflow as tf; tf.distribute.Server({'localhost': sys.argv[1:]}).join()"


@contextlib.contextmanager
def tensorflow_server():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with subprocess.Popen(
        [sys.executable, "-c", SERVE, address], stderr=subprocess.DEVNULL
    ) as server:
        try:
            yield f"grpc://{address}"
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
    """Seconds for each call: the median of its rounds' medians."""
    rounds = [[median_seconds(call) for call in calls] for _ in range(ROUNDS)]
    return np.median(rounds, axis=0)


def compare(workload, targets):
    """Seconds per call on each target, after checking that they give one answer."""
    config = v1.ConfigProto(isolate_session_state=True)
    with tf.Graph().as_default(), contextlib.ExitStack() as stack:
        feed, fetch = workload()
        setup = v1.global_variables_initializer()
        sessions = [stack.enter_context(v1.Session(target, config=config)) for target in targets]
        for session in sessions:
            session.run(setup)
        first, *others = (session.run(fetch, feed) for session in sessions)
        for other in others:
            np.testing.assert_allclose(first, other, rtol=1e-3, atol=1e-5)
        return alternate([lambda s=session: s.run(fetch, feed) for session in sessions])


def main(bin_dir):
    ratios = []
    print(f"{'workload':18}{'Partita ms':>12}{'TensorFlow ms':>15}{'speed-up':>10}")
    with Daemon(bin_dir) as daemon, tensorflow_server() as peer:
        for name, workload in WORKLOADS.items():
            ours, theirs = compare(workload, [daemon.target, peer])
            ratios.append(theirs / ours)
            print(f"{name:18}{ours * 1e3:12.3f}{theirs * 1e3:15.3f}{ratios[-1]:9.2f}x", flush=True)
    print(f"{'geometric mean':45}{statistics.geometric_mean(ratios):9.2f}x")
