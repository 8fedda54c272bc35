import numpy as np

from .case import raw, sample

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


CASES = [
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
