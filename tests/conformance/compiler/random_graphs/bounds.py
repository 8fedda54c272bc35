"""For each element of a float32 graph, all the values that a correct program may give.

A program may add the terms of one sum in any order, and keep more precision than float32 has. So
each op is computed on intervals, in float64, and rounded outwards. A result that needs no rounding
stays one point, which fixes exact integers, infinities, NaN and the sign of zero.
"""

import dataclasses
import functools
import itertools

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

ROUNDING = 2.0**-24
# Anything smaller may be flushed to zero.
TINY = float(np.finfo(np.float32).tiny)
LARGEST = float(np.finfo(np.float32).max)


def precedes(a, b):
    """As a < b, where -0 comes before +0."""
    return (a < b) | ((a == b) & np.signbit(a) & ~np.signbit(b))


def least(values):
    """NaN only where all are."""
    return functools.reduce(lambda a, b: np.where(precedes(b, a) | np.isnan(a), b, a), values)


def greatest(values):
    return -least([-value for value in values])


def rounded_down(x):
    near = x.astype(np.float32)
    near = np.where(near > x, np.nextafter(near, np.float32(-np.inf)), near).astype(np.float64)
    return np.where((x != 0) & (abs(x) < TINY), np.where(x > 0, 0.0, -TINY), near)


@dataclasses.dataclass(frozen=True)
class Bounds:
    """Both ends are NaN where the element must be."""

    low: np.ndarray
    high: np.ndarray
    may_be_nan: np.ndarray

    @staticmethod
    def exactly(values):
        values = np.asarray(values, np.float64)
        return Bounds(values, values, np.isnan(values))

    @staticmethod
    def around(values, may_be_nan):
        low, high = rounded_down(least(values)), -rounded_down(-greatest(values))
        return Bounds(low, high, may_be_nan | np.isnan(low))

    def moved(self, move):
        return Bounds(move(self.low), move(self.high), move(self.may_be_nan))

    def allows(self, x):
        is_within = ~(precedes(x, self.low) | precedes(self.high, x) | np.isnan(self.low))
        return np.where(np.isnan(x), self.may_be_nan, is_within)

    def describe(self, index):
        low, high = self.low[index], self.high[index]
        if np.isnan(low):
            return "nan"
        return f"from {low:.9g} to {high:.9g}" + " or nan" * bool(self.may_be_nan[index])

    @property
    def may_be_zero(self):
        return (self.low <= 0) & (self.high >= 0)

    @property
    def may_be_infinite(self):
        return np.isinf(self.low) | np.isinf(self.high)


def at_corners(op, a, b, may_be_nan=False):
    """For an op that is monotonic in each operand."""
    corners = [op(x, y) for x, y in itertools.product((a.low, a.high), (b.low, b.high))]
    may_be_nan = may_be_nan | a.may_be_nan | b.may_be_nan | np.isnan(corners).any(0)
    return Bounds.around(corners, may_be_nan)


def add(a, b):
    return at_corners(np.add, a, b)


def subtract(a, b):
    return at_corners(np.subtract, a, b)


def multiply(a, b):
    clash = (a.may_be_zero & b.may_be_infinite) | (a.may_be_infinite & b.may_be_zero)
    result = at_corners(np.multiply, a, b, clash)
    # Zero times all the numbers has no corner that is one.
    is_lost = np.isnan(result.low) & ((a.low < a.high) | (b.low < b.high))
    return anything_where(is_lost & ~np.isnan(a.low) & ~np.isnan(b.low), result)


def divide(a, b):
    result = at_corners(np.divide, a, b, a.may_be_zero & b.may_be_zero)
    has_pole = np.signbit(b.low) != np.signbit(b.high)
    is_lost = np.isnan(result.low) & ((a.low < a.high) | (b.low < b.high))
    return anything_where((has_pole | is_lost) & ~np.isnan(a.low) & ~np.isnan(b.low), result)


def anything_where(is_open, bounds):
    low, high = np.where(is_open, -np.inf, bounds.low), np.where(is_open, np.inf, bounds.high)
    return Bounds(low, high, bounds.may_be_nan | is_open)


def extreme(op, a, b):
    """Which of two zeros TensorFlow gives depends on the element's place in the tensor."""
    result = at_corners(op, a, b)

    def gives(zero):
        return a.allows(zero) | b.allows(zero)

    low = np.where(result.low == 0, np.where(gives(-0.0), -0.0, 0.0), result.low)
    high = np.where(result.high == 0, np.where(gives(0.0), 0.0, -0.0), result.high)
    return Bounds(low, high, result.may_be_nan)


maximum = functools.partial(extreme, np.maximum)
minimum = functools.partial(extreme, np.minimum)


def approximately(function, x, absolute=0.0):
    """For a monotonic function, which a program computes to within a few roundings."""
    ends = [function(x.low), function(x.high)]
    ends = [end * (1 + side * 8 * ROUNDING) for end in ends for side in (-1, 1)]
    if absolute:
        ends = [least(ends) - absolute, greatest(ends) + absolute]
    return Bounds.around(ends, x.may_be_nan)


def of_root(function, x):
    low = np.where(x.low < 0, np.where(x.high < 0, np.nan, -0.0), x.low)
    inside = Bounds(low, x.high, x.may_be_nan | (x.low < 0))
    return approximately(lambda value: function(np.sqrt(value)), inside)


def weighted_sums(combine, x, weights):
    """`combine` sums products of the elements of two arrays. The weights must be exact."""
    w = weights.low

    def reaches(in_x, in_w):
        return combine(in_x.astype(np.float64), in_w.astype(np.float64)) > 0

    def finite(values):
        return np.where(np.isfinite(values), values, 0)

    centre, radius = (x.low + x.high) / 2, finite((x.high - x.low) / 2)
    sums = combine(centre, w)
    total = combine(abs(finite(centre)) + radius, abs(finite(w)))
    is_integer = (radius == 0) & (centre == np.round(centre))
    is_exact = (total < 2**24) & ~reaches(~is_integer, w != 0)
    is_exact &= ~reaches((x.low != 0) | (x.high != 0), w != np.round(w))
    terms = combine(np.ones_like(centre), np.ones_like(w)) + 2
    error = combine(radius, abs(finite(w))) + terms * (ROUNDING * total + TINY * (total > 0))
    error = np.where(is_exact | ~np.isfinite(sums), 0, error)
    # A sum of zeros has either sign. Terms that cancel give +0.
    low = np.where((total == 0) & (sums == 0), -0.0, sums + 0.0 - error)
    result = Bounds.around([low, sums + 0.0 + error], np.isnan(sums))

    is_point = (x.low == x.high) & ~x.may_be_nan | np.isnan(x.low)
    is_open = reaches(~is_point & (x.may_be_nan | x.may_be_infinite), np.ones_like(w))
    is_open |= reaches(~is_point & x.may_be_zero, np.isinf(w))
    return anything_where(is_open | (total > LARGEST / 2), result)


def convolution(op, x, weights):
    height, width = weights.low.shape[:2]
    stride = op.get_attr("strides")[1]
    paddings = [(0, 0)] * 4
    if op.get_attr("padding") == b"SAME":
        for axis, taps in ((1, height), (2, width)):
            size = x.low.shape[axis]
            amount = max((size - 1) // stride * stride + taps - size, 0)
            paddings[axis] = (amount // 2, amount - amount // 2)

    def combine(images, taps):
        windows = sliding_window_view(images, (height, width), (1, 2))[:, ::stride, ::stride]
        if op.type == "Conv2D":
            return np.tensordot(windows, taps, [(4, 5, 3), (0, 1, 2)])
        return np.einsum("nhwcyx,yxc->nhwc", windows, taps[..., 0])

    return weighted_sums(combine, x.moved(lambda images: np.pad(images, paddings)), weights)


def sum_of_first_axis(x):
    ones = Bounds.exactly(np.ones(len(x.low)))
    return weighted_sums(lambda terms, w: np.tensordot(w, terms, 1), x, ones)


def batch_norm(op, x, scale, offset, mean, variance):
    inverse = of_root(np.reciprocal, add(variance, Bounds.exactly(op.get_attr("epsilon"))))
    return add(multiply(subtract(x, mean), multiply(inverse, scale)), offset)


def relu(x):
    return maximum(x, Bounds.exactly(0))


# By the op's type, a function of the op and of its inputs' bounds.
RULES = {
    "AddV2": lambda _, a, b: add(a, b),
    "BiasAdd": lambda _, a, b: add(a, b),
    "Sub": lambda _, a, b: subtract(a, b),
    "Mul": lambda _, a, b: multiply(a, b),
    "RealDiv": lambda _, a, b: divide(a, b),
    "Neg": lambda _, x: Bounds(-x.high, -x.low, x.may_be_nan),
    "Maximum": lambda _, a, b: maximum(a, b),
    "Minimum": lambda _, a, b: minimum(a, b),
    "Relu": lambda _, x: relu(x),
    "Relu6": lambda _, x: minimum(relu(x), Bounds.exactly(6)),
    "Sqrt": lambda _, x: of_root(np.positive, x),
    "Sigmoid": lambda _, x: approximately(lambda v: 1 / (1 + np.exp(-v)), x, 4 * ROUNDING),
    "FusedBatchNormV3": batch_norm,
    "Pad": lambda _, x, amounts: x.moved(lambda v: np.pad(v, amounts.low.astype(int))),
    "Sum": lambda _, x, axis: sum_of_first_axis(
        x.moved(lambda v: np.moveaxis(v, int(axis.low), 0))
    ),
    "MatMul": lambda _, x, w: weighted_sums(np.matmul, x, w),
    "BatchMatMulV2": lambda _, x, w: weighted_sums(np.matmul, x, w),
    "Conv2D": convolution,
    "DepthwiseConv2dNative": convolution,
}


def bounds_of(tensors, values):
    """`values` has an array for each feed and each read of a variable."""

    @functools.cache
    def of(tensor):
        if tensor in values:
            return Bounds.exactly(values[tensor])
        if tensor.op.type == "Const":
            return Bounds.exactly(tf.get_static_value(tensor))
        return RULES[tensor.op.type](tensor.op, *map(of, tensor.op.inputs))

    with np.errstate(all="ignore"):
        return [of(tensor) for tensor in tensors]
