"""Sums, products, extremes and their positions, along axes."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import COMPLEXES, FLOATS, HALVES, REALS, Case, raw, sample

WIDE = [np.float32, np.float64]
SHAPE = (3, 5, 37)
AXES = [[], [0], [1], [-1], [0, 1], [2, 0], [1, 2], [0, 1, 2]]


def along_all_axes(op, x, label="", tolerance=None):
    function = getattr(tf.raw_ops, op)

    def build(x):
        return [
            function(input=x, axis=tf.constant(axes, tf.int32), keep_dims=len(axes) == 2)
            for axes in AXES
        ]

    return Case(op, build, [x], label or x.dtype.name, tolerance)


def reductions():
    exact = [np.int8, np.uint8, np.int32, np.int64, np.uint64]
    for dtype in WIDE + COMPLEXES + exact:
        x = sample(SHAPE, dtype, 0, 100)
        yield along_all_axes("Sum", x)
        yield along_all_axes("Mean", x)
        near_one = (1, 3) if dtype in exact else (0.6, 0.9) if dtype in COMPLEXES else (0.9, 1.1)
        yield along_all_axes("Prod", sample(SHAPE, dtype, *near_one))
    for dtype in [*WIDE, *COMPLEXES, np.int32]:
        yield along_all_axes("EuclideanNorm", sample(SHAPE, dtype))
    for dtype in HALVES:
        yield along_all_axes("Sum", sample((2, 3, 4), dtype, 0, 1))
    yield along_all_axes("Mean", sample(SHAPE, np.int32, -100, 0), "negative")
    for dtype in REALS:
        yield along_all_axes("Max", sample(SHAPE, dtype, -100, 100))
        yield along_all_axes("Min", sample(SHAPE, dtype, -100, 100))
    yield along_all_axes("All", sample((3, 5, 99)) > -2.9)
    yield along_all_axes("Any", sample((3, 5, 99)) > 2.9)

    special = sample(SHAPE)
    special[0, 0, 3], special[1, 2, 36], special[2, 4, 20] = np.nan, np.inf, -np.inf
    for op in ["Sum", "Mean", "Max", "Min", "EuclideanNorm"]:
        yield along_all_axes(op, special, "special")
        yield along_all_axes(op, sample((2, 0, 3)), "empty")
        yield along_all_axes(op, sample((300, 2, 520), low=0), "large", 1e-4)
    yield along_all_axes("Prod", sample((2, 0, 3)), "empty")
    yield along_all_axes("Max", sample((2, 0, 3), np.int32), "empty integers")
    yield along_all_axes("All", sample((2, 0, 3)) > 0, "empty")
    yield along_all_axes("Any", sample((2, 0, 3)) > 0, "empty")
    yield raw("Sum", "fed axes", input=sample((2, 3, 2, 3, 2, 3)), axis=np.int64([0, 2, 5]))
    yield raw("Sum", "bad axis", input=sample(SHAPE), axis=np.int32([3]), refusal="axis 3")
    yield raw("Sum", "twice", input=sample(SHAPE), axis=np.int32([2, -1]), refusal="duplicate")


def positions():
    def along_each_axis(op, x, label):
        function = getattr(tf.raw_ops, op)
        return Case(op, lambda x: [function(input=x, dimension=i) for i in (0, 1, -1)], [x], label)

    with_nan = sample((2, 2, 700))
    with_nan[0, 1, 300] = np.nan
    for op in ["ArgMax", "ArgMin"]:
        for dtype in [*FLOATS, np.int8, np.int64, np.uint8, np.bool_]:
            yield along_each_axis(op, sample(SHAPE, dtype), np.dtype(dtype).name)
        yield along_each_axis(op, np.round(sample((3, 30, 700), high=500)), "large with ties")
        yield along_each_axis(op, with_nan, "NaN")
        yield raw(op, "int32", input=sample(SHAPE), dimension=np.int64(1), output_type=tf.int32)
        yield raw(op, "empty", input=sample((2, 0)), dimension=np.int32(1), refusal="empty")
    long = sample((40000,))
    yield raw("ArgMax", "uint16", input=long, dimension=np.int32(0), output_type=tf.uint16)
    yield raw(
        "ArgMax", "int16", input=long, dimension=np.int32(0), output_type=tf.int16, refusal="fit"
    )


def fixed_axes():
    for dtype in FLOATS:
        yield raw("L2Loss", np.dtype(dtype).name, t=sample((2, 3), dtype))
    for shape in [(), (0, 2), (301, 333)]:
        yield raw("L2Loss", f"{shape}", t=sample(shape), tolerance=1e-4)
    for layout in ["NHWC", "NCHW"]:
        for shape in [(5, 3, 1), (4, 9, 11, 20), (0, 3, 2)]:
            gradient = sample(shape, low=0)
            yield raw("BiasAddGrad", f"{layout} {shape}", out_backprop=gradient, data_format=layout)


CASES = [*reductions(), *positions(), *fixed_axes()]
