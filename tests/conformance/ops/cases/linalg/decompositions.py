"""Linear algebra."""

import itertools

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import COMPLEXES, Case, raw, sample

DTYPES = [np.float32, np.float64, *COMPLEXES]
FLAG_PAIRS = list(itertools.product([False, True], repeat=2))
SINGULAR = np.array([[1, 0, -1], [-1, 1, 0], [0, -1, 1]], np.float32)


def dominant(shape, dtype=np.float32):
    """Matrices that are far from singular, as are their triangles."""
    return (sample(shape, dtype, -1, 1) + shape[-1] * np.eye(*shape[-2:])).astype(dtype)


def definite(shape, dtype=np.float32):
    matrix = dominant(shape, dtype)
    return (matrix + np.conj(np.swapaxes(matrix, -1, -2))) / 2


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


def canonical_order(eigenvalues):
    """Eig promises no order. The weight tells the two of a conjugate pair apart."""
    return tf.argsort(tf.math.real(eigenvalues) + 0.1 * tf.math.imag(eigenvalues))


def sorted_eigenvalues(matrix):
    values = tf.linalg.eigvals(tf.ensure_shape(matrix, [None, None]))
    return tf.gather(values, canonical_order(values))


def eigenpairs(op, matrix, **attrs):
    """An eigenvector is unique but for its phase, so this compares magnitudes and residuals."""

    def build(x):
        values, vectors = getattr(tf.raw_ops, op)(input=tf.ensure_shape(x, matrix.shape), **attrs)
        if op == "Eig":
            order = canonical_order(values)
            values, vectors = (
                tf.gather(t, order, axis=-1, batch_dims=1) for t in (values, vectors)
            )
        residual = tf.matmul(tf.cast(x, vectors.dtype), vectors) - vectors * values[..., None, :]
        return values, tf.abs(vectors), residual

    tolerance = 1e-9 if matrix.dtype in (np.float64, np.complex128) else 2e-4
    return Case(op, build, [matrix], f"{matrix.shape} {matrix.dtype}", tolerance)


def by_dtype(dtype):
    square, rhs = sample((2, 4, 4), dtype), sample((2, 4, 3), dtype)
    mixed_rows = dominant((2, 4, 4), dtype)[:, [2, 0, 3, 1]]
    yield raw("Cholesky", input=np.tril(definite((2, 5, 5), dtype)))
    yield raw("Lu", input=mixed_rows)
    yield raw("MatrixDeterminant", input=mixed_rows)
    yield raw("LogMatrixDeterminant", input=mixed_rows)
    yield raw("MatrixSquareRoot", input=dominant((2, 4, 4), dtype))
    yield eigenpairs("SelfAdjointEigV2", definite((2, 4, 4), dtype))
    yield eigenpairs("Eig", square, Tout=np.result_type(dtype, np.complex64))
    for flag in (False, True):
        yield raw("MatrixInverse", input=mixed_rows, adjoint=flag)
        yield raw("MatrixSolve", matrix=mixed_rows, rhs=rhs, adjoint=flag)
        diagonals = sample((2, 3, 4), dtype) + np.array([[0], [0 if flag else 8], [0]], dtype)
        yield raw("TridiagonalSolve", diagonals=diagonals, rhs=rhs, partial_pivoting=flag)
        for shape in [(2, 4, 2), (2, 4, 6)]:
            yield raw("Qr", input=sample(shape, dtype), full_matrices=flag)
            matrix = dominant(shape, dtype)
            yield raw("MatrixSolveLs", matrix=matrix, rhs=rhs, l2_regularizer=0.5, fast=flag)
    above, main, below = sample((3, 2, 1, 4), dtype)
    yield raw("TridiagonalMatMul", superdiag=above, maindiag=main, subdiag=below, rhs=rhs)


def triangular_solves():
    for dtype, (lower, adjoint) in itertools.product([np.float32, np.complex128], FLAG_PAIRS):
        shared = {"rhs": sample((3, 5, 2), dtype), "lower": lower, "adjoint": adjoint}
        yield raw("MatrixTriangularSolve", matrix=dominant((2, 1, 5, 5), dtype), **shared)
        yield raw("BandedTriangularSolve", matrix=sample((2, 1, 3, 5), dtype, 1, 2), **shared)


def empty_matrices():
    for shape in [(0, 3, 3), (2, 0, 0)]:
        matrix = sample(shape)
        for op in ["Cholesky", "Lu", "MatrixInverse", "MatrixDeterminant", "MatrixSquareRoot"]:
            yield raw(op, f"{shape}", input=matrix)
        yield raw("LogMatrixDeterminant", f"{shape}", input=matrix)
        yield raw("SelfAdjointEigV2", f"{shape}", input=matrix)
        yield raw("MatrixSolve", f"{shape}", matrix=matrix, rhs=matrix)


def null_vector(diagonals, rhs):
    """One step of inverse iteration, which is what perturbing is for."""
    x = tf.raw_ops.TridiagonalSolve(diagonals=diagonals, rhs=rhs, perturb_singular=True)
    return x / x[0]


CASES = [
    *(case for dtype in DTYPES for case in by_dtype(dtype)),
    *triangular_solves(),
    *empty_matrices(),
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
    raw("Qr", "blocked", input=sample((70, 60), np.float64)),
    raw("Qr", "no columns", input=sample((3, 0)), full_matrices=True),
    raw("Cholesky", "blocked", input=definite((70, 70), np.float64)),
    Case(
        "Cholesky",
        lambda x: tf.linalg.band_part(tf.linalg.cholesky(x), -1, 0),
        [np.stack([-np.eye(3), np.eye(3)])],
        "one is not definite",
    ),
    raw("Cholesky", "oblong", input=sample((2, 3)), refusal="square"),
    raw("Lu", "int64", input=sample((30, 30), np.float64), output_idx_type=np.int64),
    raw("Lu", "singular", input=SINGULAR, refusal="not invertible"),
    raw("MatrixInverse", "many", input=dominant((300, 6, 6))),
    raw("MatrixInverse", "half", input=dominant((3, 3), np.float16)),
    raw("MatrixInverse", "singular", input=SINGULAR, refusal="not invertible"),
    raw("MatrixSolve", "singular", matrix=SINGULAR, rhs=SINGULAR, refusal="not invertible"),
    raw("MatrixSolve", "batches", matrix=dominant((2, 3, 3)), rhs=SINGULAR, refusal="[2,3,3]"),
    raw("MatrixDeterminant", "singular", input=SINGULAR),
    raw("LogMatrixDeterminant", "singular", input=SINGULAR),
    raw("LogMatrixDeterminant", "beyond float", input=dominant((40, 40)) * np.float32(1e6)),
    raw(
        "MatrixSolveLs",
        "low rank",
        matrix=SINGULAR,
        rhs=sample((3, 2)),
        l2_regularizer=0.0,
        fast=False,
    ),
    raw(
        "MatrixSolveLs",
        "zero",
        matrix=0 * SINGULAR,
        rhs=SINGULAR,
        l2_regularizer=0.0,
        refusal="lower rank",
    ),
    raw(
        "MatrixSolveLs",
        "negative",
        matrix=SINGULAR,
        rhs=SINGULAR,
        l2_regularizer=-1.0,
        refusal="negative",
    ),
    raw("MatrixTriangularSolve", "rows", matrix=SINGULAR, rhs=sample((2, 2)), refusal="3 rows"),
    raw(
        "BandedTriangularSolve", "singular", matrix=SINGULAR, rhs=SINGULAR, refusal="not invertible"
    ),
    raw("BandedTriangularSolve", "no bands", matrix=SINGULAR[:0], rhs=SINGULAR, refusal="one band"),
    raw("TridiagonalSolve", "one equation", diagonals=sample((3, 1)), rhs=sample((1, 2))),
    raw("TridiagonalSolve", "singular", diagonals=np.ones((3, 2)), rhs=np.ones((2, 1))),
    raw(
        "TridiagonalSolve",
        "not perturbed",
        diagonals=sample((3, 6), np.float64),
        rhs=sample((6, 2), np.float64),
        perturb_singular=True,
    ),
    Case("TridiagonalSolve", null_vector, [np.ones((3, 2)), np.array([[1.0], [0.0]])], "perturbed"),
    raw("TridiagonalSolve", "two diagonals", diagonals=SINGULAR[:2], rhs=SINGULAR, refusal="[3,3]"),
    raw("SelfAdjointEigV2", "signs", input=definite((5, 5), np.float64)),
    Case("SelfAdjointEigV2", tf.linalg.eigvalsh, [definite((3, 40, 40))], "values only"),
    raw("SelfAdjointEigV2", "NaN", input=SINGULAR * np.nan, refusal="converge"),
    Case("Eig", sorted_eigenvalues, [sample((6, 6), np.float64)], "values only"),
    raw("Eig", "precision", input=SINGULAR, Tout=np.complex128, refusal="not complex128"),
    raw("Eig", "NaN", input=SINGULAR * np.nan, Tout=np.complex64, refusal="converge"),
    raw("MatrixSquareRoot", "rotation", input=np.array([[0.0, -1], [1, 0]])),
    raw("MatrixSquareRoot", "negative", input=np.array([[-4.0]])),
    *(raw("MatrixLogarithm", input=sample((2, 5, 5), dtype)) for dtype in COMPLEXES),
    raw("MatrixLogarithm", "defective", input=np.array([[2, 1e3], [0, 2]], np.complex128)),
]
