"""Patches of images and volumes, and morphological dilation."""

import numpy as np

from tests.conformance.ops.cases.case import raw, sample

from .pool import pooled_shape, window


def patches(shape, size, strides, rates, padding, dtype=np.float32, **more):
    return raw(
        "ExtractImagePatches",
        f"{shape} {size} {strides} {rates} {padding} {np.dtype(dtype)}",
        images=sample(shape, dtype),
        ksizes=[1, *size, 1],
        strides=[1, *strides, 1],
        rates=[1, *rates, 1],
        padding=padding,
        **more,
    )


def dilations(shape, size, strides, rates, padding, dtype=np.float32, values=np.float32):
    label = f"{shape} {size} {strides} {rates} {padding} {np.dtype(dtype)} {np.dtype(values)}"
    extent = [(n - 1) * rate + 1 for n, rate in zip(size, rates, strict=True)]
    gradient = sample(pooled_shape(shape, **window(extent, strides, padding)), np.int32)
    arguments = {
        "input": sample(shape, values).astype(dtype),
        "filter": sample((*size, shape[-1]), values).astype(dtype),
        "strides": [1, *strides, 1],
        "rates": [1, *rates, 1],
        "padding": padding,
    }
    yield raw("Dilation2D", label, **arguments)
    for op in ("Dilation2DBackpropInput", "Dilation2DBackpropFilter"):
        yield raw(op, label, out_backprop=gradient.astype(dtype), **arguments)


IMAGES = (2, 7, 8, 3)
UNIT = {"strides": [1, 1, 1, 1], "rates": [1, 1, 1, 1], "padding": "VALID"}

CASES = [
    patches(IMAGES, (2, 3), (1, 2), (1, 1), "VALID"),
    patches(IMAGES, (3, 2), (2, 3), (2, 1), "SAME", np.uint8),
    patches(IMAGES, (2, 2), (1, 1), (2, 3), "VALID", np.complex128),
    patches(IMAGES, (1, 2), (4, 4), (1, 1), "SAME"),
    patches((2, 32, 32, 3), (8, 8), (4, 4), (1, 1), "SAME"),
    patches((0, 4, 4, 3), (2, 2), (1, 1), (1, 1), "SAME"),
    patches(IMAGES, (10, 2), (1, 1), (1, 1), "VALID", refusal="does not fit"),
    patches(IMAGES, (2, 2), (1, 1), (0, 1), "VALID", refusal="rates must be positive"),
    *(
        raw(
            "ExtractVolumePatches",
            padding,
            input=sample((2, 4, 5, 6, 2)),
            ksizes=[1, 2, 3, 2, 1],
            strides=[1, 1, 2, 3, 1],
            padding=padding,
        )
        for padding in ("SAME", "VALID")
    ),
    *dilations(IMAGES, (2, 3), (1, 2), (1, 1), "VALID"),
    *dilations(IMAGES, (3, 2), (2, 1), (2, 3), "SAME", np.float64),
    *dilations((2, 20, 20, 9), (3, 3), (1, 1), (1, 1), "SAME"),
    # Whole numbers make ties.
    *dilations(IMAGES, (3, 3), (1, 1), (1, 1), "SAME", np.int32, np.int32),
    *dilations(IMAGES, (2, 2), (2, 2), (1, 1), "VALID", np.float16, np.int32),
    raw(
        "Dilation2D",
        "channels",
        input=sample(IMAGES),
        filter=sample((2, 2, 4)),
        refusal="'filter'",
        **UNIT,
    ),
    raw(
        "Dilation2DBackpropInput",
        "wrong gradient",
        input=sample(IMAGES),
        filter=sample((2, 2, 3)),
        out_backprop=sample(IMAGES),
        refusal="'out_backprop'",
        **UNIT,
    ),
]
