"""partita.v1, on functions that TensorFlow traced."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from grpc_health.v1 import health_pb2, health_pb2_grpc
from numpy.testing import assert_allclose, assert_array_equal

from tests.conformance.ops.cases.case import NUMBERS, sample
from tests.harness.daemon import Native
from tests.harness.traced import array, encoded, library_of, read, refused, register, run, tensor

FLOATS = tf.TensorSpec(None, tf.float32)
ONE = np.float32(1)
COUNTER = Path("examples/counter.pbtxt").read_text()


def test_health_and_devices(api):
    health = health_pb2_grpc.HealthStub(api.channel)
    for service in ("", "partita.v1.Partita", "tensorflow.MasterService"):
        reply = health.Check(health_pb2.HealthCheckRequest(service=service), timeout=10)
        assert reply.status == reply.SERVING
    (device,) = api.ListDevices()["devices"]
    assert device["name"] == "/job:localhost/replica:0/task:0/device:CPU:0"
    assert int(device["memory_limit_bytes"]) == 4096 << 20


def test_a_keras_model_trains_as_in_tensorflow(api):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((5,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(1)]
    )
    optimizer = keras.optimizers.Adam(0.01)
    optimizer.build(model.trainable_variables)

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x) - y) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    x, y = sample((16, 5)), sample((16, 1))
    register(api, step, x, y)
    local = tf.function(step).get_concrete_function(x, y)
    by_handle = {id(variable.handle): variable for variable in local.variables}
    variables = {f"v{i}": by_handle[id(handle)] for i, handle in enumerate(local.captured_inputs)}
    for name, variable in variables.items():
        api.CreateVariable(name=name, value=tensor(variable.numpy()))
    for _ in range(5):
        assert_allclose(run(api, "f", x, y, *variables)[0], local(x, y), rtol=1e-4)
    for name, variable in variables.items():
        assert_allclose(read(api, name), variable.numpy(), rtol=1e-3, atol=1e-6)


def test_registering_again(api):
    library = library_of(lambda x: x + 1, FLOATS)
    assert api.RegisterFunctions(library_bytes=encoded(library.SerializeToString())) == {
        "added": ["f"]
    }
    assert api.RegisterFunctions(library_text=text_format.MessageToString(library)) == {
        "unchanged": ["f"]
    }
    other = library_of(lambda x: x + 2, FLOATS)
    other.function.extend(library_of(lambda x: x, FLOATS, name="a").function)
    with refused("ALREADY_EXISTS", "'f'"):
        api.RegisterFunctions(library_text=text_format.MessageToString(other))
    assert [function["name"] for function in api.ListFunctions()["functions"]] == ["f"]
    assert run(api, "f", ONE) == [2]
    reply = api.RegisterFunctions(library_text=text_format.MessageToString(other), replace=True)
    assert reply == {"added": ["a"], "replaced": ["f"]}
    assert run(api, "f", ONE) == [3]


def test_replacing_a_callee_changes_its_callers(api):
    inner = tf.function(lambda x: x * 2)
    register(api, lambda x: inner(x) + 1, FLOATS)
    (callee,) = api.DescribeFunction(name="f")["callees"]
    assert run(api, "f", ONE) == [3]
    register(api, lambda x: x * 10, FLOATS, name=callee, replace=True)
    assert run(api, "f", ONE) == [11]
    with refused("FAILED_PRECONDITION", callee, "'f'"):
        api.DeleteFunctions(names=[callee])
    api.DeleteFunctions(names=["f", callee])
    with refused("NOT_FOUND", "'f'"):
        run(api, "f", ONE)


def test_a_call_in_flight_finishes_on_the_old_function(api, tmp_path):
    """The call loops until a file says that its function has been replaced."""
    gate, ballast = tmp_path / "gate", 2**26
    gate.write_text("closed")

    def old(size):
        held = tf.fill([size], tf.constant(1, tf.int8))
        while tf.io.read_file(str(gate)) != "open":
            size += 0  # a loop with no result would be pruned
        return held[size - 1]

    register(api, old, tf.TensorSpec((), tf.int32))
    idle = api.memory_in_use()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(run, api, "f", np.int32(ballast))
        while api.memory_in_use() < idle + ballast // 2 and not call.done():
            time.sleep(0.01)
        register(api, lambda size: size + 1, tf.TensorSpec((), tf.int32), replace=True)
        assert run(api, "f", np.int32(6)) == [7]
        assert not call.done()
        (tmp_path / "next").write_text("open")
        (tmp_path / "next").replace(gate)
        assert call.result() == [1]


def test_recursion_is_bounded(api):
    """Python cannot trace a function that calls itself, so its callee is replaced afterwards."""
    count, inner = tf.TensorSpec((), tf.int32), tf.function(lambda n: n)

    def triangle(n):
        return tf.cond(n == 0, lambda: 0, lambda: n + inner(n - 1))

    register(api, triangle, count)
    callee = inner.get_concrete_function(count).name.decode()
    alias = library_of(lambda n: n, count, name=callee)
    alias.function[0].node_def[0].op = "f"
    alias.function[0].ret["identity"] = "Identity:identity:0"
    api.RegisterFunctions(library_bytes=encoded(alias.SerializeToString()), replace=True)
    assert run(api, "f", np.int32(300)) == [45150]
    with refused("RESOURCE_EXHAUSTED", "1000 deep"):
        run(api, "f", np.int32(-1))


def test_describing(api):
    weights = tf.Variable(tf.zeros((3, 2)))
    register(api, lambda x: x @ weights, tf.TensorSpec((None, 3)))
    reply = api.DescribeFunction(name="f", include_definition=True)
    x, variable = reply["function"]["inputs"]
    assert x == {"name": "x", "dtype": "FLOAT32", "shape": {"sizes": ["-1", "3"]}}
    assert variable["dtype"] == "RESOURCE"
    assert "problem" not in reply
    assert reply["definition"]

    register(api, lambda x: tf.numpy_function(np.sin, [x], tf.float32), FLOATS, name="python")
    assert "PyFunc" in api.DescribeFunction(name="python")["problem"]
    with refused("UNIMPLEMENTED", "PyFunc", "in function 'python'"):
        run(api, "python", ONE)


def test_containers_are_apart(daemon, api):
    other = Native(daemon.address, api.container + "2")
    register(api, lambda x: x + 1, FLOATS)
    register(other, lambda x: x + 2, FLOATS)
    api.CreateVariable(name="v", value=tensor(ONE))
    assert run(api, "f", ONE) + run(other, "f", ONE) == [2, 3]
    assert other.ListVariables() == {}
    tf.compat.v1.Session.reset(daemon.target, [api.container, f"../native/{api.container}"])
    assert read(api, "v") == 1


def test_variables(api):
    assert api.CreateVariable(name="v", value={"dtype": "INT32", "shape": [2], "values": [7]}) == {
        "created": True
    }
    with refused("ALREADY_EXISTS", "int32[2]"):
        api.CreateVariable(name="v", value=tensor([0, 0], np.int32))
    assert api.CreateVariable(name="v", value=tensor([0, 0], np.int32), if_absent=True) == {}
    assert api.ReadVariable(name="v") == {
        "value": {"dtype": "INT32", "shape": ["2"], "values": [7, 7]}
    }
    with refused("INVALID_ARGUMENT", "holds int32"):
        api.AssignVariable(name="v", value=tensor([1.0, 2.0]))
    with refused("INVALID_ARGUMENT", "shape [2]"):
        api.AssignVariable(name="v", value={"values": [1]})
    api.AssignVariable(name="v", value={"values": [1]}, reshape=True)
    assert api.ListVariables() == {
        "variables": [{"name": "v", "dtype": "INT32", "kind": "variable"}]
    }
    api.DeleteVariable(name="v")
    for method in (api.ReadVariable, api.DeleteVariable, api.AssignVariable):
        with refused("NOT_FOUND", "'v'"):
            method(name="v")


@pytest.mark.parametrize("dtype", [*NUMBERS, bool])
def test_values_and_raw_bytes_agree(api, dtype):
    value = sample((2, 3), dtype, -100, 100)
    api.CreateVariable(name="raw", value=tensor(value))
    api.CreateVariable(name="values", value=api.ReadVariable(name="raw")["value"])
    assert read(api, "values").tobytes() == value.tobytes()


def test_large_integers_and_strings_are_exact(api):
    for index, value in enumerate(
        [
            {"dtype": "INT64", "int_values": [str(2**63 - 1)]},
            {"dtype": "UINT64", "uint_values": [str(2**64 - 1)]},
            {"dtype": "STRING", "shape": ["2"], "string_values": ["東京", ""]},
            {"dtype": "STRING", "bytes_values": [encoded(b"\xff\0")]},
        ]
    ):
        api.CreateVariable(name=str(index), value=value)
        assert api.ReadVariable(name=str(index)) == {"value": value}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"values": [1]}, "no dtype"),
        ({"dtype": "INT8", "values": [300]}, "300"),
        ({"dtype": "INT32", "values": [1.5]}, "1.5"),
        ({"dtype": "INT64", "values": [2**60]}, "int_values"),
        ({"dtype": "FLOAT16", "values": [1e6]}, "cannot hold"),
        ({"dtype": "BOOL", "values": [2]}, "cannot hold"),
        ({"dtype": "FLOAT32", "shape": [3], "values": [1, 2]}, "takes 3 values"),
        ({"dtype": "FLOAT32", "shape": [3]}, "takes 3 values"),
        ({"dtype": "FLOAT32", "shape": [-1], "values": [1]}, "negative"),
        ({"dtype": "FLOAT32", "raw": encoded(b"abc")}, "takes 4 bytes"),
        ({"dtype": "FLOAT32", "values": [1], "int_values": [1]}, "more than one"),
        ({"dtype": "FLOAT32", "string_values": ["1"]}, "cannot hold strings"),
        ({"dtype": "VARIANT"}, "cannot be sent"),
    ],
)
def test_bad_tensors(api, value, cause):
    with refused("INVALID_ARGUMENT", cause):
        api.CreateVariable(name="v", value=value)
    assert api.ListVariables() == {}


def test_arguments_by_name_and_position(api):
    api.RegisterFunctions(library_text=COUNTER)
    api.CreateVariable(name="n", value=tensor(0))
    counter, by = {"variable": "n"}, {"tensor": {"values": [2]}}
    reply = api.Run(function="count", args=[by | {"name": "by"}, counter | {"name": "counter"}])
    assert reply == {
        "results": [{"name": "total", "tensor": {"dtype": "INT64", "int_values": ["2"]}}]
    }
    for args, cause in [
        ([counter], "'by' is missing"),
        ([counter, by, by], "3 arguments"),
        ([counter, by | {"name": "step"}], "no argument 'step'"),
        ([counter, counter | {"name": "counter"}], "twice"),
        ([by, by], "must name a variable"),
        ([counter, {"tensor": tensor(ONE)}], "must be int64"),
    ]:
        with refused("INVALID_ARGUMENT", cause):
            api.Run(function="count", args=args)
    with refused("FAILED_PRECONDITION", "node 'add'", "variable 'typo'"):
        api.Run(function="count", args=[{"variable": "typo"}, by])
    assert read(api, "n") == 2


def test_concurrent_calls_each_see_their_own_count(api):
    api.RegisterFunctions(library_text=COUNTER)
    api.CreateVariable(name="n", value=tensor(0))
    with ThreadPoolExecutor(16) as pool:
        totals = pool.map(lambda _: int(run(api, "count", "n", 1)[0]), range(500))
    assert sorted(totals) == list(range(1, 501))


def test_a_failed_call_changes_nothing(api):
    total = tf.Variable([1, 1])

    def step(divisor):
        total.assign_add([5, 5])
        total.scatter_add(tf.IndexedSlices([1], [0]))
        return tf.math.floordiv(total, divisor, name="share")

    register(api, step, tf.TensorSpec((), tf.int32))
    api.CreateVariable(name="total", value=tensor(total.numpy()))
    with refused("INVALID_ARGUMENT", "node 'share' (FloorDiv) in function 'f'", "zero"):
        run(api, "f", np.int32(0), "total")
    assert_array_equal(read(api, "total"), [1, 1])
    assert_array_equal(run(api, "f", np.int32(1), "total")[0], [7, 6])


@pytest.mark.parametrize("how", ["deadline", "cancel"])
def test_an_endless_call_stops_and_frees_its_variable(api, how):
    turns = tf.Variable(0, dtype=tf.int64)

    def spin():
        while turns >= 0:
            turns.assign_add(1)

    register(api, spin)
    api.CreateVariable(name="turns", value=tensor(0))
    stub, request = api.prepare("Run", function="f", args=[{"variable": "turns"}])
    call = stub.future(request, timeout=0.5 if how == "deadline" else 60)
    time.sleep(0.2)
    assert read(api, "turns") == 0
    if how == "cancel":
        call.cancel()
    assert call.code().name == {"deadline": "DEADLINE_EXCEEDED", "cancel": "CANCELLED"}[how]
    api.AssignVariable(name="turns", value=tensor(-5), timeout=20)
    assert read(api, "turns") == -5


def test_a_variable_may_change_shape_between_warm_calls(api):
    weights = tf.Variable([1.0], shape=[None])
    register(
        api,
        lambda x: tf.reduce_sum(weights * x) + tf.cast(tf.size(weights + 1), tf.float32),
        FLOATS,
    )
    api.CreateVariable(name="w", value=tensor([1.0], np.float32))
    for size in (1, 1, 1, 50, 50, 50, 1):
        api.AssignVariable(name="w", value=tensor(np.ones(size, np.float32)), reshape=True)
        assert run(api, "f", ONE, "w") == [2 * size]


def test_trace(api):
    register(api, lambda x: tf.tanh(x, name="squash"), FLOATS)
    reply = api.Run(
        function="f", args=[{"tensor": tensor(ONE)}], trace=True, encoding="ENCODING_RAW"
    )
    assert [(event["node"], event["op"]) for event in reply["trace"]] == [("squash", "Tanh")]
    assert_allclose(array(reply["results"][0]["tensor"]), np.tanh(1), rtol=1e-6)


def test_malformed_requests(api):
    with refused("INVALID_ARGUMENT", "line 2", "signatur"):
        api.RegisterFunctions(library_text="function {\n signatur {} }")
    with refused("INVALID_ARGUMENT", "not a FunctionDefLibrary"):
        api.RegisterFunctions(library_bytes=encoded(b"\x0a\xff"))
    with refused("INVALID_ARGUMENT", "no function"):
        api.RegisterFunctions()
    with refused("INVALID_ARGUMENT", "RunRequest"):
        api.channel.unary_unary("/partita.v1.Partita/Run")(b"\xff\xff", timeout=10)
    with pytest.raises(grpc.RpcError) as error:
        api.Run(function="é" * 50_000)
    assert error.value.code().name == "NOT_FOUND"
    assert "[...]" in error.value.details()
