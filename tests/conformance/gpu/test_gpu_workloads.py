"""Whole models on a simulated GPU, from two threads at once, give TensorFlow's results."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf

from tests.bench.models import MODELS, make_model

v1 = tf.compat.v1
THREADS = 2
CALLS = 3
# All that may take floats on the CPU, but for the sparse and ranking ops of one model.
BOOKKEEPING = {"Copy", "Reshape", "Shape", "While", "StatelessWhile"}
BOOKKEEPING |= {"TensorListFromTensor", "TensorListSetItem"}
TABULAR = {"ParseExampleV2", "Bucketize", "OneHot", "SparseSegmentMean", "TopKV2"}


def export(name, folder):
    """Writes what run_steps reads. Gives TensorFlow's results, and whether state changes."""
    rng = np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        model = make_model(name)
        inputs = [model.draw(rng) for _ in range(CALLS)]
        feeds = {key: v1.placeholder(tf.as_dtype(x.dtype), x.shape) for key, x in inputs[0].items()}
        fetches = list(tf.function(model.function)(**feeds).values())
        setup = [v1.global_variables_initializer(), v1.tables_initializer()]
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for file, items in {"setup": setup, "feeds": feeds.values(), "fetches": fetches}.items():
        (folder / file).write_text("\n".join(item.name for item in items))
    expected = []
    with v1.Session(graph=graph) as session:
        session.run(setup)
        for call, arrays in enumerate(inputs):
            expected.append(session.run(fetches, {feeds[key]: x for key, x in arrays.items()}))
            for i, x in enumerate(arrays.values()):
                (folder / f"in-{call}-{i}").write_bytes(tf.make_tensor_proto(x).SerializeToString())
    return expected, model.changes_state


@pytest.mark.parametrize("name", MODELS)
def test_a_workload(bin_dir, tmp_path, name):
    expected, changes_state = export(name, tmp_path)
    sessions = "apart" if changes_state else "shared"
    command = [bin_dir.parent / "tests/run_steps", tmp_path, str(THREADS), str(CALLS), sessions]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert ran.returncode == 0, ran.stderr[-5000:]
    for thread, call, i in np.ndindex(THREADS, CALLS, len(expected[0])):
        want = np.asarray(expected[call][i])
        encoded = (tmp_path / f"out-{thread}-{call}-{i}").read_bytes()
        got = tf.io.parse_tensor(encoded, tf.as_dtype(want.dtype)).numpy()
        if want.dtype.kind == "f":
            assert np.abs(want).max() > 0
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-3 * np.abs(want).max())
        else:
            np.testing.assert_array_equal(got, want)
    steps = [line.split() for line in ran.stdout.splitlines()]
    assert any(device == "GPU" for device, _ in steps)
    on_cpu = {op for device, op in steps if device == "CPU"}
    assert on_cpu - BOOKKEEPING <= (TABULAR if name == "tabular" else set())
