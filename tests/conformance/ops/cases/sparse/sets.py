import numpy as np

from tests.conformance.ops.cases.case import raw, sample

INDICES = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 2], [1, 0, 1], [1, 2, 0], [1, 2, 3]])
OPERATIONS = ["a-b", "b-a", "intersection", "Union"]


def members(shape, dtype):
    """Few distinct values, so that sets overlap and repeat them."""
    if dtype is object:
        return np.array([b"", b"b", b"\xff", b"ab"], object)[sample(shape, np.int32, 0, 4)]
    return sample(shape, dtype, -2, 3)


def sparse(name, dtype, indices=INDICES, shape=(2, 3, 4)):
    return {
        f"{name}_indices": indices,
        f"{name}_values": members((len(indices),), dtype),
        f"{name}_shape": np.array(shape),
    }


def dense_dense(operation, dtype, first=(2, 3, 4), second=(2, 3, 2), **options):
    operands = {"set1": members(first, dtype), "set2": members(second, dtype)}
    return raw("DenseToDenseSetOperation", **operands, set_operation=operation, **options)


def dense_sparse(operation, dtype, indices=INDICES, **options):
    operands = {"set1": members((2, 3, 2), dtype), **sparse("set2", dtype, indices)}
    return raw("DenseToSparseSetOperation", **operands, set_operation=operation, **options)


def sparse_sparse(operation, dtype, indices=INDICES[1:5], **options):
    operands = sparse("set1", dtype) | sparse("set2", dtype, indices)
    return raw("SparseToSparseSetOperation", **operands, set_operation=operation, **options)


CASES = [
    *map(dense_dense, OPERATIONS, [np.int32, object, np.int8, np.uint16]),
    *map(dense_sparse, OPERATIONS, [object, np.int64, np.uint8, np.int16]),
    *map(sparse_sparse, OPERATIONS, [np.int64, np.int32, np.int64, object]),
    dense_dense("intersection", np.int32, second=(2, 3, 0)),
    dense_dense("union", np.int32, (0, 2), (0, 1)),
    dense_dense("union", np.int32, second=(3, 2, 2), refusal="different shapes"),
    dense_dense("union", np.int32, (2,), (2,), refusal="rank 2 or more"),
    dense_dense("xor", np.int32, refusal="set_operation"),
    dense_sparse("a-b", np.int32, INDICES[:0]),
    dense_sparse("union", np.int32, INDICES[::-1], refusal="out of order"),
    sparse_sparse("union", np.int32, INDICES[[1, 0]], validate_indices=False),
    sparse_sparse("union", np.int32, INDICES + 1, validate_indices=False, refusal="not within"),
    *(raw("SetSize", **sparse("set", dtype)) for dtype in (np.int64, object)),
    raw("SetSize", **sparse("set", np.int32, INDICES[:0])),
    raw("SetSize", **sparse("set", np.int32, INDICES[[0, 0]]), refusal="repeated"),
]
