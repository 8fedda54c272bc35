"""What the rows of ops that only move elements share."""

import numpy as np

from tests.conformance.ops.cases.case import sample

# One of each element width, and strings.
WIDTHS = [np.uint8, np.float16, np.float32, np.int64, np.complex128, object]


def data(shape, dtype=np.float32):
    """Values that are distinct enough to show an element in the wrong place."""
    return sample(shape, dtype, 1, 120)


def ints(values, dtype=np.int32):
    return np.array(values, dtype)


def name(dtype):
    return np.dtype(dtype).name
