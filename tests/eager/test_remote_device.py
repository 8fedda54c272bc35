"""This process uses the daemon as a device, and compares it with its own."""

import contextlib
import gc

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.python.eager import context

from tests.conformance.ops.cases.case import sample
from tests.harness.daemon import Native, is_sanitized
from tests.harness.processes import resident_at_rest
from tests.harness.serving import eventually

REMOTE = "/job:worker/replica:0/task:0/device:CPU:0"
LOCAL = "/job:localhost/replica:0/task:0/device:CPU:0"
Dataset = tf.data.Dataset
pytestmark = [
    pytest.mark.usefixtures("connected"),
    # TensorFlow reports the end of a remote dataset twice, with its own server too.
    pytest.mark.filterwarnings("ignore:.*Executor.__del__"),
]


def on_both(program):
    def run(device):
        with tf.device(device):
            keras.utils.set_random_seed(0)
            return [np.asarray(each) for each in tf.nest.flatten(program())]

    return zip(run(REMOTE), run(LOCAL), strict=True)


@contextlib.contextmanager
def failing(error, words):
    with pytest.raises(error, match=words):
        yield
        context.async_wait()
    # The client keeps the error until now.
    with contextlib.suppress(tf.errors.OpError):
        tf.experimental.async_clear_error()
    with tf.device(REMOTE):
        assert tf.add(1, 2).numpy() == 3


def test_ops_of_each_kind():
    def program():
        x = tf.constant(sample((4, 6)))
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
        table.insert(["a", "b"], [1, 2])
        return [
            tf.matmul(x, x, transpose_b=True),
            tf.split(x, 3, axis=1),
            tf.math.top_k(x, 2),
            tf.where(x > 1),
            tf.zeros([0, 3]),
            tf.strings.length(["ab", ""]),
            table.lookup(["b", "c"]),
            tf.TensorArray(tf.float32, 2).unstack(x[:2]).stack(),
            [tf.random.normal([3]) for _ in range(2)],
        ]

    for got, want in on_both(program):
        assert_allclose(got, want, atol=1e-5, strict=True)


def test_an_op_is_compiled_once(connected):
    def compilations():
        return connected.metrics()['partita_compile_seconds_count{plan="generic"}']

    with tf.device(REMOTE):
        before = compilations()
        for size in range(1, 30):
            last = tf.raw_ops.Cumsum(x=tf.constant(np.ones(size)), axis=0, reverse=True)
        assert last.numpy()[0] == 29
        # Two constants, the op and the send.
        assert compilations() - before <= 4


def test_variables_are_apart_and_go_with_their_handles(connected):
    api = Native(connected.address)
    gc.collect()
    before = api.memory_in_use()
    with tf.device(REMOTE):
        variables = [tf.Variable(tf.fill([1 << 20], float(i))) for i in range(3)]
        variables[1].assign_add(variables[2])
        assert [float(variable[5]) for variable in variables] == [0, 3, 2]
    assert api.memory_in_use() >= before + (12 << 20)
    del variables
    eventually(lambda: api.memory_in_use() < before + (1 << 20))


def test_a_function_and_its_constants_go_when_it_does(connected):
    api = Native(connected.address)
    gc.collect()
    before = api.memory_in_use()
    with tf.device(REMOTE):
        function = tf.function(lambda i: tf.gather(np.arange(1 << 20), i))
        assert function(tf.constant(7)).numpy() == 7
        assert api.memory_in_use() >= before + (8 << 20)
        del function
        gc.collect()
    eventually(lambda: api.memory_in_use() < before + (1 << 20))


def test_functions_with_control_flow_and_their_gradients():
    def program():
        weights = tf.Variable(sample((3, 3)) / 4)

        @tf.function
        def unrolled(x):
            for step in tf.range(4):
                x = tf.tanh(x @ weights) if step % 2 == 0 else x * 2
            return tf.reduce_sum(x)

        with tf.GradientTape() as tape:
            loss = unrolled(tf.constant(sample((2, 3))))
        return loss, tape.gradient(loss, weights)

    for got, want in on_both(program):
        assert_allclose(got, want, atol=1e-5)


def test_a_function_that_fails_changes_nothing():
    with tf.device(REMOTE):
        total = tf.Variable(1)

        @tf.function
        def spoil(by):
            return total.assign_add(5) // by

        with failing(tf.errors.InvalidArgumentError, "by zero"):
            spoil(tf.constant(0)).numpy()
        assert total.numpy() == 1


ACTIVATIONS = {
    "none": tf.identity,
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "elu": tf.nn.elu,
    "leaky": lambda x: tf.nn.leaky_relu(x, 0.3),
    "tanh": tf.tanh,
    "sigmoid": tf.sigmoid,
    "swish": lambda x: x * tf.sigmoid(x),
    "gelu": tf.nn.gelu,
    "approximate gelu": lambda x: tf.nn.gelu(x, approximate=True),
}


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_outside_the_scope_the_client_fuses_and_partitions(activation):
    def results(device):
        with tf.device(device):
            shapes = [(1, 5, 5, 3), (3, 3, 3, 3), (3,), (75, 3)]
            image, taps, bias, weights = (tf.Variable(sample(shape) / 3) for shape in shapes)

        @tf.function
        def network():
            x = activation(tf.nn.bias_add(tf.nn.conv2d(image, taps, 1, "SAME"), bias))
            x = tf.nn.conv2d(x, taps, 1, "SAME")
            x = tf.compat.v1.nn.fused_batch_norm(x, bias, bias, bias, bias**2, is_training=False)[0]
            return activation(tf.nn.bias_add(tf.reshape(tf.nn.relu(x), [1, 75]) @ weights, bias))

        return network().numpy()

    assert_allclose(results(REMOTE), results(LOCAL), rtol=1e-4, atol=1e-4)


def test_outside_the_scope_with_loops_and_branches():
    with tf.device(REMOTE):
        counter = tf.Variable(0)

    @tf.function
    def count():
        with tf.device(REMOTE):
            while counter < 10:
                counter.assign_add(3 if counter % 2 == 0 else 1)
            return counter * 2

    assert count().numpy() == 22
    assert (counter + 1).numpy() == 12


def test_reading_outside_the_scope_sees_what_was_queued_within_it():
    with tf.device(REMOTE):
        total, matrix = tf.Variable(0.0), tf.ones([300, 300])
    for round_ in range(1, 6):
        with tf.device(REMOTE):
            for _ in range(20):
                total.assign_add((matrix @ matrix)[0, 0], read_value=False)
        assert total.numpy() == round_ * 6000


def test_a_variable_of_the_client_is_refused_with_advice():
    with tf.device(LOCAL):
        local = tf.Variable(1.0)
    with tf.device(REMOTE):
        remote = tf.Variable(2.0)
    for function in (lambda: local + 1, lambda: remote + local):
        with failing(tf.errors.UnimplementedError, "within `with tf.device"), tf.device(REMOTE):
            tf.function(function, autograph=False)().numpy()


def test_a_tensor_that_the_daemon_would_have_to_fetch_is_refused_with_advice():
    with tf.device(REMOTE):
        remote = tf.Variable(1.0)

    @tf.function
    def mixed(x):
        with tf.device(LOCAL):
            x = tf.sin(x)
        return remote.assign_add(x)

    with failing(tf.errors.UnimplementedError, "within one `with tf.device"):
        mixed(tf.constant(1.0)).numpy()


def test_a_missing_op_is_named():
    with failing(tf.errors.UnimplementedError, "AudioSpectrogram"), tf.device(REMOTE):
        tf.raw_ops.AudioSpectrogram(input=tf.ones([8, 1]), window_size=4, stride=2).numpy()


PIPELINES = {
    "map and batch": lambda d: d.map(lambda x: x * 2, tf.data.AUTOTUNE).batch(4).prefetch(2),
    "shuffle": lambda d: d.shuffle(5, seed=1),
    "shuffle and repeat": lambda d: d.shuffle(20, seed=2).repeat(3).take(25),
    "shuffle once": lambda d: d.shuffle(4, seed=3, reshuffle_each_iteration=False),
    "zip": lambda d: Dataset.zip(d, d.skip(3)).map(lambda a, b: {"sum": a + b}),
    "cache": lambda d: d.filter(lambda x: x % 3 > 0).cache().enumerate(),
}


@pytest.mark.parametrize("pipeline", PIPELINES.values(), ids=PIPELINES)
def test_datasets_give_the_same_elements_in_each_epoch(pipeline):
    def program():
        dataset = pipeline(Dataset.from_tensor_slices(np.arange(10)))
        return dataset.cardinality(), list(dataset), list(dataset.as_numpy_iterator())

    for got, want in on_both(program):
        assert_array_equal(got, want, strict=True)


def test_options_are_merged():
    first, second = tf.data.Options(), tf.data.Options()
    first.deterministic, second.experimental_slack = False, True
    with tf.device(REMOTE):
        options = Dataset.range(3).with_options(first).take(2).with_options(second).options()
    assert (options.deterministic, options.experimental_slack) == (False, True)


def test_a_mapped_function_may_change_the_shape_of_a_variable():
    """TensorFlow leaves the order of the two open. Here it is that of the program."""
    with tf.device(REMOTE):
        variable = tf.Variable(tf.ones([1000]), shape=[None])
        rows = iter(Dataset.range(9).map(lambda _: variable.assign([1.0])))

        @tf.function
        def step():
            next(rows)
            return tf.reduce_sum(variable * 2)

        for _ in range(6):
            variable.assign(tf.ones([1000]))
            assert step().numpy() == 2


def test_the_end_of_a_dataset_takes_back_no_step():
    with tf.device(REMOTE):
        steps, seen = tf.Variable(0), tf.Variable(0)
        list(Dataset.range(5).map(lambda _: seen.assign_add(1)).batch(2, drop_remainder=True))
        assert seen.numpy() == 5
        rows = iter(Dataset.range(14))

        @tf.function
        def train():
            for _ in tf.range(3):
                next(rows)
                steps.assign_add(1)

        for _ in range(4):
            train()
        with failing(tf.errors.OutOfRangeError, "End of sequence"):
            train()
        assert steps.numpy() == 14


@pytest.mark.parametrize("how", ["map", "flat_map"])
def test_a_dataset_that_reads_itself_is_stopped(how):
    with tf.device(REMOTE):
        home = tf.raw_ops.VarHandleOp(dtype=tf.variant, shape=(), shared_name=how)

        def stored(_):
            variant = tf.raw_ops.ReadVariableOp(resource=home, dtype=tf.variant)
            inner = tf.data.experimental.from_variant(variant, tf.TensorSpec((), tf.int64))
            return inner.get_single_element() if how == "map" else inner

        dataset = getattr(Dataset.range(1), how)(stored)
        tf.raw_ops.AssignVariableOp(resource=home, value=tf.data.experimental.to_variant(dataset))
        with failing(tf.errors.ResourceExhaustedError, "400 deep"):
            dataset.get_single_element().numpy()


def test_a_mapped_function_may_have_an_iterator():
    def program():
        return list(Dataset.range(3).map(lambda x: next(iter(Dataset.range(x, 9)))))

    assert [(got, want) for got, want in on_both(program)] == [(0, 0), (1, 1), (2, 2)]


def test_a_mapped_function_may_read_another_iterator():
    def program():
        others = iter(Dataset.range(10, 20))
        return list(Dataset.range(3).map(lambda x: x + next(others)))

    assert [(got, want) for got, want in on_both(program)] == [(10, 10), (12, 12), (14, 14)]


def draw(*_):
    return tf.random.uniform([], 0, 10**6, tf.int32, seed=3)


def twice(function):
    traced = tf.function(function, autograph=False)
    return traced(), traced()


SEEDED_USES = {
    "epochs": lambda d: [list(d), list(d)],
    "repeat": lambda d: list(d.repeat(2)),
    "zip": lambda d: list(Dataset.zip(d, d)),
    "concatenate": lambda d: list(d.concatenate(d)),
    "two iterators": lambda d: [next(each) for each in [iter(d), iter(d)] * 2],
    "flat_map": lambda d: list(Dataset.range(2).flat_map(lambda _: d)),
    "reduce": lambda d: twice(lambda: d.reduce(0, lambda total, x: total + x + 2 * draw())),
    "single element": lambda d: twice(lambda: d.take(1).get_single_element()),
}


@pytest.mark.parametrize("use", SEEDED_USES)
def test_a_seeded_op_in_a_mapped_function(use):
    got, want = zip(*on_both(lambda: SEEDED_USES[use](Dataset.range(2).map(draw))), strict=True)
    assert_array_equal(got, want)


def test_a_call_outside_the_scope_does_not_overtake_a_long_queue():
    @tf.function
    def set_late():
        end = tf.timestamp() + 11
        while tf.timestamp() < end:
            pass
        variable.assign(2)

    with tf.device(REMOTE):
        variable = tf.Variable(1)
    read = tf.function(lambda: variable + 0)
    assert read().numpy() == 1
    with tf.device(REMOTE):
        set_late()
    assert read().numpy() == 2


def test_a_seeded_op_goes_on_after_a_thousand_others():
    def program():
        first = tf.random.uniform([2], seed=31)
        for _ in range(1300):
            tf.random.uniform([])
        return first, tf.random.uniform([2], seed=31)

    for got, want in on_both(program):
        assert_array_equal(got, want)


def test_a_function_loops_over_a_dataset():
    def program():
        seen = tf.Variable(0, dtype=tf.int64)
        dataset = Dataset.range(10).map(lambda x: x + seen.assign_add(1))

        @tf.function
        def total(source):
            result = tf.constant(0, tf.int64)
            for x in source:
                result += x
            return result

        return total(dataset), total(iter(dataset)), seen.read_value()

    for got, want in on_both(program):
        assert got == want


@pytest.mark.parametrize("source", ["arrays", "dataset"])
def test_keras_fits_evaluates_and_predicts(source):
    x, y = sample((50, 6, 6, 1)), sample((50,), np.int32, 0, 3)

    def program():
        layers = keras.layers
        stack = [layers.Conv2D(4, 3, activation="relu"), layers.BatchNormalization()]
        stack += [layers.Flatten(), layers.Dropout(0.1), layers.Dense(3, "softmax")]
        model = keras.Sequential([keras.Input(x.shape[1:]), *stack])
        model.compile("sgd", "sparse_categorical_crossentropy", metrics=["accuracy"])
        data = {"x": x, "y": y, "batch_size": 16}
        if source == "dataset":
            data = {"x": Dataset.from_tensor_slices((x, y)).shuffle(50, seed=1).batch(16)}
        history = model.fit(**data, epochs=2, validation_data=(x, y), shuffle=False, verbose=0)
        return history.history, model.evaluate(x, y, verbose=0), model.predict(x, verbose=0)

    for got, want in on_both(program):
        assert_allclose(got, want, atol=1e-4)


def test_keras_learns_from_arrays_that_it_shuffles():
    x = sample((256, 4))
    with tf.device(REMOTE):
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(0.05), "mse")
        losses = model.fit(x, x.sum(1), epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 100


def test_a_hundred_thousand_ops_leave_memory_flat(connected, bin_dir):
    if is_sanitized(bin_dir):
        pytest.skip("a sanitizer keeps freed memory")

    def resident_after(count):
        with tf.device(REMOTE):
            x = one = tf.ones([256])
            for step in range(count):
                x = tf.raw_ops.AddV2(x=x, y=one)
                # Or the client would queue without end.
                if step % 500 == 0:
                    assert x.numpy()[0] == step + 2
            assert x.numpy()[0] == count + 1
        return resident_at_rest(connected.process)

    early = resident_after(10_000)
    assert resident_after(100_000) < early + (4 << 20)


def test_after_clearing_an_error_the_next_names_its_own_op():
    with tf.device(REMOTE):
        values, index, zero = tf.Variable([1, 2, 3]), tf.constant([7]), tf.constant([0])
    failures = {
        "Gather": lambda: tf.gather(values, index),
        "FloorDiv": lambda: index // zero,
        "FloorMod": tf.function(lambda: index % zero, autograph=False),
    }
    for name, fail in [*failures.items()] * 3:
        with failing(tf.errors.InvalidArgumentError, name), tf.device(REMOTE):
            (fail() + index).numpy()
