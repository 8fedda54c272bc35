import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import raw, sample

INDICES = np.array([[0, 0], [0, 1], [2, 0], [2, 1], [2, 2]])
SHAPE = np.array([3, 3])
HASH_KEY = 0xDECAFCAFFE


def values(shape, dtype):
    return sample(shape, dtype, -(2**40), 2**40)


def cross(op, sparse_dtypes, dense_dtypes, indices=INDICES, rows=3, **options):
    return raw(
        op,
        indices=[indices for _ in sparse_dtypes],
        values=[values((len(indices),), dtype) for dtype in sparse_dtypes],
        shapes=[SHAPE for _ in sparse_dtypes],
        dense_inputs=[values((rows, 2), dtype) for dtype in dense_dtypes],
        **options,
    )


def plain(*inputs, out_type=tf.int64, num_buckets=0, internal_type=tf.int64, **options):
    return cross(
        "SparseCross",
        *inputs,
        hashed_output=out_type == tf.int64,
        num_buckets=num_buckets,
        hash_key=HASH_KEY,
        out_type=out_type,
        internal_type=internal_type,
        **options,
    )


def salted(*inputs, strong, num_buckets=0, salt=(137, -5), **options):
    return cross(
        "SparseCrossHashed",
        *inputs,
        num_buckets=np.int64(num_buckets),
        strong_hash=np.bool_(strong),
        salt=np.array(salt),
        **options,
    )


def ragged(order, out_type, splits=(0, 2, 2, 3), splits_type=np.int64, num_buckets=0, **options):
    return raw(
        "RaggedCross",
        ragged_values=[values((3,), object)],
        ragged_row_splits=[np.array(splits, splits_type)],
        sparse_indices=[INDICES],
        sparse_values=[values((5,), np.int64)],
        sparse_shape=[SHAPE],
        dense_inputs=[values((3, 2), object)],
        input_order=order,
        hashed_output=out_type == tf.int64,
        num_buckets=num_buckets,
        hash_key=HASH_KEY,
        out_values_type=out_type,
        out_row_splits_type=splits_type,
        **options,
    )


BOTH = [object, np.int64]

CASES = [
    plain(BOTH, BOTH),
    plain([], BOTH, num_buckets=1000),
    plain(BOTH, BOTH, out_type=tf.string),
    plain([object], [object], out_type=tf.string, internal_type=tf.string),
    plain(BOTH, [], INDICES[:0]),
    plain(BOTH, BOTH, rows=4, refusal="different numbers of rows"),
    plain(BOTH, [], INDICES[::-1], refusal="must ascend"),
    plain(BOTH, [], internal_type=tf.string, refusal="internal_type"),
    plain([np.int64] * 50, [], refusal="too"),
    cross("SparseCrossV2", BOTH, BOTH, sep=np.array(b"--", object)),
    cross("SparseCrossV2", [], [object], rows=0, sep=np.array(b"", object)),
    salted(BOTH, BOTH, strong=False),
    salted(BOTH, [object], strong=True),
    salted([object], [], strong=True, num_buckets=17),
    salted(BOTH, [], strong=True, salt=[1], refusal="'salt'"),
    ragged("RSD", tf.string),
    ragged("DRS", tf.int64),
    ragged("SDR", tf.int64, splits_type=np.int32, num_buckets=10),
    ragged("RSS", tf.int64, refusal="input_order"),
    ragged("RSD", tf.int64, splits=(0, 2, 2, 4), refusal="end at 4"),
]
