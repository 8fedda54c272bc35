"""Products, convolutions and their epilogues, on values that show any regrouping.

Unlike the other graphs these are badly conditioned on purpose. bounds.py judges their results.
"""

import dataclasses
import math
import random

import numpy as np
import tensorflow as tf

from .builder import raw

CHAINS = 5
LARGE_MEAN = 1e6


def normal(rng, shape):
    return rng.standard_normal(shape)


def integers(rng, shape):
    return rng.integers(-2, 3, shape).astype(float)


def sprinkled(rng, values, choices, share):
    return np.where(rng.random(values.shape) < share, rng.choice(choices, values.shape), values)


def signed_zeros(rng, shape):
    return sprinkled(rng, integers(rng, shape), [0.0, -0.0], 0.4)


def large_mean(rng, shape):
    return LARGE_MEAN + integers(rng, shape)


def one_hot(rng, shape):
    if not shape:
        return np.ones(())
    return np.arange(shape[-1]) == rng.integers(shape[-1], size=(*shape[:-1], 1))


def positive(rng, shape):
    return abs(normal(rng, shape))


def mostly_zero(rng, shape):
    """Whole pixels are zero, so that whole windows are."""
    return positive(rng, shape) * (rng.random((*shape[:-1], 1)[: len(shape)]) < 0.05)


def wide_range(rng, shape):
    return normal(rng, shape) * 10 ** rng.uniform(-6, 6, shape)


def outliers(rng, shape):
    return sprinkled(rng, normal(rng, shape), [1e9, -1e9], 2 / max(math.prod(shape), 8))


def rarely_not_finite(rng, shape):
    share = 2 / max(math.prod(shape), 8)
    return sprinkled(rng, integers(rng, shape), [np.inf, -np.inf, np.nan], share)


def often_not_finite(rng, shape):
    return sprinkled(rng, normal(rng, shape), [0.0, -0.0, np.inf, np.inf, -np.inf, np.nan], 0.4)


@dataclasses.dataclass(frozen=True)
class Theme:
    """Kinds of values that are hard together."""

    inputs: object
    weights: object
    terms: object
    factors: object


THEMES = [
    Theme(integers, integers, integers, signed_zeros),
    Theme(one_hot, large_mean, large_mean, normal),
    Theme(mostly_zero, positive, mostly_zero, positive),
    Theme(outliers, normal, normal, normal),
    Theme(wide_range, wide_range, wide_range, wide_range),
    Theme(normal, normal, normal, often_not_finite),
    Theme(rarely_not_finite, integers, often_not_finite, signed_zeros),
    Theme(integers, rarely_not_finite, signed_zeros, integers),
]


class HardGraph:
    """A few chains of ops, and the values of their feeds and variables."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.feed, self.reads, self.assignments, self.results = {}, {}, [], []
        with tf.Graph().as_default() as self.graph:
            for theme in self.rng.sample(THEMES, CHAINS):
                self.theme = theme
                self.results.append(self.rng.choice([self.dense, self.convolutional])())

    def source(self, kind, shape):
        values = np.asarray(kind(self.numbers, tuple(shape)), np.float32)
        origin = self.rng.choice(["constant", "feed", "variable", "variable"])
        if origin == "constant":
            return tf.constant(values)
        fed = tf.compat.v1.placeholder(tf.float32, values.shape)
        self.feed[fed] = values
        if origin == "feed":
            return fed
        handle = raw.VarHandleOp(dtype=tf.float32, shape=values.shape, shared_name=fed.op.name)
        self.assignments.append(raw.AssignVariableOp(resource=handle, value=fed))
        read = raw.ReadVariableOp(resource=handle, dtype=tf.float32)
        self.reads[read] = values
        return read

    def input(self, shape):
        fed = tf.compat.v1.placeholder(tf.float32, shape)
        self.feed[fed] = np.asarray(self.theme.inputs(self.numbers, shape), np.float32)
        return fed

    def dense(self):
        rows, depth, columns = (
            self.rng.choice(sizes) for sizes in ([1, 3, 13], [1, 2, 8, 300], [4, 16, 37, 80])
        )
        stack = (3,) * (self.rng.random() < 0.3)
        x = self.input((*stack, rows, depth))
        y = tf.matmul(x, self.source(self.theme.weights, (*stack, depth, columns)))
        return self.epilogue(tf.reduce_sum(y, 0) if stack else y)

    def convolutional(self):
        """The larger images have enough tiles for Winograd's method."""
        side, channels = self.rng.choice([(5, 3), (9, 20), (14, 16), (26, 16)])
        y = self.input((1, side, side, channels))
        for depthwise in self.rng.choice([[False], [False], [True], [False, True]]):
            y = self.epilogue(self.convolution(y, depthwise))
        return y

    def convolution(self, x, depthwise):
        taps, stride = self.rng.choice([(3, 1), (3, 1), (3, 1), (3, 2), (1, 1), (5, 1)])
        # Whether SAME multiplies such a weight by zero depends on TensorFlow's choice of kernel.
        pads = self.theme.weights is rarely_not_finite or self.rng.random() < 0.3
        if pads:
            x = tf.pad(x, [(0, 0), (taps // 2, taps // 2), (taps // 2, taps // 2), (0, 0)])
        outputs = 1 if depthwise else self.rng.choice([16, 21])
        w = self.source(self.theme.weights, (taps, taps, x.shape[-1], outputs))
        op = raw.DepthwiseConv2dNative if depthwise else raw.Conv2D
        padding = "VALID" if pads else "SAME"
        return op(input=x, filter=w, strides=[1, stride, stride, 1], padding=padding)

    def epilogue(self, y):
        steps = [
            self.shift,
            self.scale,
            self.standardize,
            self.batch_norm,
            self.residual,
            self.clamp,
        ]
        for step in self.rng.choices(steps, [3, 3, 4, 2, 1, 2], k=self.rng.randint(1, 4)):
            y = step(y)
        if self.rng.random() < 0.4:
            y = self.rng.choice([tf.sqrt, tf.sigmoid, tf.negative])(y)
        return y

    def either_order(self, op, y, other):
        return op(x=y, y=other) if self.rng.random() < 0.75 else op(x=other, y=y)

    def operand(self, kind, y):
        return self.source(kind, y.shape[-1:] if self.rng.random() < 0.75 else ())

    def shift(self, y):
        if self.rng.random() < 0.2:
            return tf.nn.bias_add(y, self.source(self.theme.terms, y.shape[-1:]))
        op = self.rng.choice([raw.AddV2, raw.Sub, raw.Sub])
        return self.either_order(op, y, self.operand(self.theme.terms, y))

    def scale(self, y):
        op = self.rng.choice([raw.Mul, raw.Mul, raw.Mul, raw.RealDiv])
        return self.either_order(op, y, self.operand(self.theme.factors, y))

    def standardize(self, y):
        return (y - self.operand(self.theme.terms, y)) * self.operand(self.theme.factors, y)

    def batch_norm(self, y):
        kinds = self.theme.factors, self.rng.choice([normal, signed_zeros]), self.theme.terms
        scale, offset, mean = (self.source(kind, y.shape[-1:]) for kind in kinds)
        if y.shape.rank != 4:
            return (y - mean) * scale + offset
        variance = self.source(positive, y.shape[-1:])
        return raw.FusedBatchNormV3(
            x=y, scale=scale, offset=offset, mean=mean, variance=variance, is_training=False
        ).y

    def residual(self, y):
        return self.either_order(raw.AddV2, y, self.source(self.theme.terms, y.shape))

    def clamp(self, y):
        if self.rng.random() < 0.6:
            return self.rng.choice([tf.nn.relu, tf.nn.relu6])(y)
        bound = tf.constant(self.rng.choice([0.0, -0.0, 1.0, -1.0, 6.0, np.inf]))
        return self.either_order(self.rng.choice([raw.Maximum, raw.Minimum]), y, bound)
