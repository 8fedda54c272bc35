"""Pooling in windows of random sizes."""

import itertools

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, raw, sample

from .pool import distinct

IMAGES = (2, 11, 14, 3)
SEEDED = {"deterministic": True, "seed": 7, "seed2": 11, "pooling_ratio": [1, 1.5, 2.6, 1]}
SEQUENCES = {
    "row_pooling_sequence": np.int64([0, 2, 5, 8, 11]),
    "col_pooling_sequence": np.int64([0, 4, 9, 14]),
}
POOLED = (2, 4, 3, 3)


def pool(kind, label="", shape=IMAGES, dtype=np.float32, **changes):
    label = label or f"{np.dtype(dtype)} {changes}"
    value = sample(shape, dtype, -99, 99)
    return raw(f"Fractional{kind}Pool", label, value=value, **SEEDED | changes)


def avg_gradient(label, dtype=np.float32, **changes):
    arguments = {
        "orig_input_tensor_shape": np.int64(IMAGES),
        "out_backprop": sample(POOLED, dtype, -99, 99),
    }
    return raw("FractionalAvgPoolGrad", label, **arguments | SEQUENCES | changes)


def max_gradient(overlapping):
    """TensorFlow checks that `orig_output` holds the maxima."""
    image, extra = distinct(IMAGES), int(overlapping)
    rows, columns = (
        [slice(start, end + extra) for start, end in itertools.pairwise(starts)]
        for starts in SEQUENCES.values()
    )
    maxima = [[image[:, row, column].max((1, 2)) for column in columns] for row in rows]
    return raw(
        "FractionalMaxPoolGrad",
        f"overlapping {overlapping}",
        orig_input=image,
        orig_output=np.transpose(maxima, [2, 0, 1, 3]),
        out_backprop=sample(POOLED),
        overlapping=overlapping,
        **SEQUENCES,
    )


def unseeded(value):
    """Whatever the windows are, they cover the image."""
    pooled, rows, _ = tf.raw_ops.FractionalMaxPool(value=value, pooling_ratio=[1, 1.5, 2.6, 1])
    return tf.reduce_max(pooled, [1, 2]), tf.sort(rows[1:] - rows[:-1])


CASES = [
    *(
        pool(kind, pseudo_random=pseudo_random, overlapping=overlapping)
        for kind in ("Avg", "Max")
        for pseudo_random in (False, True)
        for overlapping in (False, True)
    ),
    *(pool(kind, dtype=dtype) for kind in ("Avg", "Max") for dtype in (np.float64, np.int32)),
    pool("Max", "large", (3, 40, 37, 20), pooling_ratio=[1, 1.41, 1, 1]),
    Case("FractionalMaxPool", unseeded, [sample(IMAGES)], "unseeded"),
    pool("Max", "no rows", (2, 0, 14, 3), refusal="axis 1"),
    pool("Max", "large ratio", pooling_ratio=[1, 1, 15, 1], refusal="axis 2"),
    pool("Avg", "channels", pooling_ratio=[1, 1, 1, 2], refusal="the channels"),
    pool("Avg", "idle seeds", deterministic=False, refusal="deterministic"),
    avg_gradient("apart"),
    avg_gradient("overlapping", np.float64, overlapping=True),
    avg_gradient("int64", np.int64),
    avg_gradient("descending", col_pooling_sequence=np.int64([0, 9, 4, 14]), refusal="must ascend"),
    avg_gradient("short", col_pooling_sequence=np.int64([0, 14]), refusal="'col_pooling_sequence'"),
    avg_gradient("wrong batch", out_backprop=sample((3, 4, 3, 3)), refusal="cannot give"),
    max_gradient(False),
    max_gradient(True),
]
