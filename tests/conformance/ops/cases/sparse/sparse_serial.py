import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, raw, sample

INDICES = np.array([[0, 0, 1], [0, 1, 3], [2, 0, 0], [2, 1, 1]])
SHAPE = np.array([4, 2, 4])


def serialize(op, dtype, indices=INDICES, shape=SHAPE, **options):
    values = sample((len(indices),), dtype)
    return raw(op, sparse_indices=indices, sparse_values=values, sparse_shape=shape, **options)


def serialized(*tensors):
    """A row for each of the indices, values and dense shapes."""
    rows = [[tf.make_tensor_proto(part).SerializeToString() for part in row] for row in tensors]
    return np.array(rows, object)


def deserialize(rows, op="DeserializeSparse", dtype=tf.float32, **options):
    return raw(op, serialized_sparse=rows, dtype=dtype, **options)


def through_a_map(indices, values, shape):
    """The loop carries the rows as variants."""
    whole = tf.SparseTensor(indices, values, tf.ensure_shape(shape, [3]))
    return tf.map_fn(lambda row: tf.sparse.transpose(row, [1, 0]), whole)


WHOLE = (INDICES, sample((4,)), SHAPE)
OTHER = (INDICES[:1], sample((1,)), np.array([1, 5, 2]))
SCALAR = (np.zeros((1, 0), np.int64), sample((1,)), np.zeros(0, np.int64))

CASES = [
    *(serialize("SerializeSparse", dtype) for dtype in (np.float32, object)),
    serialize("SerializeSparse", np.int8, INDICES[:0]),
    *(serialize("SerializeManySparse", dtype) for dtype in (np.complex64, object)),
    serialize("SerializeManySparse", bool, INDICES[:0]),
    serialize("SerializeManySparse", bool, INDICES[::-1], refusal="out of order"),
    serialize("SerializeManySparse", bool, INDICES[:, :1], SHAPE[:1], refusal="rank 2 or more"),
    deserialize(serialized(WHOLE)[0]),
    deserialize(serialized(WHOLE, OTHER, OTHER, WHOLE).reshape(2, 2, 3)),
    deserialize(serialized(SCALAR, SCALAR)),
    deserialize(serialized(OTHER, WHOLE), "DeserializeManySparse"),
    deserialize(serialized(WHOLE)[:0], refusal="one or more rows"),
    deserialize(serialized(WHOLE), dtype=tf.int32, refusal="values of float32"),
    deserialize(serialized(WHOLE, SCALAR), refusal="has rank 0"),
    deserialize(serialized((INDICES, sample((3,)), SHAPE)), refusal="is not the indices"),
    Case("DeserializeSparse", through_a_map, WHOLE),
]
