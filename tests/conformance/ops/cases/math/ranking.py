"""Ops that put the elements of each line in order."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, claim_shape, raw, sample

SCORES = sample((4, 6))


def approximate(shape, **attrs):
    return lambda x: tf.raw_ops.ApproxTopK(input=claim_shape(x, shape), **attrs)


def two_smallest_of_columns(x):
    values, indices = tf.math.top_k(-tf.transpose(x), 2)
    return -tf.transpose(values), tf.transpose(indices)


CASES = [
    *(
        raw("TopKV2", input=sample((4, 50), d, -9, 9), k=np.int32(k))
        for d in (np.float32, np.int32, np.uint8)
        for k in (0, 1, 7, 50)
    ),
    raw("TopKV2", input=sample((300, 400)), k=np.int64(5), index_type=np.int16),
    raw("TopKV2", input=SCORES, k=np.int32(8), refusal="k is 8"),
    raw(
        "InTopKV2",
        predictions=np.array([[1, 1, 0], [1, 2, 3], [1, np.nan, 0], [1, 2, 3]], np.float32),
        targets=np.array([1, 0, 0, 3]),
        k=np.int64(1),
    ),
    raw("TopKV2", "ties among many", input=sample((2, 500), np.int32), k=np.int32(3)),
    raw("InTopK", predictions=SCORES, targets=np.arange(4), k=3),
    raw("InTopK", predictions=SCORES, targets=np.arange(3), k=3, refusal="must have shape"),
    *(
        Case("ApproxTopK", approximate((3, 20), k=4), [sample((3, 20), d)])
        for d in (np.float32, np.float16)
    ),
    Case(
        "ApproxTopK",
        approximate(SCORES.shape, k=2, reduction_dimension=0, is_max_k=False),
        [SCORES],
        reference=two_smallest_of_columns,
    ),
    Case("ApproxTopK", approximate((4, 7), k=7), [SCORES], refusal="k is 7"),
    *(
        raw("NthElement", input=sample((2, 3, 200), d, -99, 99), n=np.int32(n), reverse=reverse)
        for d, n in ((np.float32, 0), (np.int8, 2), (np.float64, 77), (np.int64, 199))
        for reverse in (False, True)
    ),
    raw("NthElement", input=SCORES, n=np.int32(6), refusal="n is 6"),
    *(
        raw("IsotonicRegression", input=sample((2, 3, 12), given), output_dtype=wanted)
        for given, wanted in (
            (np.float32, np.float32),
            (np.int8, np.float32),
            (np.int64, np.float64),
        )
    ),
    raw("IsotonicRegression", "empty", input=SCORES[:0]),
]
