import numpy as np

from tests.conformance.ops.cases.case import BFLOAT16, COMPLEXES, raw, sample

SHAPE = np.array([3, 2, 4])
A = np.array([[0, 0, 1], [0, 0, 3], [0, 1, 0], [2, 0, 1], [2, 1, 1], [2, 1, 2]])
B = np.array([[0, 0, 3], [1, 1, 1], [2, 1, 1], [2, 1, 3]])
MATRIX = np.array([[0, 1], [3, 0], [3, 2], [1, 2], [3, 0]])


def sparse(prefix, indices, dtype=np.float32, shape=SHAPE):
    return {
        f"{prefix}_indices": indices,
        f"{prefix}_values": sample((len(indices),), dtype),
        f"{prefix}_shape": np.array(shape, indices.dtype),
    }


def combine(op, dtype, a=A, b=B, shape=SHAPE, **options):
    return raw(op, **sparse("a", a, dtype), **sparse("b", b, dtype, shape), **options)


def add(dtype, threshold, **options):
    return combine("SparseAdd", dtype, thresh=dtype(threshold).real, **options)


def add_gradient(sum_indices):
    return raw(
        "SparseAddGrad",
        backprop_val_grad=sample((len(sum_indices),)),
        a_indices=A,
        b_indices=B,
        sum_indices=sum_indices,
    )


def add_dense(indices, dtype=np.float32, shape=SHAPE, **options):
    b = sample(shape, dtype)
    return raw("SparseTensorDenseAdd", **sparse("a", indices, dtype), b=b, **options)


def with_dense(op, shape, dtype=np.float32, indices=A, low=1, **options):
    dense = sample(shape, dtype, low=low)
    return raw(f"SparseDenseCwise{op}", **sparse("sp", indices, dtype), dense=dense, **options)


def matmul(shape, dtype=np.float32, indices=MATRIX, **options):
    a = sparse("a", indices, dtype, [4, 3]) | {"a_shape": np.array([4, 3])}
    return raw("SparseTensorDenseMatMul", **a, b=sample(shape, dtype), **options)


def reduce(op, axes, dtype=np.float32, indices=A[::-1], **options):
    axes = np.array(axes, np.int32)
    return raw(op, **sparse("input", indices, dtype), reduction_axes=axes, **options)


REDUCTIONS = [f"SparseReduce{kind}{form}" for kind in ("Sum", "Max") for form in ("", "Sparse")]

CASES = [
    add(np.float32, 0),
    add(np.int32, 9),
    add(np.complex64, 2.5),
    add(np.float64, 0, a=A[:0]),
    add(np.float32, 0, shape=[3, 2, 5], refusal="different shapes"),
    add_gradient(np.unique(np.concatenate([A, B]), axis=0)),
    add_gradient(A[[0, 2, 4]]),
    add_gradient(A[:0]),
    combine("SparseSparseMaximum", np.float32),
    combine("SparseSparseMaximum", np.uint8, b=B[:0]),
    combine("SparseSparseMinimum", np.float16),
    combine("SparseSparseMinimum", np.int64, a=A[:0], b=B[:0]),
    add_dense(A[[0, 3, 0]]),
    add_dense(A.astype(np.int32), np.complex128),
    add_dense(A[:0], np.int8),
    add_dense(A + 1, refusal="not within"),
    add_dense(A, shape=(3, 2, 5), refusal="different shapes"),
    with_dense("Add", (3, 1, 4)),
    with_dense("Add", (), BFLOAT16),
    with_dense("Mul", (2, 1), np.int32),
    with_dense("Mul", (4,), indices=A[:0]),
    with_dense("Mul", (1, 3, 2, 4), refusal="cannot be broadcast"),
    with_dense("Mul", (3,), refusal="cannot be broadcast"),
    with_dense("Div", (3, 2, 4), np.float64),
    with_dense("Div", (4,), np.int64),
    with_dense("Div", (3, 2, 4), np.int32, low=-1, refusal="division by zero"),
    *(matmul((3, 5), dtype) for dtype in (np.float32, np.float64, np.float16, np.int32)),
    *(matmul((2, 4), dtype, adjoint_a=True, adjoint_b=True) for dtype in COMPLEXES),
    matmul((7, 3), indices=MATRIX.astype(np.int32), adjoint_b=True),
    matmul((3, 9000)),
    matmul((3, 2), indices=MATRIX[:0]),
    matmul((3, 0)),
    matmul((4, 2), refusal="cannot multiply"),
    matmul((3, 2), indices=MATRIX + 1, refusal="not within"),
    *(reduce(op, [-1]) for op in REDUCTIONS),
    *(reduce(op, [0, 2, 0], np.int16, keep_dims=True) for op in REDUCTIONS),
    *(reduce(op, [0, 1, 2], np.float64) for op in REDUCTIONS),
    *(reduce(op, 1, indices=A[:0]) for op in REDUCTIONS),
    reduce("SparseReduceSum", [], np.complex64),
    reduce("SparseReduceSum", [3], refusal="axis 3"),
    reduce("SparseReduceMax", [0], indices=A - 1, refusal="not within"),
    *(raw("SparseSoftmax", **sparse("sp", A, t)) for t in (np.float16, np.float32, np.float64)),
    raw("SparseSoftmax", **sparse("sp", A[::-1])),
    raw("SparseSoftmax", **sparse("sp", A[:0])),
    raw("SparseSoftmax", **sparse("sp", A[:, :1], shape=[3]), refusal="rank 2 or more"),
]
