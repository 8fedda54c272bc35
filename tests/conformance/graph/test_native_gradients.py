"""Differentiate, and what DescribeFunction says, through the native API."""

import base64

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.framework import attr_value_pb2, function_pb2

from tests.conformance.ops.cases.case import sample
from tests.harness.daemon import Daemon, Native
from tests.harness.traced import encoded, library_of, refused, register, run, tensor

X, W = sample((2, 3)), sample((3, 3), low=-1, high=1)
MATRIX = tf.TensorSpec((None, 3))


def names(parameters):
    return [parameter["name"] for parameter in parameters]


def dense(weights):
    return lambda x: (tf.function(lambda t: tf.tanh(t @ weights))(x), tf.argmax(x, 1))


def recurrent(weights):
    def step(i, x):
        return i + 1, tf.cond(i < 1, lambda: x * x, lambda: tf.tanh(x @ weights))

    return lambda x: (tf.while_loop(lambda i, _: i < 3, step, [0, x])[1], tf.argmax(x, 1))


def differentiate(api, model, **options):
    """The reply, and TensorFlow's output and gradients for the seed 2 * X."""
    weights, x = tf.Variable(W), tf.constant(X)
    register(api, model(weights), MATRIX)
    api.CreateVariable(name="w", value=tensor(W))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y, _ = model(weights)(x)
    return api.Differentiate(function="f", **options), [y, *tape.gradient(y, [x, weights], 2 * x)]


def assert_all_close(got, want):
    for ours, theirs in zip(got, want, strict=True):
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("model", [dense, recurrent])
def test_the_gradient_in_one_call(api, model):
    reply, want = differentiate(api, model)
    assert names(reply["gradient"]["outputs"])[:3] == ["identity", "identity_1", "d_x"]
    y, _, *gradients = run(api, "f_gradient", X, "w", 2 * X)
    assert_all_close([y, *gradients], want)
    ones, broadcast = (run(api, "f_gradient", X, "w", s) for s in (np.ones_like(X), np.float32(1)))
    assert_all_close(broadcast, ones)


def test_forward_saves_what_backward_needs(api):
    reply, want = differentiate(api, dense)
    y, _, *saved = run(api, "f_forward", X, "w")
    variables = ["w" for each in reply["backward"]["inputs"] if each["dtype"] == "RESOURCE"]
    assert_all_close([y, *run(api, "f_backward", *variables, *saved, 2 * X)], want)


def test_tensorflow_runs_the_functions(api):
    _, want = differentiate(api, recurrent)
    library = function_pb2.FunctionDefLibrary()
    for name in names(api.ListFunctions()["functions"]):
        definition = api.DescribeFunction(name=name, include_definition=True)["definition"]
        library.function.add().ParseFromString(base64.b64decode(definition))
    with tf.Graph().as_default(), tf.compat.v1.Session() as local:
        tf.import_graph_def(tf.compat.v1.GraphDef(library=library, versions={"producer": 2000}))
        weights = tf.Variable(W)
        results = tf.raw_ops.StatefulPartitionedCall(
            args=[X, weights.handle, 2 * X],
            Tout=[tf.float32, tf.int64, tf.float32, tf.float32],
            f=attr_value_pb2.NameAttrList(name="f_gradient"),
        )
        local.run(weights.initializer)
        y, _, *gradients = local.run(results)
    assert_all_close([y, *gradients], want)


def test_a_gradient_is_differentiated_again(api):
    register(api, lambda x: tf.sin(x) * x, tf.TensorSpec(()))
    api.Differentiate(function="f")
    api.Differentiate(function="f_gradient", inputs=["x"], outputs=["d_x"], prefix="second")
    *_, curvature = run(api, "second_gradient", *np.float32([0.5, 1, 1]))
    assert_allclose(curvature, 2 * np.cos(0.5) - 0.5 * np.sin(0.5), rtol=1e-5)


def test_only_what_is_asked_for_needs_a_gradient(api):
    spec = tf.TensorSpec(())
    register(
        api,
        lambda x, q, n: (x * tf.math.zeta(q, q, name="odd"), n),
        spec,
        spec,
        tf.TensorSpec((), tf.int32),
    )
    with refused("UNIMPLEMENTED", "'odd'", "Zeta has no gradient"):
        api.Differentiate(function="f")
    for options, cause in [
        ({"inputs": ["y"]}, "no input 'y'"),
        ({"inputs": ["n"]}, "'n' is int32"),
        ({"inputs": ["x", "x"]}, "named twice"),
        ({"outputs": ["identity_1"]}, "is int32"),
    ]:
        with refused("INVALID_ARGUMENT", cause):
            api.Differentiate(function="f", **options)
    assert names(api.ListFunctions()["functions"]) == ["f"]
    api.Differentiate(function="f", inputs=["x"])
    *_, slope = run(api, "f_gradient", np.float32(5), np.float32(2), np.int32(0), np.float32(1))
    assert_allclose(slope, np.pi**2 / 6 - 1, rtol=1e-5)


def test_a_changed_function_needs_leave_to_replace_its_gradient(api):
    register(api, lambda x: x * 2, tf.TensorSpec(()))
    assert api.Differentiate(function="f") == api.Differentiate(function="f")
    register(api, lambda x: x * 3, tf.TensorSpec(()), replace=True)
    with refused("ALREADY_EXISTS", "f_"):
        api.Differentiate(function="f")
    assert run(api, "f_gradient", *np.float32([1, 1])) == [2, 2]
    api.Differentiate(function="f", replace=True)
    assert run(api, "f_gradient", *np.float32([1, 1])) == [3, 3]


def test_a_librarys_gradient_outlives_a_restart(bin_dir, tmp_path):
    spec = tf.TensorSpec(())
    library = library_of(lambda x: tf.round(x), spec)
    library.MergeFrom(library_of(lambda x, dy: dy * 7, spec, spec, name="straight"))
    library.gradient.add(function_name="f", gradient_func="straight")
    with Daemon(bin_dir, data_dir=tmp_path) as daemon:
        Native(daemon.address).RegisterFunctions(library_bytes=encoded(library.SerializeToString()))
    with Daemon(bin_dir, data_dir=tmp_path) as daemon:
        api = Native(daemon.address)
        with refused("FAILED_PRECONDITION", "'straight'"):
            api.DeleteFunctions(names=["straight"])
        api.Differentiate(function="f")
        assert run(api, "f_gradient", *np.float32([1.2, 1])) == [1, 7]


def test_a_recursive_function_has_none(api):
    api.RegisterFunctions(
        library_text="""function {
          signature {
            name: "f" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT }
          }
          node_def { name: "again" op: "f" input: "x" }
          ret { key: "y" value: "again:y:0" }
        }"""
    )
    with refused("UNIMPLEMENTED", "recursive"):
        api.Differentiate(function="f")


def test_a_description_tells_of_state_calls_and_plans(api):
    total = tf.Variable(0.0)
    noise = tf.function(lambda: tf.random.uniform(()))
    register(api, lambda x: total.assign_add(tf.reduce_sum(x @ W) + noise()), tf.TensorSpec(None))
    api.CreateVariable(name="total", value=tensor(0, np.float32))
    for rows in (1, 1, 1, 2, 2, 5):
        run(api, "f", sample((rows, 3)), "total")
    with refused("INVALID_ARGUMENT", "MatMul"):
        run(api, "f", sample((1, 4)), "total")
    reply = api.DescribeFunction(name="f", view="VIEW_PLAN")
    assert set(reply["stateful_ops"]) == {"AssignAddVariableOp", "ReadVariableOp", "RandomUniform"}
    statistics = {key: int(value) for key, value in reply["statistics"].items()}
    assert (statistics["calls"], statistics["failures"]) == (7, 1)
    assert 0 < statistics["longest_nanos"] < statistics["total_nanos"]
    assert reply["specialization_count"] == "2"
    kept = [(each["input_shapes"][0]["sizes"], each["calls"]) for each in reply["specializations"]]
    assert kept == [(["2", "3"], "1"), (["1", "3"], "2")]
    (plan,) = reply["graphs"]
    (product,) = (node for node in plan["nodes"] if "MatMul" in node["op"])
    assert product["outputs"][0]["shape"]["sizes"] == ["2", "3"]
    assert product["inputs"][0] == {"node": -1}
    assert len(api.DescribeFunction(name="f", view="VIEW_NODES")["graphs"]) == 2
