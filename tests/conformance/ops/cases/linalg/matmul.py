"""Matrix products."""

import itertools

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import BFLOAT16, COMPLEXES, FLOATS, raw, sample

FLAGS = list(itertools.product([False, True], repeat=2))


def operands(sizes, flips=(False, False), dtype=np.float32, batches=((), ())):
    rows, depth, columns = sizes
    a = (depth, rows) if flips[0] else (rows, depth)
    b = (columns, depth) if flips[1] else (depth, columns)
    # Small values keep the rounding of long sums within the tolerance.
    bound = 3 if depth < 50 else 0.25
    return (
        sample((*batches[0], *a), dtype, -bound, bound),
        sample((*batches[1], *b), dtype, -bound, bound, seed=1),
    )


def matmul(sizes, flips=(False, False), dtype=np.float32):
    a, b = operands(sizes, flips, dtype)
    label = f"{np.dtype(dtype)} {sizes} {flips}"
    return raw("MatMul", label, a=a, b=b, transpose_a=flips[0], transpose_b=flips[1])


def batched(op, batches, sizes=(3, 4, 5), flips=(False, False), dtype=np.float32):
    x, y = operands(sizes, flips, dtype, batches)
    label = f"{np.dtype(dtype)} {batches} {sizes} {flips}"
    return raw(op, label, x=x, y=y, adj_x=flips[0], adj_y=flips[1])


def as_int32(x, y, **_):
    return tf.matmul(tf.cast(x, tf.int32), tf.cast(y, tf.int32))


CASES = [
    *(matmul((3, 4, 5), dtype=dtype) for dtype in [*FLOATS, *COMPLEXES, np.int32, np.int64]),
    *(
        matmul(sizes, flips, dtype)
        for sizes in [(64, 64, 1), (1, 300, 141), (9, 35, 77), (130, 260, 150)]
        for flips in FLAGS
        for dtype in [np.float32, np.float64, np.complex64]
    ),
    *(matmul(sizes) for sizes in [(0, 3, 4), (3, 0, 4), (3, 4, 0), (1, 1, 1), (32, 784, 256)]),
    matmul((3, 0, 4), dtype=np.complex128),
    raw("MatMul", "wraps", a=np.full((2, 3), 2**30, np.int32), b=np.full((3, 2), 7, np.int32)),
    raw(
        "MatMul",
        "special values",
        a=np.float32([[np.inf, 1], [np.nan, 1], [1, 2]]),
        b=np.float32([[1, 0, -1], [1, 1, 1]]),
    ),
    raw("MatMul", "inner sizes", a=sample((2, 3)), b=sample((4, 5)), refusal="inner sizes"),
    raw("MatMul", "rank", a=sample((2, 2, 3)), b=sample((3, 5)), refusal="rank 2"),
    batched("BatchMatMul", [(2, 3), (2, 3)]),
    raw("BatchMatMul", "broadcast", x=sample((2, 3, 3)), y=sample((1, 3, 3)), refusal="the same"),
    *(
        batched("BatchMatMulV2", batches, flips=flips, dtype=dtype)
        for batches in [[(2, 1, 3), (4, 1)], [(5,), ()], [(), (5,)]]
        for flips in FLAGS
        for dtype in [np.float32, np.complex128]
    ),
    batched("BatchMatMulV2", [(0, 2), (1, 2)]),
    batched("BatchMatMulV2", [(2,), (2,)], (3, 0, 4)),
    batched("BatchMatMulV2", [(300,), (300,)], (8, 9, 10)),
    *(batched("BatchMatMulV2", [(count,), (count,)], (150, 200, 160)) for count in [3, 4]),
    batched("BatchMatMulV2", [(2,), (2,)], dtype=BFLOAT16),
    raw("BatchMatMulV2", "batches", x=sample((2, 3, 3)), y=sample((4, 3, 3)), refusal="broadcast"),
    raw("BatchMatMulV3", x=sample((2, 3, 4)), y=sample((4, 5)), Tout=tf.float32),
    *(
        raw(
            "BatchMatMulV3",
            f"{np.dtype(dtype)} to int32",
            x=sample((2, 3, 40), dtype, -120, 120),
            y=sample((2, 40, 5), np.int8, -120, 120),
            Tout=tf.int32,
            reference=as_int32,
        )
        for dtype in [np.int8, np.uint8]
    ),
    *(
        raw(
            "SparseMatMul",
            a=sample((4, 4)),
            b=sample((4, 4), seed=1),
            transpose_a=flag,
            transpose_b=not flag,
            a_is_sparse=flag,
        )
        for flag in [False, True]
    ),
    raw("SparseMatMul", "bfloat16", a=sample((2, 3), BFLOAT16), b=sample((3, 4), BFLOAT16)),
    *(
        raw("Cross", a=sample((2, 4, 3), dtype), b=sample((2, 4, 3), dtype, seed=1))
        for dtype in [np.float16, np.float32, np.int8, np.uint32]
    ),
    raw("Cross", a=sample((2,)), b=sample((2,)), refusal="vectors of 3"),
]
