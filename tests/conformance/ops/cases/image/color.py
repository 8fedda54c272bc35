import numpy as np

from tests.conformance.ops.cases.array.movement import name
from tests.conformance.ops.cases.case import FLOATS, raw, sample

# Black, white, grey, and colours with channels that tie.
SPECIAL = np.float32(
    [[[0, 0, 0], [1, 1, 1], [0.5] * 3, [1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 0, 0]]]
)
ADJUSTMENTS = {
    "AdjustHue": ("delta", [0.3, -0.45, 1]),
    "AdjustSaturation": ("scale", [0.4, 0, 2.5]),
    "AdjustContrastv2": ("contrast_factor", [0.4, -2]),
}


def images(dtype=np.float32, shape=(2, 5, 6, 3)):
    return sample(shape, dtype, 0, 1)


def conversion_cases():
    for op in ("RGBToHSV", "HSVToRGB"):
        for dtype in FLOATS:
            yield raw(op, name(dtype), images=images(dtype))
        yield raw(op, "special", images=SPECIAL)
        yield raw(op, "one pixel", images=images(shape=(3,)))
        yield raw(op, "empty", images=images(shape=(0, 3)))
        yield raw(op, "4 channels", images=images(shape=(2, 4)), refusal="3 channels")


def adjustment_cases():
    for op, (argument, amounts) in ADJUSTMENTS.items():
        for amount in amounts:
            setting = {argument: np.float32(amount)}
            yield raw(op, str(amount), images=images(), **setting)
            yield raw(op, f"special by {amount}", images=SPECIAL, **setting)
        setting = {argument: np.float32(amounts[0])}
        yield raw(op, "large", images=images(shape=(3, 40, 50, 3)), **setting)
        yield raw(op, "out of range", images=sample((4, 5, 3)), **setting)
        yield raw(op, "empty", images=images(shape=(0, 2, 2, 3)), **setting)
        yield raw(op, "matrix", images=images(shape=(2, 3)), **setting, refusal="rank 3")
    five = images(shape=(2, 2, 3, 4, 5))
    yield raw("AdjustContrastv2", "5 channels", images=five, contrast_factor=np.float32(3))


CASES = [*conversion_cases(), *adjustment_cases()]
