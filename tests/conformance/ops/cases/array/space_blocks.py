"""Blocks of pixels, to and from the batch or the channels."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, raw, sample


def batched(shape, block, margins, dtype=np.float32):
    """Both directions, for images of that shape."""
    label = f"{shape} {block} {margins} {np.dtype(dtype)}"
    blocks = [
        (n + sum(pair)) // size for n, size, pair in zip(shape[1:], block, margins, strict=False)
    ]
    other = (shape[0] * int(np.prod(block)), *blocks, *shape[1 + len(block) :])
    margins = np.int64(margins).reshape(-1, 2)
    yield raw(
        "SpaceToBatchND", label, input=sample(shape, dtype), block_shape=block, paddings=margins
    )
    yield raw("BatchToSpaceND", label, input=sample(other, dtype), block_shape=block, crops=margins)


def channels_first(op, shape):
    def reference(input, block_size, **_):
        result = getattr(tf.raw_ops, op)(
            input=tf.transpose(input, [0, 2, 3, 1]), block_size=block_size
        )
        return tf.transpose(result, [0, 3, 1, 2])

    return raw(
        op, "NCHW", input=sample(shape), block_size=2, data_format="NCHW", reference=reference
    )


def refused(op, refusal, block, margins):
    name = "paddings" if op.startswith("Space") else "crops"
    tensors = {"input": sample((4, 4, 3)), "block_shape": np.int32(block), name: np.int32(margins)}

    def build(*inputs):
        # The client insists on knowing the rank of the blocks.
        arguments = dict(zip(tensors, inputs, strict=True))
        arguments["block_shape"].set_shape([len(block)])
        return getattr(tf.raw_ops, op)(**arguments)

    return Case(op, build, list(tensors.values()), refusal, refusal=refusal)


CASES = [
    *batched((2, 4, 6, 3), [2, 3], [(0, 0), (0, 0)]),
    *batched((2, 3, 5, 3), [2, 3], [(1, 0), (2, 2)], np.int8),
    *batched((3, 7), [4], [(0, 1)], np.float64),
    *batched((1, 2, 3, 4, 2, 2), [1, 2, 2], [(0, 0), (1, 0), (0, 2)], np.float16),
    *batched((2, 40, 41, 32), [2, 2], [(2, 2), (2, 3)]),
    *batched((2, 3), [], []),
    *batched((2, 0, 3), [2], [(1, 1)]),
    raw(
        "SpaceToBatch",
        input=sample((2, 3, 4, 3)),
        paddings=np.int32([[1, 0], [0, 2]]),
        block_size=2,
    ),
    raw("BatchToSpace", input=sample((8, 2, 3, 3)), crops=np.int32([[1, 0], [0, 2]]), block_size=2),
    refused("SpaceToBatchND", "do not divide", [3], [[0, 0]]),
    refused("SpaceToBatchND", "must be positive", [0], [[0, 0]]),
    refused("SpaceToBatchND", "not be negative", [2], [[-2, 0]]),
    refused("SpaceToBatchND", "do not fit", [1, 1, 1], [[0, 0]] * 3),
    refused("BatchToSpaceND", "a batch of 4", [3], [[0, 0]]),
    refused("BatchToSpaceND", "crops exceed", [2], [[5, 4]]),
    *(
        raw(op, f"{shape} {np.dtype(dtype)}", input=sample(shape, dtype), block_size=3)
        for op in ("SpaceToDepth", "DepthToSpace")
        for shape, dtype in [
            ((2, 3, 6, 18), np.float32),
            ((1, 6, 3, 9), object),
            ((0, 3, 3, 9), np.uint8),
        ]
    ),
    channels_first("SpaceToDepth", (2, 3, 4, 6)),
    channels_first("DepthToSpace", (2, 12, 2, 3)),
    raw(
        "SpaceToDepth", "uneven", input=sample((1, 4, 3, 2)), block_size=2, refusal="divisible by 2"
    ),
    raw(
        "DepthToSpace", "uneven", input=sample((1, 4, 3, 6)), block_size=2, refusal="divisible by 4"
    ),
]
