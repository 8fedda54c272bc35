import numpy as np

from tests.conformance.ops.cases.case import raw, sample

INDICES = np.array([[0, 0], [0, 1], [0, 2], [2, 0], [2, 3], [3, 1]])
VALUES = np.array([1, 4, 1, 0, 7, 4])
NO_WEIGHTS = np.zeros(0, np.float32)
MATRIX = {"indices": INDICES, "dense_shape": np.array([5, 4])}
VECTOR = {"indices": np.arange(6)[:, None], "dense_shape": np.array([6])}
RAGGED = {"splits": np.array([0, 3, 3, 5, 6])}


def bincount(layout, size, values=VALUES, weights=NO_WEIGHTS, **options):
    op = "RaggedBincount" if "splits" in layout else "SparseBincount"
    size = values.dtype.type(size)
    return raw(op, **layout, values=values, size=size, weights=weights, **options)


def count(kind, layout, values=VALUES, weights=NO_WEIGHTS, binary_output=False, **options):
    return raw(
        f"{kind}CountSparseOutput",
        **layout,
        values=values,
        weights=weights,
        binary_output=binary_output,
        **options,
    )


LAYOUTS = [("Dense", {}), ("Sparse", MATRIX), ("Sparse", VECTOR), ("Ragged", RAGGED)]

CASES = [
    *(bincount(layout, 5) for layout in (MATRIX, VECTOR, RAGGED)),
    *(bincount(layout, 9, weights=sample((6,), np.float64)) for layout in (MATRIX, RAGGED)),
    *(bincount(x, 8, VALUES.astype(np.int32), binary_output=True) for x in (MATRIX, RAGGED)),
    bincount(MATRIX, 5, VALUES - 1, sample((6,), np.int64)),
    bincount(RAGGED, 0),
    bincount(RAGGED, 5, VALUES - 1, refusal="value -1"),
    bincount(VECTOR, -1, refusal="negative"),
    bincount(MATRIX, 5, weights=sample((5,)), refusal="'weights'"),
    bincount(RAGGED, 5, VALUES[:5], refusal="end at 6"),
    *(count(kind, layout) for kind, layout in LAYOUTS),
    *(count(kind, layout, weights=sample((6,)), maxlength=5) for kind, layout in LAYOUTS),
    *(count(kind, layout, binary_output=True, minlength=20) for kind, layout in LAYOUTS),
    count("Dense", {}, VALUES.reshape(2, 3).astype(np.int32), sample((2, 3), np.int32)),
    count("Dense", {}, VALUES[:0]),
    count("Dense", {}, VALUES << 50),
    count("Sparse", MATRIX, VALUES - 1, refusal="value -1"),
]
