"""Softmax, and the losses built on it."""

import numpy as np

from tests.conformance.ops.cases.case import FLOATS, raw, sample

DENSE = "SoftmaxCrossEntropyWithLogits"
SPARSE = "SparseSoftmaxCrossEntropyWithLogits"


def all_four(logits, label):
    rows, cols = logits.shape
    yield raw("Softmax", label, logits=logits)
    yield raw("LogSoftmax", label, logits=logits)
    labels = sample(logits.shape, logits.dtype, 0, 2 / cols, seed=1)
    yield raw(DENSE, label, features=logits, labels=labels)
    yield raw(SPARSE, label, features=logits, labels=sample((rows,), np.int64, 0, cols))


def cases():
    for dtype in FLOATS:
        yield from all_four(sample((3, 5), dtype), np.dtype(dtype).name)
    for shape in [(4, 1), (3, 16), (3, 37), (700, 10), (5, 9001), (0, 3)]:
        yield from all_four(sample(shape), f"{shape}")
    yield from all_four(sample((3, 37), low=-1000, high=1000), "far apart")
    special = sample((4, 37))
    special[0, 3], special[1, 36], special[2, 20], special[3] = np.nan, np.inf, -np.inf, -np.inf
    yield from all_four(special, "special")

    for shape in [(7,), (2, 3, 7), (2, 0)]:
        yield raw("Softmax", f"{shape}", logits=sample(shape))
    for features, labels in [((3, 5), (1, 5)), ((3, 5), (3, 1)), ((1, 5), (3, 1)), ((3, 5), (5,))]:
        yield raw(
            DENSE,
            f"{features} {labels}",
            features=sample(features),
            labels=sample(labels, low=0, high=1),
        )
    yield raw(SPARSE, "int32", features=sample((2, 5)), labels=np.int32([4, 0]))
    for label in [-1, 5]:
        labels = np.int32([0, label])
        yield raw(
            SPARSE, f"label {label}", features=sample((2, 5)), labels=labels, refusal="[0, 5)"
        )


CASES = list(cases())
