import numpy as np

from tests.conformance.ops.cases.case import BFLOAT16, raw, sample

INDICES = np.array([[0, 1], [2, 0], [2, 3], [4, 2]])
SHAPE = np.array([6, 4])


def reshape(sizes, indices=INDICES, **options):
    return raw(
        "SparseReshape",
        input_indices=indices,
        input_shape=SHAPE,
        new_shape=np.array(sizes),
        **options,
    )


def fill(indices, dtype=np.float32, shape=SHAPE, **options):
    values, default = sample((len(indices),), dtype), sample((), dtype)
    return raw(
        "SparseFillEmptyRows",
        indices=indices,
        values=values,
        dense_shape=shape,
        default_value=default,
        **options,
    )


def densify(indices, values, shape=SHAPE, **options):
    return raw(
        "SparseToDense",
        sparse_indices=indices,
        output_shape=shape,
        sparse_values=values,
        default_value=sample((), values.dtype),
        **options,
    )


def reorder(indices, dtype=np.float32, shape=SHAPE, **options):
    values = sample((len(indices),), dtype)
    return raw(
        "SparseReorder", input_indices=indices, input_values=values, input_shape=shape, **options
    )


def concat(axis, second=INDICES[1:], shape=SHAPE, dtype=np.float32, **options):
    return raw(
        "SparseConcat",
        indices=[INDICES, second],
        values=[sample((4,), dtype), sample((len(second),), dtype)],
        shapes=[SHAPE, np.array(shape)],
        concat_dim=axis,
        **options,
    )


def cut(start, size, dtype=np.float32, **options):
    return raw(
        "SparseSlice",
        indices=INDICES,
        values=sample((4,), dtype),
        shape=SHAPE,
        start=np.array(start),
        size=np.array(size),
        **options,
    )


def cut_gradient(output_indices, **options):
    return raw(
        "SparseSliceGrad",
        backprop_val_grad=sample((len(output_indices),)),
        input_indices=INDICES,
        input_start=np.array([2, 1]),
        output_indices=output_indices,
        **options,
    )


def split(axis, count, indices=INDICES, dtype=np.float32, **options):
    return raw(
        "SparseSplit",
        split_dim=np.int64(axis),
        indices=indices,
        values=sample((len(indices),), dtype),
        shape=SHAPE,
        num_split=count,
        **options,
    )


def fill_ragged(rows, dtype=np.float32, **options):
    return raw(
        "RaggedFillEmptyRows",
        value_rowids=np.array(rows, np.int64),
        values=sample((len(rows),), dtype),
        nrows=np.int64(5),
        default_value=sample((), dtype),
        **options,
    )


CASES = [
    reorder(INDICES),
    reorder(INDICES[[2, 0, 3, 1]], object),
    reorder(INDICES[::-1], BFLOAT16, np.array([2**40, 2**40])),
    reorder(INDICES[:0]),
    reorder(INDICES, shape=-SHAPE, refusal="negative"),
    concat(0, shape=[9, 4]),
    concat(-1, INDICES[::-1], [6, 7], object),
    concat(1, INDICES[:0], [6, 0], np.complex64),
    concat(0, shape=[6, 5], refusal="must have [6,4]"),
    concat(0, shape=[2**63 - 1, 4], refusal="too long"),
    concat(2, refusal="axis 2"),
    cut([2, 1], [3, 2]),
    cut([1, 0], [9, 9], object),
    cut([-1, 0], [4, 4], np.uint8),
    cut([7, 0], [2, 0]),
    cut([0, 0], [-1, 2], refusal="negative"),
    cut_gradient(np.array([[0, 2], [2, 1]])),
    cut_gradient(INDICES[:0]),
    cut_gradient(np.array([[1, 1]]), refusal="not in the input"),
    split(0, 4),
    split(-1, 3, INDICES[::-1], object),
    split(1, 1, INDICES[:0]),
    split(1, 5, refusal="5 parts"),
    split(0, 2, INDICES + 2, refusal="not within"),
    fill_ragged([0, 2, 2]),
    fill_ragged([3, 1], object),
    fill_ragged([]),
    fill_ragged([5], refusal="row 5"),
    raw("RaggedFillEmptyRowsGrad", reverse_index_map=np.array([1, 2]), grad_values=sample((5,))),
    reshape([2, -1, 3]),
    reshape([24], INDICES[:0]),
    reshape([5, -1], refusal="cannot become"),
    reshape([-1, -1], refusal="cannot become"),
    fill(INDICES),
    fill(INDICES[::-1], object),
    fill(INDICES[:0]),
    fill(INDICES, shape=np.array([3, 4]), refusal="row 4"),
    raw("SparseFillEmptyRowsGrad", reverse_index_map=np.array([3, 0]), grad_values=sample((5,))),
    raw(
        "SparseFillEmptyRowsGrad",
        reverse_index_map=np.array([5]),
        grad_values=sample((5,)),
        refusal="place 5",
    ),
    densify(INDICES, sample((4,))),
    densify(INDICES[::-1], sample((4,), object), validate_indices=False),
    densify(INDICES[1:3, 1], sample((), np.int32, seed=1), SHAPE[:1]),
    densify(INDICES[::-1], sample((4,)), refusal="out of order"),
    densify(INDICES + 1, sample((4,)), refusal="[3,4] is not within"),
]
