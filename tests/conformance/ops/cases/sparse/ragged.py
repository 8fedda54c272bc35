import numpy as np
import tensorflow as tf
from tensorflow.python.ops import list_ops

from tests.conformance.ops.cases.case import BFLOAT16, Case, raw, sample

OUTER = np.array([0, 2, 2, 5])
INNER = np.array([0, 1, 4, 4, 6, 7])
OUTER_IDS = np.array([0, 0, 2, 2, 2])
INNER_IDS = np.array([0, 1, 1, 1, 3, 3, 4])
SPLITS, IDS, FIRST = "ROW_SPLITS", "VALUE_ROWIDS", "FIRST_DIM_SIZE"


def densify(partitions, shape=-1, row=(), default=(), dtype=np.float32, count=7, **options):
    return raw(
        "RaggedTensorToTensor",
        shape=np.array(shape),
        values=sample((count, *row), dtype),
        default_value=sample(default, dtype, seed=1),
        row_partition_tensors=[np.asarray(tensor) for _, tensor in partitions],
        row_partition_types=[kind for kind, _ in partitions],
        **options,
    )


def sparsify(splits, values, **options):
    return raw("RaggedTensorToSparse", rt_nested_splits=splits, rt_dense_values=values, **options)


def gather(splits, values, indices, **options):
    return raw(
        "RaggedGather",
        params_nested_splits=splits,
        params_dense_values=values,
        indices=np.array(indices, np.int32),
        **{"OUTPUT_RAGGED_RANK": len(splits) + np.ndim(indices) - 1} | options,
    )


def ranges(starts, limits, deltas, dtype=np.int32, **options):
    starts, limits, deltas = (np.array(x, dtype) for x in (starts, limits, deltas))
    return raw("RaggedRange", starts=starts, limits=limits, deltas=deltas, **options)


def encode(splits, values, batched):
    return tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=splits, rt_dense_values=values, batched_input=batched
    )


def decode(encoded, ragged_rank, dtype=tf.float32, element_rank=-1, splits_type=tf.int64):
    return tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=encoded,
        input_ragged_rank=element_rank,
        output_ragged_rank=ragged_rank,
        Tvalues=dtype,
        Tsplits=splits_type,
    )


def round_trip(op, splits, values, batched, change=tf.identity, refusal=None, **declared):
    def build(values, *splits):
        natural = {"ragged_rank": len(splits), "dtype": values.dtype}
        natural["splits_type"] = splits[0].dtype if splits else tf.int64
        return decode(change(encode(list(splits), values, batched)), **natural | declared)

    return Case(f"RaggedTensor{op}Variant", build, [values, *splits], refusal=refusal)


def sum_of_variants(first, second, values):
    a, b = encode([first], values, False), encode([second], values * 2, False)
    return decode(tf.add_n([a, b, tf.zeros_like(a)]), 1)


def through_a_map(values, splits):
    """A loop over rows, and its gradient, which carry the rows in tensor lists."""
    values = tf.ensure_shape(values, [None, 2])
    rows = tf.RaggedTensor.from_row_splits(values, tf.ensure_shape(splits, [None]))
    spec = tf.RaggedTensorSpec([None, 2], tf.float32, ragged_rank=0)
    mapped = tf.map_fn(lambda row: row * tf.reduce_sum(row), rows, fn_output_signature=spec)
    return mapped, tf.gradients(tf.square(mapped.flat_values), values)


def gradient_with_gap(values, splits, shape):
    """Only the last row has a gradient."""
    items = list_ops.tensor_list_reserve([], 3, tf.variant)
    items = list_ops.tensor_list_set_item(items, 2, encode([splits], values, True)[2])
    return tf.raw_ops.RaggedTensorToVariantGradient(
        encoded_ragged_grad=list_ops.tensor_list_stack(items, tf.variant),
        row_splits=splits,
        dense_values_shape=shape,
        Tvalues=tf.float32,
    )


NESTED = [(SPLITS, OUTER), (SPLITS, INNER)]

CASES = [
    densify([(SPLITS, INNER)]),
    densify(NESTED, dtype=object),
    densify(NESTED, [2, 4, 2, -1], row=(3,), default=(3,), dtype=np.int8),
    densify(NESTED, [5, -1, 1, 2, 2], row=(2, 2), default=(2, 1), dtype=np.complex64),
    densify([(FIRST, 4), (IDS, OUTER_IDS), (IDS, INNER_IDS)], dtype=BFLOAT16),
    densify([(FIRST, 3), (IDS, OUTER_IDS), (SPLITS, INNER)], [-1, 2, 2], dtype=bool),
    densify([(SPLITS, OUTER.astype(np.int32)), (IDS, INNER_IDS.astype(np.int32))]),
    densify([(SPLITS, [0, 0])], [-1, 3], count=0),
    densify([(SPLITS, [0])], count=0),
    densify(NESTED, [3, 3], refusal="cannot be given the shape"),
    densify(NESTED, [3, 3, 3, 3], row=(2,), refusal="cannot be given the shape"),
    densify(NESTED, row=(2,), default=(3,), refusal="default value"),
    densify(NESTED, count=6, refusal="hold 7 values"),
    densify([(SPLITS, OUTER), (SPLITS, INNER[:-1])], refusal="must have 5"),
    densify([(FIRST, 4), (IDS, INNER_IDS)], refusal="row 4"),
    densify([(FIRST, 5), (IDS, INNER_IDS[::-1])], refusal="must ascend"),
    sparsify([INNER], sample((7,), object)),
    sparsify([OUTER.astype(np.int32), INNER.astype(np.int32)], sample((7, 2, 2))),
    sparsify([np.array([0, 0])], sample((0, 2), np.uint8)),
    sparsify([INNER + 1], sample((8,)), refusal="ascend from 0"),
    gather([INNER], sample((7,), object), [4, 1, 1, 2]),
    gather([OUTER, INNER], sample((7, 2)), [[2, 0], [1, 2], [0, 0]]),
    gather([OUTER.astype(np.int32), INNER.astype(np.int32)], sample((7,), np.float16), 2),
    gather([INNER], sample((7,), bool), 1),
    gather([INNER], sample((7,)), np.zeros((2, 0))),
    gather([INNER], sample((7,)), [5], refusal="index 5"),
    gather([INNER], sample((6,)), [0], refusal="end at 7"),
    ranges([2, 5, 8], [3, 5, 12], 1),
    ranges(9, [0, 20, -3], [-2, -1, -5], np.int64, Tsplits=tf.int32),
    ranges(0.5, [2, 0], 0.1, np.float32),
    ranges(1, -1, -0.3, np.float64),
    ranges(-(2**31) + 1, 2**31 - 1, 2**30),
    ranges([], [], 1),
    ranges(0, 3, [1, 0], refusal="is zero"),
    ranges(0, np.nan, 1, np.float32, refusal="too long"),
    ranges(0, 2**31, 1, np.int64, Tsplits=tf.int32, refusal="too long"),
    ranges([0, 0], [1], 1, refusal="'limits'"),
    round_trip("To", [OUTER, INNER], sample((7, 2)), False),
    round_trip("To", [OUTER, INNER], sample((7,), object), True, lambda rows: rows[::-1]),
    round_trip("To", [], sample((3, 2), np.int16), True),
    round_trip("To", [], sample(()), False),
    round_trip("To", [INNER], sample((6,)), True, refusal="end at 7"),
    round_trip("From", [INNER.astype(np.int32)], sample((7, 2), np.float16), True),
    round_trip("From", [OUTER, INNER], sample((7,)), True, lambda rows: rows[2], ragged_rank=1),
    round_trip("From", [INNER], sample((7,)), True, lambda rows: rows[:0]),
    round_trip("From", [INNER], sample((7,)), True, lambda x: tf.stack([x, x]), ragged_rank=2),
    round_trip("From", [INNER], sample((7,)), True, dtype=tf.int32, refusal="holds one of float32"),
    round_trip("From", [INNER], sample((7,)), False, ragged_rank=2, refusal="ragged rank 2"),
    round_trip("From", [INNER], sample((7,)), False, splits_type=tf.int32, refusal="splits of"),
    round_trip("From", [INNER], sample((7,)), True, ragged_rank=0, refusal="cannot be joined"),
    Case("AddN", sum_of_variants, [INNER, INNER, sample((7,))], "ragged"),
    Case("AddN", sum_of_variants, [INNER, INNER[[0, 2, 5]], sample((7,))], refusal="rows differ"),
    Case("RaggedTensorToVariantGradient", through_a_map, [sample((7, 2)), INNER]),
    Case(
        "RaggedTensorToVariantGradient",
        gradient_with_gap,
        [sample((5, 2)), OUTER, np.array([5, 2], np.int32)],
    ),
    Case(
        "RaggedTensorToVariantGradient",
        gradient_with_gap,
        [sample((5, 2)), OUTER, np.array([4, 2], np.int32)],
        refusal="do not make up",
    ),
]
