"""What a specialised plan keeps, fuses or reuses must never show in a result."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.conformance.ops.cases.case import sample
from tests.harness.daemon import Daemon, Native
from tests.harness.many_shapes import memory_after_shapes
from tests.harness.reference import ISOLATED
from tests.harness.traced import read, refused, register, run, tensor

from .plans import WARM_CALLS, assert_specialized, planned_steps, warmed

v1 = tf.compat.v1
raw = tf.raw_ops
HANDLE = tf.TensorSpec((), tf.resource)
CHANNELS = 32
IMAGE = sample((1, 12, 12, CHANNELS), low=-1, high=1)
WEIGHT_SHAPES = {
    "kernel": (3, 3, CHANNELS, CHANNELS),
    "depthwise": (3, 3, CHANNELS, 1),
    "scale": (CHANNELS,),
    "variance": (CHANNELS,),
    "dense": (24, CHANNELS),
    "bias": (24,),
}


def value_of(handle):
    return raw.ReadVariableOp(resource=handle, dtype=tf.float32)


def network(x, kernel, depthwise, scale, variance, dense, bias):
    """Each weight is one that a plan would pack, fold or transpose ahead of time."""
    y = tf.nn.conv2d(x, kernel / 8, 1, "SAME")
    y = tf.nn.relu(tf.nn.batch_normalization(y, 0.1, variance * variance + 0.5, 0.2, scale, 1e-3))
    y = raw.DepthwiseConv2dNative(input=y, filter=depthwise, strides=[1] * 4, padding="SAME")
    return tf.nn.bias_add(tf.reshape(y, [-1, CHANNELS]) @ tf.transpose(dense), bias)


def draw_weights(seed):
    return {name: sample(s, low=-1, high=1, seed=seed) for name, s in WEIGHT_SHAPES.items()}


def assert_predicts(prediction, weights):
    assert_allclose(prediction, network(IMAGE, **weights), rtol=1e-4, atol=1e-3)


class Deployment:
    """The network on the daemon, beside a record of what its weights should be."""

    def __init__(self, api):
        self.api, self.weights = api, draw_weights(0)
        for name, value in self.weights.items():
            api.CreateVariable(name=name, value=tensor(value))
        handles = [HANDLE] * len(self.weights)
        register(api, lambda x, *w: network(x, *map(value_of, w)), tf.TensorSpec(None), *handles)
        self.check()

    def predict(self):
        return run(self.api, "f", IMAGE, *self.weights)[0]

    def check(self):
        """The very next prediction, and then those that fill the caches again."""
        for _ in range(WARM_CALLS):
            assert_predicts(self.predict(), self.weights)
        assert_specialized(self.api, "f")


@pytest.fixture
def deployed(api):
    return Deployment(api)


def register_writer(api, write, *specs, name="write"):
    """`write` takes a handle and then `specs`. The function ends by dividing by its last input."""

    def function(handle, *args):
        with tf.control_dependencies([write(handle, *args[:-1])]):
            return 1 // args[-1]

    register(api, function, HANDLE, *specs, tf.TensorSpec((), tf.int32), name=name)


SUCCEED, FAIL = np.int32(1), np.int32(0)
# Each with what it makes of an old value and its operand.
WRITES = {
    "assign": (lambda h, x: raw.AssignVariableOp(resource=h, value=x * 2), lambda _, x: x * 2),
    "add": (lambda h, x: raw.AssignAddVariableOp(resource=h, value=x), lambda old, x: old + x),
    "optimizer": (
        lambda h, x: raw.ResourceApplyGradientDescent(var=h, alpha=0.5, delta=x),
        lambda old, x: old - x / 2,
    ),
    "scatter": (
        lambda h, x: raw.ResourceScatterUpdate(resource=h, indices=[1], updates=x[1:2]),
        lambda old, x: np.concatenate([old[:1], x[1:2], old[2:]]),
    ),
}


@pytest.mark.parametrize("kind", WRITES)
def test_training_changes_the_next_prediction(api, deployed, kind):
    write, outcome = WRITES[kind]
    register_writer(api, write, tf.TensorSpec(None))
    for name, operand in draw_weights(1).items():
        run(api, "write", name, operand, SUCCEED)
        deployed.weights[name] = outcome(deployed.weights[name], operand)
        deployed.check()


@pytest.mark.parametrize("kind", WRITES)
def test_a_failed_training_step_changes_nothing(api, deployed, kind):
    register_writer(api, WRITES[kind][0], tf.TensorSpec(None))
    for name, operand in draw_weights(1).items():
        for _ in range(3):
            with refused("INVALID_ARGUMENT", "zero"):
                run(api, "write", name, operand, FAIL)
        assert_array_equal(read(api, name), deployed.weights[name])
        deployed.check()


def test_a_prediction_from_weights_that_were_rolled_back_is_forgotten(api, deployed):
    """The failed write and the one that follows it may well get the same version."""

    def try_kernel(x, candidate, divisor, *handles):
        with tf.control_dependencies([raw.AssignVariableOp(resource=handles[0], value=candidate)]):
            prediction = network(x, *map(value_of, handles))
        with tf.control_dependencies([prediction]):
            return prediction, 1 // divisor

    specs = [tf.TensorSpec(None), tf.TensorSpec(None), tf.TensorSpec((), tf.int32)]
    register(api, try_kernel, *specs, *[HANDLE] * len(WEIGHT_SHAPES), name="try")
    for seed in range(1, 4):
        with refused("INVALID_ARGUMENT", "zero"):
            run(api, "try", IMAGE, draw_weights(seed + 10)["kernel"], FAIL, *WEIGHT_SHAPES)
        deployed.check()
        deployed.weights["kernel"] = kernel = draw_weights(seed)["kernel"]
        prediction, _ = run(api, "try", IMAGE, kernel, SUCCEED, *WEIGHT_SHAPES)
        assert_predicts(prediction, deployed.weights)
        deployed.check()


def test_assigning_through_the_api_changes_the_next_prediction(api, deployed):
    for name, value in draw_weights(1).items():
        api.AssignVariable(name=name, value=tensor(value))
        deployed.weights[name] = value
        deployed.check()


def test_a_variable_that_is_made_anew_is_another(api, deployed):
    for name, value in draw_weights(1).items():
        api.DeleteVariable(name=name)
        if name == "kernel":
            with refused("FAILED_PRECONDITION", name):
                deployed.predict()
        api.CreateVariable(name=name, value=tensor(value))
        deployed.weights[name] = value
        deployed.check()


def test_importing_a_checkpoint_changes_the_next_prediction(api, deployed, tmp_path):
    prefix, saved = str(tmp_path / "weights"), deployed.weights
    api.ExportContainer(prefix=prefix)
    deployed.weights = draw_weights(1)
    for name, value in deployed.weights.items():
        api.AssignVariable(name=name, value=tensor(value))
    deployed.check()
    api.ImportContainer(prefix=prefix, replace=True)
    deployed.weights = saved
    deployed.check()


def test_a_session_sees_what_it_trains_and_restores(session, tmp_path):
    first, second = draw_weights(0), draw_weights(1)
    variables = {name: tf.Variable(value) for name, value in first.items()}
    x = v1.placeholder(tf.float32, IMAGE.shape)
    prediction, saver = network(x, **variables), v1.train.Saver(variables)

    def check(weights):
        with v1.Session() as local:
            expected = local.run(network(IMAGE, **weights))
        for _ in range(WARM_CALLS):
            assert_allclose(session.run(prediction, {x: IMAGE}), expected, rtol=1e-4, atol=1e-3)

    session.run(v1.global_variables_initializer())
    prefix = saver.save(session, str(tmp_path / "weights"), write_meta_graph=False)
    check(first)
    session.run([variables[name].assign(value) for name, value in second.items()])
    check(second)
    saver.restore(session, prefix)
    check(first)


def test_readers_beside_trainers_see_whole_and_recent_weights(api):
    """Each step adds one to every weight, so a prediction tells how many steps it has seen."""
    size, trainers, steps = 64, 2, 40
    for name in ("dense", "sparse"):
        api.CreateVariable(name=name, value=tensor(np.zeros((size, size), np.float32)))

    def train(dense, sparse):
        ones = tf.ones((size, size))
        raw.AssignAddVariableOp(resource=dense, value=ones)
        raw.ResourceScatterAdd(resource=sparse, indices=[3], updates=ones[:1])
        return value_of(dense)[0, 0]

    def predict(x, dense, sparse):
        return x @ tf.transpose(value_of(dense)) / size, x @ (value_of(sparse) * 2) / 2

    register(api, train, HANDLE, HANDLE, name="train")
    register(api, predict, tf.TensorSpec(None), HANDLE, HANDLE, name="predict")
    ones, finished = np.ones((8, size), np.float32), threading.Event()

    def steps_seen():
        (seen,) = np.unique(run(api, "predict", ones, "dense", "sparse"))
        return seen

    def trainer():
        for step in range(steps):
            (done,) = run(api, "train", "dense", "sparse")
            # Now and then the weights rest for long enough to be cached.
            for _ in range(WARM_CALLS if step % 4 == 0 else 1):
                assert steps_seen() >= done

    def reader():
        latest = 0
        while not finished.is_set():
            earlier, latest = latest, steps_seen()
            assert latest >= earlier

    with ThreadPoolExecutor(trainers + 2) as pool:
        readers = [pool.submit(reader) for _ in range(2)]
        try:
            for training in [pool.submit(trainer) for _ in range(trainers)]:
                training.result()
        finally:
            finished.set()
        for reading in readers:
            reading.result()
    assert steps_seen() == trainers * steps
    assert_specialized(api, "predict")


def test_one_function_reads_whichever_variables_it_is_given(api):
    values = {name: sample((40, 40), seed=seed) for seed, name in enumerate("abc")}
    for name, value in values.items():
        api.CreateVariable(name=name, value=tensor(value))

    def function(x, first, second):
        return x @ tf.transpose(value_of(first)) + x @ (value_of(second) * 2)

    register(api, function, tf.TensorSpec(None), HANDLE, HANDLE)
    x = sample((5, 40))
    for first, second in ("ab", "ba", "aa", "cb", "ab", "cc"):
        expected = x @ values[first].T + x @ (values[second] * 2)
        for _ in range(WARM_CALLS):
            assert_allclose(run(api, "f", x, first, second)[0], expected, atol=1e-3)
    assert_specialized(api, "f")


@pytest.mark.parametrize("pairs", [("ab", "aa", "ba"), ("aa", "ab", "bb")], ids="-".join)
def test_two_arguments_may_be_one_variable(api, pairs):
    """The plan is made for the first pair, and must serve the others."""

    def function(written, other):
        results = []

        def after_all(op, **arguments):
            with tf.control_dependencies(results):
                return op(**arguments)

        def look():
            results.append(after_all(value_of, handle=other) * 2)

        look()
        results.append(after_all(raw.AssignVariableOp, resource=written, value=results[0] / 2 + 1))
        look()
        results.append(after_all(raw.AssignAddVariableOp, resource=other, value=tf.ones((3, 50))))
        results.append(
            after_all(raw.ResourceScatterAdd, resource=written, indices=[1], updates=5.0)
        )
        look()
        return results[0], results[2], results[5]

    values = {name: np.round(sample((3, 50), seed=seed)) for seed, name in enumerate("ab")}
    for name, value in values.items():
        api.CreateVariable(name=name, value=tensor(value))
    register(api, function, HANDLE, HANDLE)
    for written, other in pairs:
        for _ in range(WARM_CALLS):
            expected = [values[other] * 2]
            values[written] = values[other] + 1
            expected.append(values[other] * 2)
            values[other] += 1
            values[written][1] += 5
            expected.append(values[other] * 2)
            assert_array_equal(run(api, "f", written, other), expected)
            assert_array_equal([read(api, name) for name in values], list(values.values()))
    assert_specialized(api, "f")


def fixed(*shape):
    """Weights with no zeros, which would turn an infinity into NaN."""
    return sample(shape, low=0.01, high=0.1)


PRODUCERS = {
    "chain": lambda x: x * 2,
    "matmul": lambda x: tf.reshape(x, [-1, CHANNELS]) @ fixed(CHANNELS, CHANNELS),
    "pointwise": lambda x: tf.nn.conv2d(x, fixed(1, 1, CHANNELS, CHANNELS), 1, "SAME"),
    "conv": lambda x: tf.nn.conv2d(x, fixed(3, 3, CHANNELS, CHANNELS), 1, "SAME"),
    "strided": lambda x: tf.nn.conv2d(x, fixed(3, 3, CHANNELS, CHANNELS), 2, "VALID"),
    "depthwise": lambda x: tf.nn.depthwise_conv2d(x, fixed(3, 3, CHANNELS, 1), [1] * 4, "SAME"),
}
CLAMPS = {
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "clip": lambda x: tf.clip_by_value(x, -0.5, 0.5),
}


def assert_as_in_tensorflow(api, function, x):
    register(api, function, tf.TensorSpec(x.shape))
    expected = function(tf.constant(x)).numpy()
    assert np.isnan(expected).any()
    assert_allclose(warmed(api, "f", x)[0], expected, atol=1e-4)


@pytest.mark.parametrize("clamp", CLAMPS)
@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_bias_that_is_not_finite_passes_through_a_clamp(api, producer, clamp):
    bias = np.resize(np.float32([np.nan, 1, np.inf, -1, -np.inf]), CHANNELS)
    assert_as_in_tensorflow(api, lambda x: CLAMPS[clamp](PRODUCERS[producer](x) + bias), IMAGE)


@pytest.mark.parametrize("clamp", CLAMPS)
@pytest.mark.parametrize("producer", PRODUCERS)
def test_an_input_that_is_not_finite_passes_through_a_clamp(api, producer, clamp):
    """It must reach the outputs whose windows hold it, and no others."""
    x = sample((1, 28, 28, CHANNELS))
    x[0, 2, 3, 0], x[0, 13, 14, 17], x[0, 25, 22, 31] = np.nan, np.inf, -np.inf
    assert_as_in_tensorflow(api, lambda x: CLAMPS[clamp](PRODUCERS[producer](x) + 0.25), x)


@pytest.mark.parametrize(
    ("shape", "first_taps", "taps", "stride", "padding"),
    [
        ((1, 96, 90), 1, 3, 1, "SAME"),
        ((3, 53, 57), 1, 3, 2, "SAME"),
        ((2, 70, 71), 3, 5, 1, "VALID"),
        ((1, 100, 90), 1, 2, 4, "VALID"),
        ((2, 2, 2100), 1, 3, 1, "SAME"),
        ((900, 3, 3), 1, 3, 1, "SAME"),
        ((1, 96, 90), 1, 3, 1, [[0, 0], [7, 9], [0, 2], [0, 0]]),
    ],
)
def test_a_convolution_in_bands_is_as_in_tensorflow(api, shape, first_taps, taps, stride, padding):
    def function(x):
        y = tf.nn.conv2d(x, fixed(first_taps, first_taps, 3, 36), 1, "SAME")
        y = tf.nn.relu6(y * fixed(36) + 0.25)
        y = tf.nn.depthwise_conv2d(y, fixed(taps, taps, 36, 1), [1, stride, stride, 1], padding)
        return tf.nn.relu(y + fixed(36))

    x = sample((*shape, 3))
    register(api, function, tf.TensorSpec(x.shape))
    assert_allclose(warmed(api, "f", x)[0], function(x), atol=1e-4)
    assert any("Conv2D+" in step and "Depthwise" in step for step in planned_steps(api, "f"))


@pytest.mark.parametrize(
    "function", [lambda x: x * 0 + 1, lambda x: x - x, lambda x: x / x], ids=["0x", "x-x", "x/x"]
)
def test_simplifying_keeps_what_is_not_finite(api, function):
    assert_as_in_tensorflow(api, function, np.float32([np.nan, np.inf, -np.inf, 0, 2]))


@pytest.mark.parametrize("op", ["FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod"])
@pytest.mark.parametrize("size", [1, 37, 100_000])
def test_a_division_by_zero_in_a_chain_names_its_node(api, op, size):
    def function(x, y):
        harmless = getattr(raw, op)(x=x * 3, y=y * y + 1, name="harmless")
        return getattr(raw, op)(x=harmless + 7, y=y - 1, name="culprit") * 2 - x

    register(api, function, *[tf.TensorSpec([None], tf.int32)] * 2)
    x, y = sample((size,), np.int32, -50, 50), sample((size,), np.int32, 2, 9)
    assert_array_equal(warmed(api, "f", x, y)[0], function(x, y))
    spoilt = np.append(y[:-1], np.int32(1))
    with refused("INVALID_ARGUMENT", f"'culprit' ({op})", "zero"):
        run(api, "f", x, spoilt)
    assert_array_equal(run(api, "f", x, y)[0], function(x, y))


def test_a_trace_names_the_nodes_that_were_fused(api):
    def function(x):
        y = raw.Pad(input=x, paddings=[[0, 0], [1, 1], [1, 1], [0, 0]], name="pad")
        kernel = fixed(3, 3, CHANNELS, CHANNELS)
        y = raw.Conv2D(input=y, filter=kernel, strides=[1] * 4, padding="VALID", name="conv")
        y = raw.BiasAdd(value=y, bias=fixed(CHANNELS), name="bias")
        y = raw.Relu6(features=raw.AddV2(x=y, y=x, name="residual"), name="clamp")
        y = raw.Transpose(x=tf.reshape(y, [-1, CHANNELS]), perm=[1, 0], name="flip")
        y = raw.MatMul(a=y, b=fixed(144, 8), name="dense")
        y = raw.Mul(x=raw.Tanh(x=y, name="squash"), y=y, name="gate")
        mask = raw.Cast(x=raw.Greater(x=y, y=1.0, name="compare"), DstT=tf.float32, name="mask")
        return raw.Sum(input=raw.Sub(x=y, y=mask, name="lower"), axis=1, name="total")

    register(api, function, tf.TensorSpec(IMAGE.shape))
    nodes = tf.function(function).get_concrete_function(IMAGE).graph.get_operations()
    free = ("Const", "Placeholder", "Identity", "Reshape")
    computed = {(node.name, node.type) for node in nodes if node.type not in free}
    assert len(computed) == 13
    warmed(api, "f", IMAGE)
    trace = api.Run(function="f", args=[{"tensor": tensor(IMAGE)}], trace=True)["trace"]
    traced = [(event["node"], event["op"]) for event in trace]
    assert sorted(event for event in traced if event in computed) == sorted(computed)
    assert {name for name, _ in traced} <= {node.name for node in nodes}


def test_a_thousand_shapes_leave_memory_flat(bin_dir):
    # ASan would otherwise hold back what has been freed.
    asan = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
    env = os.environ | {"ASAN_OPTIONS": asan}
    with Daemon(bin_dir, "--specialize_after=1", env=env) as daemon:
        early, late = memory_after_shapes(daemon, (500, 1500))
    # The plans that are kept differ in size. A leak of 10 kB a shape is beyond both bounds.
    assert late.tensors <= early.tensors + 2**21
    assert late.resident <= early.resident + 2**23


def test_closing_a_session_frees_its_plans_and_caches(bin_dir):
    with Daemon(bin_dir, "--specialize_after=1") as daemon:
        api, weights = Native(daemon.address), draw_weights(0)
        before = api.memory_in_use()
        with tf.Graph().as_default(), v1.Session(daemon.target, config=ISOLATED) as session:
            x = v1.placeholder(tf.float32)
            prediction = network(x, **{name: tf.Variable(w) for name, w in weights.items()})
            session.run(v1.global_variables_initializer())
            for batch in (1, 2, 5):
                for _ in range(WARM_CALLS):
                    session.run(prediction, {x: np.repeat(IMAGE, batch, 0)})
            assert api.memory_in_use() >= before + sum(w.nbytes for w in weights.values())
        assert api.memory_in_use() == before
