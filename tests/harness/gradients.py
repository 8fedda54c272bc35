"""Gradients by the daemon, through SymbolicGradient, and by TensorFlow's client."""

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2

from tests.conformance.ops.cases.case import sample

v1 = tf.compat.v1


def is_differentiable(tensor):
    return tensor.dtype.is_floating or tensor.dtype.is_complex


def seeds_for(outputs):
    """Uneven, so that a gradient which mixes up the elements shows."""

    def seed(index, y):
        if not is_differentiable(y):
            return tf.zeros_like(y)
        ramp = tf.cast(tf.range(tf.size(y)) + 3 * index, tf.float64)
        values = (
            tf.complex(tf.sin(ramp) + 0.5, tf.cos(ramp)) if y.dtype.is_complex else tf.cos(ramp)
        )
        return tf.reshape(tf.cast(values, y.dtype), tf.shape(y))

    return [seed(index, y) for index, y in enumerate(outputs)]


def by_daemon(function, inputs, variables=()):
    traced = tf.function(function, autograph=False).get_concrete_function(*inputs)
    outputs = tf.nest.flatten(traced(*inputs), expand_composites=True)
    traced.add_to_graph(v1.get_default_graph())
    dtypes = {variable.handle.ref(): variable.dtype for variable in traced.variables}
    args = [*inputs, *traced.captured_inputs]
    gradients = tf.raw_ops.SymbolicGradient(
        input=[*args, *seeds_for(outputs)],
        Tout=[dtypes.get(arg.ref(), arg.dtype) for arg in args],
        f=attr_value_pb2.NameAttrList(name=traced.name),
    )
    by_arg = {arg.ref(): gradient for arg, gradient in zip(args, gradients, strict=True)}
    return gradients[: len(inputs)] + [by_arg[variable.handle.ref()] for variable in variables]


def by_client(function, inputs, variables=()):
    """None where TensorFlow gives none."""
    outputs = tf.nest.flatten(function(*inputs), expand_composites=True)
    pairs = [
        pair for pair in zip(outputs, seeds_for(outputs), strict=True) if is_differentiable(pair[0])
    ]
    if not pairs:
        return [None] * (len(inputs) + len(variables))
    ys, seeds = map(list, zip(*pairs, strict=True))
    gradients = tf.gradients(ys, [*inputs, *variables], [tf.stop_gradient(s) for s in seeds])
    return [None if g is None else tf.convert_to_tensor(g) for g in gradients]


def assert_like_differences(session, function, values):
    """Along one random direction, by central differences of the daemon's own results."""
    feed = {v1.placeholder(value.dtype, value.shape): value for value in values}
    outputs = tf.nest.flatten(tf.function(function, autograph=False)(*feed))
    pairs = zip(outputs, seeds_for(outputs), strict=True)
    products = [tf.math.real(y * tf.math.conj(seed)) for y, seed in pairs if is_differentiable(y)]
    total = sum(tf.reduce_sum(product) for product in products if product.dtype == tf.float64)
    steps = {
        x: 1e-6 * sample(v.shape, v.dtype, seed=i + 5) for i, (x, v) in enumerate(feed.items())
    }
    ahead, behind = (session.run(total, {x: feed[x] + k * steps[x] for x in feed}) for k in (1, -1))
    gradients = session.run(by_daemon(function, list(feed)), feed)
    slope = sum(np.vdot(g, step).real for g, step in zip(gradients, steps.values(), strict=True))
    np.testing.assert_allclose(slope, (ahead - behind) / 2, rtol=1e-5)
