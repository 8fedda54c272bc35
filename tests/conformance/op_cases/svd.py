"""The singular value decomposition."""

import numpy as np
import tensorflow as tf

from .case import COMPLEXES, Case, raw, sample


def decomposition(shape, dtype, full):
    """Singular vectors are not unique, so this compares what they must satisfy."""

    def build(matrix):
        s, u, v = tf.raw_ops.Svd(input=matrix, full_matrices=full)
        count = min(shape[-2:])
        rebuilt = tf.matmul(u[..., :count] * s[..., None, :], v[..., :count], adjoint_b=True)
        return s, rebuilt, tf.matmul(u, u, adjoint_a=True), tf.matmul(v, v, adjoint_a=True)

    tolerance = 1e-4 if dtype in (np.float32, np.complex64) else 1e-10
    label = f"{shape} {np.dtype(dtype)} full={full}"
    return Case("Svd", build, [sample(shape, dtype)], label, tolerance)


def values_only(matrix):
    return tf.raw_ops.Svd(input=matrix, compute_uv=False).s


CASES = [
    *(
        decomposition(shape, dtype, full)
        for shape in [(1, 1), (5, 3), (2, 3, 3, 6), (40, 25)]
        for dtype in [np.float32, np.float64, *COMPLEXES]
        for full in [False, True]
    ),
    Case("Svd", values_only, [sample((50, 6, 7), np.float64)], "values only"),
    Case("Svd", values_only, [np.ones((20, 20))], "rank one", 1e-10),
    Case("Svd", values_only, [sample((3, 0, 4))], "values of nothing"),
    raw("Svd", "no columns", input=sample((2, 0)), full_matrices=True),
    raw("Svd", "no matrices", input=sample((0, 3, 4))),
    *(
        raw("Svd", f"{value} {np.dtype(dtype)}", input=np.array([[value, 1], [1, 2]], dtype))
        for value in [np.nan, np.inf]
        for dtype in [np.float32, np.float64]
    ),
    raw("Svd", "vector", input=sample((3,)), refusal="rank"),
]
