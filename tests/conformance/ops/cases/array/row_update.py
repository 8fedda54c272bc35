"""Ops that change some rows of a tensor."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, raw

from .movement import data, ints, name


def on_copy(op, dtype, shape=(4, 3)):
    """TensorFlow would write into the array that is fed."""

    def build(x, i, v):
        return getattr(tf.raw_ops, op)(x=tf.raw_ops.DeepCopy(x=x), i=i, v=v)

    inputs = [data(shape, dtype), ints([2, -1, 6]), data((3, *shape[1:]), dtype)]
    return Case(op, build, inputs, f"{name(dtype)} {shape}")


CASES = [
    *(on_copy("InplaceUpdate", dtype) for dtype in [np.float32, bool, object]),
    *(on_copy(op, d) for op in ["InplaceAdd", "InplaceSub"] for d in [np.float16, np.int64]),
    on_copy("InplaceAdd", np.float32, (0, 3)),
    raw("InplaceUpdate", x=data((4, 3)), i=ints([0]), v=data((2, 3)), refusal="[1,3]"),
]
