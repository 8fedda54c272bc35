"""The Python package's calls, gradients and other methods, blocking and with asyncio."""

import asyncio
import concurrent.futures
from pathlib import Path

import grpc
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import partita
from partita.v1 import partita_pb2 as pb
from tests.conformance.ops.cases.case import sample
from tests.harness.traced import library_of

COUNTER = Path("examples/counter.pbtxt").read_text()


def test_a_library_from_elsewhere_is_callable(client):
    assert client.register_library("\N{BYTE ORDER MARK}" + COUNTER).added == ["count"]
    client.create_variable("visits", 0, np.int64)
    count = client.function("count")
    assert (count("visits", 2), count(by=3, counter="visits")) == (2, 5)
    library = library_of(lambda x: (x + 1, x * 2), tf.TensorSpec([], tf.int32))
    client.register_library(library.SerializeToString())
    assert client.function("f")(5) == (6, 10)
    for call, words in [
        (lambda: count("visits"), "missing the argument 'by'"),
        (lambda: count("visits", 1, 2), "takes 2 arguments"),
        (lambda: count("visits", 1, by=2), "'by' twice"),
        (lambda: count("visits", 1, step=2), "no argument 'step'"),
    ]:
        with pytest.raises(TypeError, match=words):
            call()
    with pytest.raises(partita.InvalidArgumentError, match=r"counter: .* name of a variable"):
        count(1, 1)


@pytest.mark.parametrize(
    "dtype",
    [
        *("bool", "int8", "uint16", "uint64", "float16", ">f8", "complex64"),
        *(ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4),
    ],
)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_values_survive_the_trip(client, dtype, shape):
    value = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape).astype(dtype).T
    client.create_variable("v", value)
    got = client.read_variable("v")
    assert (got.dtype.name, got.shape) == (value.dtype.name, value.shape)
    assert_array_equal(got, value)
    assert not shape or got.flags.writeable


@pytest.mark.parametrize(
    ("dtype", "value", "words"),
    [
        ("int32", 1.5, "int32 cannot hold 1.5"),
        ("int32", float("nan"), "cannot hold nan"),
        ("uint8", [1, 256], "cannot hold 256"),
        ("uint64", -1, "cannot hold -1"),
        ("int64", 2**63, "cannot hold"),
        ("int64", 2**70, "must hold int64"),
        ("bool", 2, "cannot hold 2"),
        ("float32", 1e300, "cannot hold 1e"),
        ("float32", 1j, "must hold float32"),
        ("float32", "1", "must hold float32"),
        ("float32", None, "holds None"),
        ("float32", [[1], [2, 3]], "not a rectangular"),
        ("string", 1, "must hold strings"),
    ],
)
def test_a_value_is_never_changed_to_fit(client, dtype, value, words):
    with pytest.raises(partita.InvalidArgumentError, match=words):
        client.create_variable("v", value, dtype)


def test_variables(client):
    assert client.create_variable("w", [1.0, 2.0])
    assert not client.create_variable("w", [3.0], if_absent=True)
    with pytest.raises(partita.AlreadyExistsError):
        client.create_variable("w", [3.0])
    client.assign_variable("w", np.array([5, 6], object))
    with pytest.raises(partita.InvalidArgumentError, match="reshape"):
        client.assign_variable("w", [1])
    assert client.read_variable("w").tolist() == [5, 6]
    client.assign_variable("w", np.zeros(2**21), reshape=True)
    assert client.read_variable("w").shape == (2**21,)
    assert client.list_variables()[0].dtype == pb.FLOAT32
    assert client.with_container("unused").list_variables() == []
    client.delete_variable("w")
    for method in (client.read_variable, lambda name: client.assign_variable(name, 1)):
        with pytest.raises(partita.NotFoundError, match="no variable 'w'") as error:
            method("w")
        assert error.value.code == grpc.StatusCode.NOT_FOUND


def test_containers_and_files(client, container, tmp_path):
    client.create_variable("w", ["a", "b"])
    client.set_durability("periodic")
    (listed,) = [each for each in client.list_containers() if each.name == container]
    assert (listed.durability, listed.resource_count) == (pb.DURABILITY_PERIODIC, 1)
    assert client.export_container(tmp_path / "saved") == ["w"]
    copy = client.with_container(f"{container}-copy")
    assert copy.import_container(tmp_path / "saved") == ["w"]
    assert copy.read_variable("w").tolist() == [b"a", b"b"]
    with pytest.raises(partita.AlreadyExistsError):
        copy.import_container(tmp_path / "saved")
    assert copy.import_container(tmp_path / "saved", replace=True) == ["w"]
    assert copy.import_container(tmp_path / "saved", sessions=True) == ["w"]
    client.backup(tmp_path / "backup")
    assert list((tmp_path / "backup").iterdir())
    with pytest.raises(partita.PermissionDeniedError):
        client.export_container(Path.cwd().anchor + "outside")
    with pytest.raises(partita.InvalidArgumentError, match="'fast'"):
        client.set_durability("fast")
    assert client.list_devices()[0].type == "CPU"


def test_the_environment_gives_the_defaults(client, daemon, container, monkeypatch):
    monkeypatch.setenv("PARTITA_ADDRESS", daemon.address)
    monkeypatch.setenv("PARTITA_CONTAINER", container)
    client.create_variable("v", 3)
    with partita.Client() as other:
        assert other.read_variable("v") == 3


def test_describing_and_tracing(client):
    remote = client.register(lambda x: tf.sin(x), 1.0, name="sine")
    value, events = remote.trace(0.0)
    assert (value, [event.op for event in events]) == (0, ["Sin"])
    description = client.describe_function("sine", definition=True, view="nodes")
    assert description.statistics.calls == 1
    assert b"Sin" in description.definition
    assert "Sin" in [node.op for node in description.graphs[0].nodes]


def test_a_handle_notices_that_its_function_has_other_results(client):
    old = client.register(lambda x: {"a": x}, 1, name="f")
    client.register(lambda x: {"a": x + 1}, 1, name="f", replace=True)
    assert old(1) == {"a": 2}
    client.register(lambda x: {"b": x}, 1, name="f", replace=True)
    with pytest.raises(partita.FailedPreconditionError, match="has been replaced"):
        old(1)


@pytest.mark.parametrize(
    "layout", ["{", "[]", '{"version": 2}', '{"version": 1, "parameters": [], "result": 3}']
)
def test_an_unreadable_layout_is_reported(client, layout):
    library = library_of(lambda: tf.constant(1))
    library.function[-1].attr["_partita_python"].s = layout.encode()
    client.register_library(library.SerializeToString())
    with pytest.raises(partita.FailedPreconditionError, match="cannot be read"):
        client.function("f")


def test_gradients_are_tensorflows(client):
    weights, calls = tf.Variable(sample((3, 2)), name="weights"), tf.Variable(0, name="calls")

    def score(batch, power):
        calls.assign_add(1)
        y = tf.tanh(tf.gather(batch["x"], batch["rows"]) @ weights)
        return {"Y": y, "loss": tf.reduce_sum(y**2) * power, "best": tf.argmax(y)}

    x, rows, seed = sample((4, 3), low=-1, high=1), np.array([2, 0]), sample((2, 2), seed=3)
    remote = client.register(score, ({"x": x, "rows": rows}, 1.0))
    watched = [tf.constant(x), tf.constant(2.0), weights]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(watched)
        want = score({"x": watched[0], "rows": rows}, watched[1])

    def expected(target, seed=None):
        return [tf.convert_to_tensor(g) for g in tape.gradient(target, watched[::2], seed)]

    args = {"x": x, "rows": rows}, 2.0
    every = remote.gradient()(*args)
    assert_allclose(every.value["loss"], want["loss"], rtol=1e-4)
    assert (every.inputs["batch"]["rows"], list(every.variables)) == (None, ["score/weights"])
    assert_allclose(every.inputs["power"], want["loss"] / 2, rtol=1e-4)
    weighed = remote.gradient().vjp({"Y": seed, "loss": None, "best": None}, *args)
    for got, wanted in [
        (every, expected([want["Y"], want["loss"]])),
        (remote.gradient(["score/weights", "batch"], of="Y")(*args), expected(want["Y"])),
        (weighed, expected(want["Y"], seed)),
    ]:
        assert_allclose(got.inputs["batch"]["x"], wanted[0], rtol=1e-3, atol=1e-5)
        assert_allclose(got.variables["score/weights"], wanted[1], rtol=1e-3, atol=1e-5)
    only = remote.gradient("power", of="loss")(*args)
    assert (list(only.inputs), only.variables) == (["power"], {})
    with pytest.raises(partita.InvalidArgumentError, match="no float output 'best'"):
        remote.gradient(of="best")
    with pytest.raises(partita.InvalidArgumentError, match=r"'bias'; it has .*'score/weights'"):
        remote.gradient("bias")


def test_gradients_of_a_library_from_elsewhere(client):
    a, b = tf.Variable(0.0), tf.Variable(0.0)
    client.register_library(library_of(lambda x: a * b * x, tf.TensorSpec([])).SerializeToString())
    client.create_variable("v", 3.0)
    got = client.function("f").gradient()(2.0, "v", "v")
    assert (got.value, got.inputs, got.variables) == (18, {"x": 9}, {"v": 12})


def test_threads_share_a_client(client):
    client.register_library(COUNTER)
    client.create_variable("n", 0, "int64")
    count = client.function("count")
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(count, ["n"] * 40, [1] * 40)) == list(range(1, 41))


def test_asyncio_does_the_same(daemon, container):
    total = tf.Variable(0.0, name="total")
    # Made outside the loop, as a module's global would be.
    client = partita.AsyncClient(daemon.address, container=container, timeout=60)

    async def main():
        async with client:
            add = await client.register(lambda x: total.assign_add(x), 1.0, name="add")
            await client.register(lambda x: total * x, 1.0, name="scale")
            assert sorted(await asyncio.gather(*(add(1) for _ in range(20)))) == [*range(1, 21)]
            gradient = await (await client.function("scale")).gradient()
            assert (await gradient(3)).variables == {"add/total": 3}
            assert await client.read_variable("add/total") == 20
            with pytest.raises(partita.NotFoundError):
                await client.function("missing")

    asyncio.run(main())
