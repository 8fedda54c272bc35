"""What the compiler and the executor cost: per op, per node, per shape seen, and in rounding."""

import contextlib
import time

import numpy as np
import tensorflow as tf

from tests.harness.daemon import Daemon, Native
from tests.harness.many_shapes import memory_after_shapes
from tests.harness.traced import register, run

from .large_graphs import FORMS, INPUT, unfusable_chain
from .latency import alternate, check, tensorflow_server
from .raw_session import Master, empty_call

v1 = tf.compat.v1
FEED = {"x:0": INPUT}
COMPILATIONS = 3


def count_ops_run(target, graph):
    """How many of the chain's ops are left once TensorFlow has optimised it."""
    metadata, options = v1.RunMetadata(), v1.RunOptions(output_partition_graphs=True)
    with tf.Graph().as_default():
        tf.import_graph_def(graph.definition, name="")
        with v1.Session(target) as session:
            session.run(graph.result, FEED, options, metadata)
    ops = [node.op for part in metadata.partition_graphs for node in part.node]
    return sum("MatMul" in op or "Gather" in op for op in ops)


def small_ops(bin_dir, ops=1000):
    graph = unfusable_chain(ops)
    with Daemon(bin_dir) as daemon, tensorflow_server() as peer, contextlib.ExitStack() as stack:
        calls, sessions = {}, {}
        for name, target in (("ours", daemon.target), ("theirs", peer.target)):
            master = Master(target, daemon)
            sessions[name] = stack.enter_context(master.open(graph.definition))
            calls[name] = sessions[name].step(FEED, [graph.result])
            calls[name, "empty"] = empty_call(master, [INPUT], stack)
        if (left := count_ops_run(peer.target, graph)) != ops:
            raise RuntimeError(f"TensorFlow runs {left} ops, not {ops}")
        seconds = alternate(calls)
        for name, session in sessions.items():
            check(session.arrays(calls[name]()), {graph.result: graph.expected})
    ours, theirs = (seconds[name] - seconds[name, "empty"] for name in sessions)
    print(f"{ops} dependent ops, less an empty call, ns per op:")
    print(f"  Partita {ours / ops * 1e9:.0f}, TensorFlow's server {theirs / ops * 1e9:.0f}", end="")
    print(f": {theirs / ours:.1f}x", flush=True)


def seconds_to_first_answer(bin_dir, graph):
    """To store the graph, and to link, specialise and run it, on a new daemon."""
    with Daemon(bin_dir, "--specialize_after=0") as daemon:
        open_session = Master(daemon.target, daemon).opener(graph.definition)
        start = time.perf_counter()
        with open_session() as session:
            storing = time.perf_counter() - start
            session.step({}, targets=[graph.setup])()
            call = session.step(FEED, [graph.result])
            start = time.perf_counter()
            reply = call()
            running = time.perf_counter() - start
            check(session.arrays(reply), {graph.result: graph.expected})
    return storing + running


def compile_time(bin_dir, sizes=(10_000, 100_000)):
    print("seconds to the first specialised answer, for {:,} and {:,} nodes:".format(*sizes))
    for form in FORMS:
        small, large = (
            min(seconds_to_first_answer(bin_dir, graph) for _ in range(COMPILATIONS))
            for graph in map(form, sizes)
        )
        print(f"  {form.__name__:19}{small:8.3f}{large:8.3f}{large / small:7.1f}x", flush=True)


def memory(bin_dir, counts=(100, 1000, 5000, 10_000)):
    with Daemon(bin_dir, "--specialize_after=1") as daemon:
        readings = memory_after_shapes(daemon, counts)
    print("MB after so many specialised shapes:")
    for count, (tensors, resident) in zip(counts, readings, strict=True):
        print(f"  {count:6,}: tensors {tensors / 1e6:.1f}, resident {resident / 1e6:.1f}")


def rounding(bin_dir, side=56, channels=64):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, side, side, channels), np.float32)
    kernel = rng.standard_normal((3, 3, channels, channels), np.float32)

    def convolve(images):
        return tf.nn.conv2d(images, kernel.astype(images.dtype.as_numpy_dtype), 1, "SAME")

    results = {"TensorFlow": convolve(tf.constant(x)).numpy()}
    for name, flags in (("Partita", []), ("with --fast_math", ["--fast_math"])):
        with Daemon(bin_dir, "--specialize_after=0", *flags) as daemon:
            api = Native(daemon.address)
            register(api, convolve, tf.TensorSpec(x.shape))
            results[name] = run(api, "f", x)[0]
    exact = convolve(tf.constant(x, tf.float64)).numpy()
    print("a 3x3 convolution's largest error against float64, over its largest value:")
    for name, result in results.items():
        print(f"  {name:19}{np.abs(result - exact).max() / np.abs(exact).max():.1e}")


def main(bin_dir):
    rounding(bin_dir)
    small_ops(bin_dir)
    compile_time(bin_dir)
    memory(bin_dir)
