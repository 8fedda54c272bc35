"""Elementwise ops and reductions: what fuses, simplifies or repeats."""

import math

import tensorflow as tf

from .builder import LARGEST_FLOAT, broadcast, raw

# Each with the magnitude of its result, given that of its operand.
SMOOTH = [
    (tf.tanh, lambda m: 1),
    (tf.sigmoid, lambda m: 1),
    (tf.sin, lambda m: 1),
    (tf.cos, lambda m: 1),
    (tf.math.erf, lambda m: 1),
    (tf.square, lambda m: m * m),
    (tf.nn.softplus, lambda m: m + 1),
    (tf.nn.softsign, lambda m: 1),
    (tf.nn.elu, lambda m: max(m, 1)),
    (lambda x: x * tf.sigmoid(x), lambda m: m),
    (lambda x: tf.exp(-tf.square(x)), lambda m: 1),
    (lambda x: tf.sqrt(x * x + 1), lambda m: m + 1),
    (lambda x: tf.math.rsqrt(x * x + 0.5), lambda m: 2),
    (lambda x: tf.math.log(x * x + 1), lambda m: m + 1),
    (lambda x: tf.math.reciprocal(x * x + 1), lambda m: 1),
    (lambda x: tf.pow(x, 2), lambda m: m * m),
    (lambda x: tf.pow(x, 3), lambda m: m**3),
    (lambda x: tf.nn.gelu(x, approximate=True), lambda m: m),
]
# Continuous, with a gradient that is not.
KINKED = [
    tf.nn.relu,
    tf.abs,
    lambda x: tf.nn.relu6(x * 4) / 4,
    lambda x: tf.clip_by_value(x, -0.5, 1.25),
    lambda x: tf.where(x > 0, x, -x),
    lambda x: x * tf.cast(x < 0, x.dtype),
]
COMPARISONS = [raw.Less, raw.LessEqual, raw.Greater, raw.GreaterEqual, raw.Equal, raw.NotEqual]


def may_kink(b, *values):
    return not b.differentiating or all(value.exact for value in values)


def unary(b, x=None):
    x = x or b.pick()
    if b.chance(0.1):
        return b.keep(x.moved(-x.tensor, x.shape))
    if b.chance(0.35) and may_kink(b, x):
        return b.keep(x.moved(b.rng.choice(KINKED)(x.tensor), x.shape))
    function, magnitude = b.rng.choice(SMOOTH)
    return b.add(function(x.tensor), x.shape, magnitude(x.magnitude))


def binary(b, x=None, y=None):
    x = x or b.pick()
    y = y or b.partner(x.shape)
    if b.chance(0.5):
        x, y = y, x
    total, exact = x.magnitude + y.magnitude, x.exact and y.exact
    choices = [
        (raw.AddV2, total, exact),
        (raw.Sub, total, exact),
        (raw.Mul, x.magnitude * y.magnitude, False),
    ] * 3
    choices += [
        (raw.SquaredDifference, total**2, False),
        (lambda x, y: x / (y * y + 1), x.magnitude, False),
    ]
    if may_kink(b, x, y):
        larger = max(x.magnitude, y.magnitude)
        choices += [(raw.Maximum, larger, exact), (raw.Minimum, larger, exact)]
    if x.shape == y.shape:
        choices.append((lambda x, y: tf.add_n([x, y, x]), total + x.magnitude, exact))
    op, magnitude, exact = b.rng.choice(choices)
    return b.add(op(x=x.tensor, y=y.tensor), broadcast(x.shape, y.shape), magnitude, exact)


def chain(b, x=None):
    """Keeps the shape."""
    x = x or b.pick()
    for _ in range(b.rng.randint(1, 5)):
        y = b.operand(b.broadcastable_to(x.shape)) if b.chance(0.6) else None
        x = b.tamed(binary(b, x, y) if y else unary(b, x))
    return x


def neutral(b):
    """An op with zeros or ones, which may change nothing, or only the shape, or the sign."""
    x = b.pick(b.rng.choice([b.real, b.real, tf.int32]))
    shape = b.rng.choice([(), x.shape, b.broadcastable_to(x.shape), (1, *x.shape), (3, *x.shape)])
    if not b.fits(shape):
        shape = ()
    op, number = b.rng.choice([(raw.Mul, 1), (raw.Mul, 0), (raw.AddV2, 0), (raw.Sub, 0)])
    operands = [x.tensor, tf.fill(b.sizes_of(shape), b.scalar(number, x.dtype))]
    b.rng.shuffle(operands)
    result = op(x=operands[0], y=operands[1])
    if x.dtype.is_floating and b.chance(0.3):
        result = result / 1
    b.keep(x.moved(result, broadcast(x.shape, shape)))


def near_duplicates(b):
    """Two ops that are the same, or differ only in an attribute or in their operands' order."""
    x = b.pick()
    y = b.operand(x.shape)
    forms = [lambda: x.tensor - y.tensor, lambda: y.tensor - x.tensor, lambda: y.tensor + x.tensor]
    if b.chance(0.4) and may_kink(b, x):
        forms = [lambda slope=slope: tf.nn.leaky_relu(x.tensor, slope) for slope in (0.25, 0.5)]
    for form in b.rng.choices(forms, k=2):
        b.add(form(), x.shape, x.magnitude + y.magnitude)


def integer(b):
    x = b.pick(tf.int32)
    y = b.partner(x.shape, tf.int32)
    total = x.magnitude + y.magnitude
    op, magnitude = b.rng.choice(
        [
            (tf.add, total),
            (tf.subtract, total),
            (tf.multiply, x.magnitude * y.magnitude),
            (tf.maximum, total),
            (lambda x, y: tf.minimum(-x, tf.square(y)), x.magnitude),
            (lambda x, y: x // (2 * y + 1), x.magnitude),
            (lambda x, y: x % (tf.abs(y) + 1), total),
            (lambda x, y: tf.truncatediv(x, 2 * y + 1), x.magnitude),
        ]
    )
    b.add(op(x.tensor, y.tensor), broadcast(x.shape, y.shape), magnitude)


def exact_value(b, dtype):
    def accepts(value):
        return value.dtype == dtype and value.exact and value.magnitude <= LARGEST_FLOAT

    return b.find(accepts) or b.source(b.new_shape(), dtype, exact=True)


def comparison(b):
    x = exact_value(b, b.real) if b.chance(0.7) else b.pick(tf.int32)
    y = b.partner(x.shape, x.dtype, exact=x.dtype.is_floating)
    result = b.rng.choice(COMPARISONS)(x=x.tensor, y=y.tensor)
    return b.add(result, broadcast(x.shape, y.shape), 1)


def logic(b):
    x = comparison(b) if b.chance(0.5) else b.pick(tf.bool)
    y = b.partner(x.shape, tf.bool)
    op = b.rng.choice([tf.logical_and, tf.logical_or, tf.not_equal, lambda x, y: ~x & y])
    b.add(op(x.tensor, y.tensor), broadcast(x.shape, y.shape), 1)


def select(b):
    dtype = b.any_dtype()
    if b.chance(0.25):
        # The older op matches a vector of conditions with rows, where broadcasting takes columns.
        x = b.pick(dtype)
        y, condition = b.operand(x.shape, dtype), b.operand(x.shape[:1], tf.bool)
        result, shape = raw.Select(condition=condition.tensor, x=x.tensor, y=y.tensor), x.shape
    else:
        condition = comparison(b) if b.chance(0.6) else b.pick(tf.bool)
        x = b.partner(condition.shape, dtype)
        y = b.partner(broadcast(condition.shape, x.shape), dtype)
        result = tf.where(condition.tensor, x.tensor, y.tensor)
        shape = broadcast(condition.shape, x.shape, y.shape)
    b.add(result, shape, max(x.magnitude, y.magnitude), x.exact and y.exact)


def cast(b):
    other_real = tf.float64 if b.real == tf.float32 else tf.float32
    kind = b.rng.choice(["to real", "to real", "from real", "round", "there and back"])
    if kind == "to real":
        x = b.pick(b.rng.choice([tf.int32, tf.bool]))
        result = tf.cast(x.tensor, b.real)
    elif kind == "from real":
        x = exact_value(b, b.real)
        result = tf.cast(x.tensor, b.rng.choice([tf.int32, tf.bool]))
    elif kind == "round":
        x = exact_value(b, b.real)
        result = b.rng.choice([tf.floor, tf.math.ceil, tf.round, tf.sign])(x.tensor)
    elif b.real == tf.float32 and b.chance(0.5):
        x = b.pick()
        result = tf.cast(tf.cast(x.tensor, other_real) * 2, b.real)
    else:
        x = exact_value(b, b.real)
        between = b.rng.choice([tf.int32, tf.bool, *[other_real] * (not b.differentiating)])
        result = tf.cast(tf.cast(x.tensor, between), b.real)
    b.add(result, x.shape, 2 * x.magnitude, x.exact)


def reduction(b, x=None, keep_dims=None):
    x = x or b.pick(b.any_dtype())
    every = list(range(x.rank))
    some = [axis for axis in every if b.chance(0.5)]
    axes = b.rng.choice([every[-1:], every[-1:], every[:1], every[:-1], every, some])
    keep_dims = b.chance(0.5) if keep_dims is None else keep_dims
    reduced = [x.shape[axis] for axis in axes]
    if x.dtype == tf.bool:
        op = b.rng.choice([raw.Any, raw.All])
    elif b.may_be_empty(reduced):
        op = raw.Sum
    else:
        op = b.rng.choice([raw.Sum, raw.Sum, raw.Mean, *[raw.Max, raw.Min] * may_kink(b, x)])
    written = [axis - x.rank if b.chance(0.3) else axis for axis in axes]
    result = op(input=x.tensor, axis=tf.constant(written, tf.int32), keep_dims=keep_dims)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    if not keep_dims:
        shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
    terms = max(b.count(reduced), 1) if op is raw.Sum else 1
    return b.add(result, shape, x.magnitude * terms, x.exact and op is not raw.Mean)


def reduce_and_reuse(b):
    """If the shape is square, a row's result may come back along a column."""
    x = b.pick()
    reduced = b.tamed(reduction(b, x, keep_dims=b.chance(0.6)))
    if b.fits(broadcast(x.shape, reduced.shape)):
        binary(b, x, b.tamed(unary(b, reduced)) if b.chance(0.4) else reduced)


def normalization(b):
    x = b.pick()
    if x.rank == 0 or b.may_be_empty(x.shape):
        return
    axis = b.rng.choice([-1, -1, 0])
    kind = b.rng.choice(["layer", "softmax", "softmax by hand"])
    if kind == "layer":
        mean, variance = tf.nn.moments(x.tensor, [axis], keepdims=True)
        result = (x.tensor - mean) * tf.math.rsqrt(variance + 0.25)
        b.add(result, x.shape, min(2 * x.magnitude, math.sqrt(b.count([x.shape[axis]]))))
    elif kind == "softmax":
        b.add(tf.nn.softmax(x.tensor), x.shape, 1)
    else:
        largest = tf.stop_gradient(tf.reduce_max(x.tensor, axis, keepdims=True))
        powers = tf.exp(x.tensor - largest)
        b.add(powers / tf.reduce_sum(powers, axis, keepdims=True), x.shape, 1)


ACTIONS = {
    unary: 4,
    binary: 8,
    chain: 3,
    neutral: 2,
    near_duplicates: 1,
    integer: 2,
    logic: 1,
    select: 2,
    cast: 2,
    reduction: 4,
    reduce_and_reuse: 3,
    normalization: 1,
}
