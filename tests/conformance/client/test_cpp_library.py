"""The C++ library from outside: TensorFlow runs its traces, and other projects build on it."""

import re
import shutil
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2, function_pb2

from tests.conformance.ops.cases.case import sample
from tests.harness.daemon import is_sanitized

v1 = tf.compat.v1


@pytest.fixture(scope="module")
def traces(bin_dir, daemon, tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    subprocess.run([bin_dir.parent / "tests/write_traces", daemon.address, folder], check=True)
    return {
        path.name: function_pb2.FunctionDefLibrary.FromString(path.read_bytes())
        for path in folder.iterdir()
    }


def call(library, *args):
    """Imports the library into the default graph, and calls its last function."""
    tf.import_graph_def(v1.GraphDef(library=library, versions={"producer": 2000}), name="")
    signature = library.function[-1].signature
    return tf.raw_ops.StatefulPartitionedCall(
        args=args,
        Tout=[output.type for output in signature.output_arg],
        f=attr_value_pb2.NameAttrList(name=signature.name),
    )


def test_tensorflow_runs_a_trace_and_agrees_on_its_gradients(traces):
    x, weights = tf.constant(sample((2, 2))), tf.constant(sample((2, 2), high=1, low=-1, seed=1))
    with tf.GradientTape() as tape:
        tape.watch([x, weights])
        state = x
        for i in range(5):
            state = state * x if i % 2 else tf.tanh(state @ weights)
        total = tf.reduce_sum(state)
    want = [*tape.gradient(total, [x, weights]), total]
    with tf.Graph().as_default(), v1.Session() as local:
        got = local.run(call(traces["recurrent"], x.numpy(), weights.numpy()))
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_control_edges_order_the_accesses_for_tensorflow(traces):
    (function,) = traces["shuffle"].function
    stateful = [node for node in function.node_def if "Variable" in node.op]
    waits = [{name[1:] for name in node.input if name.startswith("^")} for node in stateful]
    read, assign, reread, add = (node.name for node in stateful)
    assert waits == [set(), {read}, {assign}, {assign, reread}]
    assert set(function.control_ret) == {assign, add}
    with tf.Graph().as_default(), v1.Session() as local:
        variable = tf.Variable(7.0)
        results = call(traces["shuffle"], 2.0, variable.handle)
        local.run(variable.initializer)
        assert (local.run(results), local.run(variable)) == ([7, 2, b"abc"], 3)


def accuracies(program, daemon):
    printed = subprocess.check_output([program, daemon.address], text=True)
    return [float(value) for value in re.findall(r"accuracy (\S+)", printed)]


def test_the_classifier_learns_and_goes_on_in_its_next_run(bin_dir, daemon):
    first, second = (accuracies(bin_dir.parent / "tests/classifier", daemon) for _ in range(2))
    assert first[0] < 0.7
    assert min(first[-1], second[0]) > 0.9


def test_another_project_builds_against_the_installed_package(bin_dir, daemon, tmp_path):
    cache = (bin_dir.parent / "CMakeCache.txt").read_text()
    if is_sanitized(bin_dir):
        pytest.skip("a sanitized library links only into a sanitized program")
    libraries = re.search(r"^CMAKE_PREFIX_PATH:\w+=(.*)$", cache, re.M)
    prefix, source, build = tmp_path / "prefix", tmp_path / "source", tmp_path / "build"
    search_path = f"-DCMAKE_PREFIX_PATH={prefix};{libraries[1] if libraries else ''}"
    shutil.copytree("examples/classifier", source)
    for arguments in (
        ["--install", bin_dir.parent, "--prefix", prefix],
        ["-S", source, "-B", build, "-G", "Ninja", search_path],
        ["--build", build],
    ):
        subprocess.run(["cmake", *arguments], check=True)
    assert accuracies(build / "classifier", daemon)[-1] > 0.9
