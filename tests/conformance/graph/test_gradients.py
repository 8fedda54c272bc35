"""The daemon's gradients of whole programs, against TensorFlow's and finite differences."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.python.framework.function import Defun

from tests.conformance.ops.cases.case import sample
from tests.harness.gradients import assert_like_differences, by_client, by_daemon

v1 = tf.compat.v1
X, Y = sample((3, 3), np.float64, 0.2, 1.2), sample((3, 3), np.float64, -1, 1, seed=1)


def nested_calls(x, y):
    inner = tf.function(lambda a, b: (tf.sin(a) @ b, tf.argmax(a), a * 2))
    outer = tf.function(lambda a, b: inner(a, b)[0] * inner(b, b)[2])
    return outer(x, y) + outer(y, x), x


def branches(x, y):
    def choose(sign):
        return tf.cond(x[0, 0] * sign > 0, lambda: tf.exp(x) @ y, lambda: tf.cos(x))

    picks = [
        tf.switch_case(tf.rank(x) - i, [lambda: x * y, lambda: y, lambda: x**3]) for i in (0, 1, 2)
    ]
    return choose(1) + choose(-1) ** 2, picks


def loop(x, y):
    """The gradient passes from one value to the next, and one value is not used afterwards."""
    start = [0, x, tf.ones_like(x), tf.zeros_like(x)]
    _, _, _, last = tf.while_loop(
        lambda i, *_: i < 5, lambda i, a, b, c: (i + 1, tf.tanh(a @ y), a * b, b + c * c / 9), start
    )
    return last


def loop_that_does_not_run(x, y):
    return tf.while_loop(lambda a: tf.size(a) < 0, lambda a: [a * y], [x])


def loop_that_grows(x, y):
    return tf.while_loop(
        lambda a: tf.shape(a)[0] < 20,
        lambda a: [tf.concat([a, tf.sin(a @ y)], 0)],
        [x],
        [tf.TensorShape([None, 3])],
    )


def loops_and_branches_in_loops(x, y):
    def step(i, a):
        _, b = tf.while_loop(lambda j, _: j < i, lambda j, b: (j + 1, tf.sin(b) * y + x), [0, a])
        return i + 1, tf.cond(i % 2 < 1, lambda: b * a, lambda: b @ x / 3)

    return tf.while_loop(lambda i, _: i < 4, step, [0, x])[1]


def scan(x, y):
    return tf.scan(lambda state, row: tf.tanh(tf.linalg.matvec(y, state) + row), x, y[0])


def lists(x, y):
    items = tf.TensorArray(x.dtype, 0, dynamic_size=True, infer_shape=False, element_shape=[3])
    items = items.unstack(x).write(4, y[0]).write(3, y[1] * x[0]).scatter([0, 2], y[1:])
    return items.stack(), items.gather([4, 1]), items.concat(), items.read(1)


def pushes(x, y):
    ops = tf.raw_ops
    items = ops.TensorListFromTensor(tensor=x, element_shape=[3])
    items = ops.TensorListPushBack(input_handle=items, tensor=y[0] * x[1])
    items, last = ops.TensorListPopBack(
        input_handle=items, element_shape=[3], element_dtype=x.dtype
    )
    _, other = ops.TensorListPopBack(input_handle=items, element_shape=[3], element_dtype=x.dtype)
    return last * other


def attention(x, y):
    weights = tf.nn.softmax(tf.einsum("...qd,...kd->...qk", x[None], tf.stack([y, x])))
    return tf.einsum("bqk,kd->qb", weights, y), tf.einsum("ii,jk->j", x, y)


def elementwise(x, y):
    smooth = [tf.tanh, tf.sigmoid, tf.sqrt, tf.math.rsqrt, tf.math.reciprocal, tf.nn.softplus]
    kinked = [tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.selu, tf.nn.leaky_relu, tf.nn.softsign]
    return [f(x) * y for f in smooth] + [f(y) ** 2 * x for f in kinked] + [x**y / x[0]]


def matrices(x, y):
    square = x @ tf.transpose(x) + tf.eye(3, dtype=x.dtype)
    solved = tf.linalg.solve(square, y), tf.linalg.inv(square), tf.linalg.cholesky(square)
    return *solved, tf.linalg.det(y), tf.matmul(x, y, transpose_a=True, transpose_b=True)


def network(x, y):
    image = tf.nn.conv2d(tf.reshape(x, (1, 3, 3, 1)), tf.reshape(y, (3, 1, 1, 3)), 1, "SAME")
    pooled = tf.nn.avg_pool2d(image, 2, 1, "VALID") * tf.nn.max_pool2d(image, 2, 1, "VALID")
    logits = tf.reshape(tf.nn.bias_add(pooled, y[0]), (4, 3))
    sparse = tf.nn.sparse_softmax_cross_entropy_with_logits([0, 2, 1, 1], logits)
    return sparse**2, tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(x), y)


PROGRAMS = [nested_calls, branches, loop, loop_that_does_not_run, loop_that_grows]
PROGRAMS += [loops_and_branches_in_loops, scan, lists, pushes, attention, elementwise]
PROGRAMS += [matrices, network]


def fed_inputs():
    feed = {v1.placeholder(tf.float64, (3, 3)): value for value in (X, Y)}
    return list(feed), feed


@pytest.mark.parametrize("program", PROGRAMS)
def test_like_tensorflow(session, program):
    inputs, feed = fed_inputs()
    ours = by_daemon(program, inputs)
    with v1.Session() as local:
        want = local.run(by_client(program, inputs), feed)
    for _ in range(3):
        assert_allclose(session.run(ours, feed), want, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("program", PROGRAMS)
def test_like_finite_differences(session, program):
    assert_like_differences(session, program, [X, Y])


@pytest.mark.parametrize("program", PROGRAMS)
def test_second_derivatives(session, program):
    assert_like_differences(session, lambda x, y: by_daemon(program, [x, y]), [X, Y])


def test_an_item_that_is_gathered_twice_gets_both_gradients(session):
    def program(x):
        return tf.TensorArray(x.dtype, 3).unstack(x).gather([2, 0, 2])

    assert_like_differences(session, program, [X])


def test_clipping_also_where_the_bounds_cross(session):
    def program(x, low, high):
        return tf.raw_ops.ClipByValue(t=x, clip_value_min=low, clip_value_max=high)

    assert_like_differences(session, program, [sample((40,), np.float64, seed=i) for i in range(3)])


def test_variables(session):
    table, unused = tf.Variable(X), tf.Variable(Y)

    def program(x):
        _, a = tf.while_loop(
            lambda i, _: i < 3, lambda i, a: (i + 1, a * tf.gather(table, i)), [0, x]
        )
        b = tf.cond(x[0, 0] > 5, lambda: x * unused, lambda: x @ table)
        picked = tf.gather(table, [[0], [2], [2]], batch_dims=1), table.gather_nd([[1, 2], [1, 2]])
        return a * b, tf.gather(table, [2, 0, 2]), picked

    (x, _), feed = fed_inputs()
    with v1.Session() as local:
        for each in (local, session):
            each.run(v1.global_variables_initializer())
        want = local.run(by_client(program, [x], [table, unused]), feed)
    assert_allclose(session.run(by_daemon(program, [x], [table, unused]), feed), want, rtol=1e-10)


def test_a_keras_model(session):
    layers = keras.layers
    with tf.init_scope():
        tokens = keras.Input((6,), dtype="int32")
        x = layers.Embedding(11, 8)(tokens)
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
        x = layers.BatchNormalization()(layers.Conv1D(5, 3, activation="gelu")(x))
        model = keras.Model(tokens, layers.Dense(3, "softmax")(layers.LSTM(4)(x)))

    def program():
        return model(tf.constant(sample((2, 6), np.int32, 0, 11)))

    variables = tf.function(program).get_concrete_function().variables
    with v1.Session() as local:
        local.run(v1.global_variables_initializer())
        for variable, value in zip(variables, local.run(variables), strict=True):
            variable.load(value, session)
        want = local.run(by_client(program, [], variables))
    for ours, theirs in zip(session.run(by_daemon(program, [], variables)), want, strict=True):
        assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)


def test_a_library_gives_a_function_its_gradient(session):
    tenfold = Defun(tf.float32, tf.float32, func_name="tenfold")(lambda x, dy: 10 * dy)
    square = Defun(tf.float32, func_name="square", grad_func=tenfold)(lambda x: x * x)
    cube, x = Defun(tf.float32, func_name="cube")(lambda t: square(t) * t), tf.constant(3.0)
    assert session.run(tf.gradients(cube(x), x)) == [39]


def test_what_has_no_gradient_is_named(session):
    @tf.custom_gradient
    def clipped(x):
        return x * 1, lambda dy: tf.clip_by_value(dy, -1, 1)

    def zeta(x):
        return tf.raw_ops.Zeta(x=x, q=x, name="odd")

    x = tf.constant(2.0)
    with pytest.raises(tf.errors.UnimplementedError, match=r"'odd'.*Zeta has no gradient"):
        session.run(by_daemon(zeta, [x]))
    with pytest.raises(tf.errors.UnimplementedError, match=r"CustomGradient.*only the client"):
        session.run(by_daemon(clipped, [x]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="forbids a gradient: no way"):
        session.run(by_daemon(lambda t: tf.raw_ops.PreventGradient(input=t, message="no way"), [x]))
    assert session.run(by_daemon(lambda t: t * tf.stop_gradient(zeta(t)) * 0 + t, [x])) == [1]
