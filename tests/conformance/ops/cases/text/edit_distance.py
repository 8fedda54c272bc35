import numpy as np

from tests.conformance.ops.cases.case import raw, sample


def sparse(prefix, lengths, dtype, seed):
    """Rows of those lengths."""
    lengths = np.array(lengths)
    indices = [(*row, i) for row in np.ndindex(lengths.shape) for i in range(lengths[row])]
    values = sample((len(indices),), np.int32, 0, 3, seed)
    return {
        f"{prefix}_indices": np.array(indices, np.int64).reshape(-1, lengths.ndim + 1),
        f"{prefix}_values": values.astype(bytes).astype(object)
        if dtype is object
        else values.astype(dtype),
        f"{prefix}_shape": np.array([*lengths.shape, lengths.max()]),
    }


def distance(guesses=(5, 0, 3, 0, 9), truths=(7, 2, 0, 0, 9, 1), dtype=np.int32, **more):
    inputs = sparse("hypothesis", guesses, dtype, 1) | sparse("truth", truths, dtype, 2)
    return raw("EditDistance", **inputs | more)


CASES = [
    *(distance(dtype=d) for d in (np.uint8, np.int64, np.float16, np.complex64, bool, object)),
    distance(normalize=False),
    distance([[2], [4]], [[3, 1], [0, 2]]),
    distance([0, 0], [0]),
    distance([1], [1], truth_indices=np.array([[1, 0]]), refusal="outside the rows [1]"),
    distance([1], [1, 1], truth_indices=np.array([[1, 0], [0, 0]]), refusal="out of order"),
    distance([1], [[1]], refusal="must have one rank"),
    distance([1], [1], truth_values=np.zeros(2, np.int32), refusal="must have shape [1]"),
]
