"""Matrix products and convolutions, with the ops before and after them that they may absorb."""

import math

import tensorflow as tf

from .arithmetic import binary
from .builder import BATCH, GRAIN, Distribution, broadcast, power_of_two_above, raw
from .views import permuted

EQUATIONS = [
    "ab,bc->ac",
    "ab,cb->ca",
    "abc,cd->abd",
    "abc,cde->abde",
    "abcd,cde->abe",
    "abc,acd->abd",
    "abc,adc->dab",
    "aecd,abcd->acbe",
    "acbe,aecd->abcd",
    "ab,b->a",
    "ab,ab->a",
    "a,b->ab",
    "abc,bd->da",
]
ACTIVATIONS = [
    tf.nn.relu,
    tf.nn.relu,
    tf.nn.relu6,
    lambda x: tf.clip_by_value(x, -1, 1.5),
    lambda x: tf.minimum(tf.maximum(x, 0), 2),
    lambda x: tf.maximum(tf.minimum(x, -1), 1),
    lambda x: raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=6),
    lambda x: tf.nn.leaky_relu(x, 0.25),
]


def weight_scale(terms):
    return 2 / power_of_two_above(math.sqrt(max(terms, 1)))


def weights(b, shape, terms):
    """Sums of `terms` products with them are a few times the other operand."""
    scale = weight_scale(terms)
    grain = scale * GRAIN if b.differentiating else None
    return b.draw(Distribution(tuple(shape), b.real, -2 * scale, 2 * scale, grain))


def maybe_transposed(b, shape, make):
    """`make` gives a value of any shape. The result has this one."""
    if len(shape) < 2 or b.chance(0.7):
        return make(tuple(shape))
    order = b.rng.sample(range(len(shape)), len(shape))
    stored = [shape[order.index(axis)] for axis in range(len(shape))]
    return permuted(b, make(tuple(stored)), order)


def per_channel(b, y, low=-2, high=2):
    return b.draw(Distribution(y.shape[-1:], b.real, low, high))


def bias(b, y):
    term = per_channel(b, y)
    if y.rank > 1 and b.chance(0.6):
        result = tf.nn.bias_add(y.tensor, term.tensor)
    else:
        result = y.tensor + term.tensor if b.chance(0.5) else term.tensor + y.tensor
    return b.add(result, y.shape, y.magnitude + 2)


def batch_norm(b, y):
    scale, offset, mean = (per_channel(b, y, -1, 1).tensor for _ in range(3))
    variance = per_channel(b, y, 0.5, 2).tensor
    if y.rank == 4 and b.real == tf.float32 and not b.may_be_empty(y.shape) and b.chance(0.5):
        result = raw.FusedBatchNormV3(
            x=y.tensor, scale=scale, offset=offset, mean=mean, variance=variance, is_training=False
        ).y
    else:
        result = tf.nn.batch_normalization(y.tensor, mean, variance, offset, scale, 1e-3)
    return b.add(result, y.shape, y.magnitude + 2)


def residual(b, y):
    other = b.operand(y.shape if b.chance(0.7) else b.broadcastable_to(y.shape))
    if b.chance(0.3):
        return binary(b, y, other)
    result = y.tensor + other.tensor if b.chance(0.5) else other.tensor + y.tensor
    return b.add(result, y.shape, y.magnitude + other.magnitude)


def activation(b, y):
    return b.add(b.rng.choice(ACTIVATIONS)(y.tensor), y.shape, y.magnitude)


def finish(b, product, shape, x, terms):
    """Adds an epilogue to the product of `x` and some `weights`."""
    y = b.add(product, shape, 2 * x.magnitude)
    if y.rank == 0 or y.shape[-1] is BATCH:
        return y
    if b.differentiating and x.exact and b.chance(0.7):
        # The sums lie on a grid. Half a step off it, rounding cannot take one across a kink.
        half_step = GRAIN * GRAIN * weight_scale(terms) / 2
        offsets = b.source(y.shape[-1:], exact=True).tensor + half_step
        return activation(b, b.add(y.tensor + offsets, shape, y.magnitude + 2))
    steps = [step for step in (bias, batch_norm, residual, activation) if b.chance(0.5)]
    if b.chance(0.25):
        b.rng.shuffle(steps)
    for step in steps:
        if step is not activation or not b.differentiating:
            y = step(b, y)
    return y


def matmul(b):
    rank = b.rng.choice([2, 2, 2, 3, 4])
    x = b.pick(rank=rank) if b.chance(0.7) else maybe_transposed(b, b.new_shape(rank), b.operand)
    flip_x, flip_w = b.chance(0.3), b.chance(0.3)
    rows, depth = x.shape[:-3:-1] if flip_x else x.shape[-2:]
    columns = b.rng.choice([*b.sizes, b.rng.choice([1, 16, 48, 100])])
    stack = b.broadcastable_to(x.shape[:-2]) if b.chance(0.8) else (2, *x.shape[:-2])
    stored = (*stack, columns, depth) if flip_w else (*stack, depth, columns)
    shape = (*broadcast(x.shape[:-2], stack), rows, columns)
    if not (b.fits(shape) and b.fits(stored)):
        return
    terms = b.count([depth])
    w = maybe_transposed(b, stored, lambda shape: weights(b, shape, terms))
    if b.chance(0.2):
        # The weights on the left.
        product = tf.matmul(w.tensor, x.tensor, not flip_w, not flip_x)
        shape = (*shape[:-2], columns, rows)
    else:
        product = tf.matmul(x.tensor, w.tensor, flip_x, flip_w)
    y = finish(b, product, shape, x, terms)
    if b.chance(0.15):
        permuted(b, y, b.rng.sample(range(y.rank), y.rank))


def gram(b):
    """Both operands are one value."""
    x, flip = b.pick(rank=2), b.chance(0.5)
    side, depth = x.shape[::-1] if flip else x.shape
    if b.fits((side, side)):
        product = tf.matmul(x.tensor, x.tensor, flip, not flip)
        b.add(product, (side, side), x.magnitude**2 * max(b.count([depth]), 1) / 2)


def einsum(b):
    equation = b.rng.choice(EQUATIONS)
    left, right, out = equation.replace("->", ",").split(",")
    x = b.pick(rank=len(left))
    sizes = {letter: b.rng.choice([*b.sizes, 2, 5]) for letter in right}
    sizes |= dict(zip(left, x.shape, strict=True))
    stored, shape = ([sizes[letter] for letter in letters] for letters in (right, out))
    if not (b.fits(shape) and b.fits(stored)):
        return
    terms = b.count([size for letter, size in sizes.items() if letter not in out])
    # Along an axis that the weights lack, the terms do not cancel.
    terms *= b.count([sizes[letter] for letter in left if letter not in right + out])
    w = maybe_transposed(b, stored, lambda shape: weights(b, shape, terms))
    finish(b, raw.Einsum(inputs=[x.tensor, w.tensor], equation=equation), shape, x, terms)


def image(b):
    def accepts(value):
        is_image = value.rank == 4 and all(value.shape[1:]) and value.shape[3] <= 128
        return is_image and value.dtype == b.real and not b.may_be_empty(value.shape)

    if b.chance(0.6) and (found := b.find(accepts)):
        return found
    if b.chance(0.3):
        channels, sides = b.rng.choice([16, 24, 32, 33, 64, 128]), range(6, 31)
    else:
        channels, sides = b.rng.choice([1, 3, 4, 6, 8, 17]), range(1, 13)
    shape = (BATCH, b.rng.choice(sides), b.rng.choice(sides), channels)
    if b.count(shape) > 40_000 or b.may_be_empty(shape) or b.chance(0.3):
        shape = (1, *shape[1:])
    return maybe_transposed(b, shape, b.source)


def padded(b, x):
    """Mostly in the one way that a convolution can take over."""
    amounts = [(b.rng.randint(0, 2), b.rng.randint(0, 2)) for _ in range(2)]
    amounts = [(0, 0), *amounts, (0, int(b.chance(0.1)))]
    result = tf.pad(x.tensor, amounts, constant_values=int(b.chance(0.15)))
    grown = [size + sum(pair) for size, pair in zip(x.shape[1:], amounts[1:], strict=True)]
    return b.keep(x.moved(result, [x.shape[0], *grown]))


def window(b, x, depthwise):
    """The filter's height and width, and the attributes that place it."""
    sides = b.rng.choice([(3, 3), (3, 3), (3, 3), (1, 1), (1, 1), (5, 5), (2, 3), (1, 4), (7, 1)])
    strides = b.rng.choice([(1, 1), (1, 1), (1, 1), (1, 1), (2, 2), (2, 2), (3, 3), (1, 2)])
    dilations = b.rng.choice([(1, 1), (1, 1), (1, 1), (1, 1), (2, 2), (1, 3)])
    # TensorFlow's CPU kernels go no further.
    if depthwise:
        strides = (strides[0], strides[0])
    if depthwise or b.differentiating:
        dilations = (1, 1)
    attrs = {"strides": [1, *strides, 1], "dilations": [1, *dilations, 1]}
    spans = [(side - 1) * dilation + 1 for side, dilation in zip(sides, dilations, strict=True)]
    if b.chance(0.5) or spans[0] > x.shape[1] or spans[1] > x.shape[2]:
        return sides, attrs | {"padding": "SAME"}
    if b.chance(0.6):
        return sides, attrs | {"padding": "VALID"}
    amounts = [b.rng.randrange(span) for span in spans for _ in range(2)]
    return sides, attrs | {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *amounts, 0, 0]}


def convolution(b):
    x = image(b)
    if b.chance(0.3):
        x = padded(b, x)
    channels, depthwise = x.shape[3], b.chance(0.3)
    sides, attrs = window(b, x, depthwise)
    if depthwise:
        op, depths = raw.DepthwiseConv2dNative, (channels, b.rng.choice([1, 1, 1, 2]))
        terms = math.prod(sides)
    else:
        divisors = [n for n in (2, 3, 4, channels) if channels % n == 0]
        groups = b.rng.choice(divisors) if b.chance(0.2) and not b.differentiating else 1
        filters = b.rng.choice([channels, channels, 1, 5, 16, 40])
        op, depths = raw.Conv2D, (channels // groups, math.ceil(filters / groups) * groups)
        terms = math.prod(sides) * depths[0]
    w = maybe_transposed(b, sides + depths, lambda shape: weights(b, shape, terms))
    product = op(input=x.tensor, filter=w.tensor, **attrs)
    finish(b, product, (x.shape[0], *product.shape[1:]), x, terms)


def transposed_convolution(b):
    x, stride, side = image(b), b.rng.choice([1, 2]), b.rng.choice([1, 2, 3, 3])
    shape = (x.shape[0], x.shape[1] * stride, x.shape[2] * stride, b.rng.choice([1, 3, 16]))
    if not b.fits(shape):
        return
    terms = side * side * x.shape[3]
    w = weights(b, (side, side, shape[3], x.shape[3]), terms)
    product = tf.nn.conv2d_transpose(x.tensor, w.tensor, b.sizes_of(shape), stride, "SAME")
    finish(b, product, shape, x, terms)


ACTIONS = {matmul: 5, gram: 0.5, einsum: 2, convolution: 5, transposed_convolution: 0.7}
