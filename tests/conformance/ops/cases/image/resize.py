import numpy as np

from tests.conformance.ops.cases.array.movement import data, ints, name
from tests.conformance.ops.cases.case import BFLOAT16, FLOATS, raw, sample

ALIGNMENTS = {
    "legacy": {},
    "corners": {"align_corners": True},
    "centers": {"half_pixel_centers": True},
}
# The images' shape, and their new size.
SIZES = {
    "larger": ((2, 5, 7, 3), (13, 11)),
    "smaller": ((2, 17, 23, 1), (5, 7)),
    "both": ((1, 4, 18, 5), (8, 6)),
    "same": ((1, 3, 4, 2), (3, 4)),
    "to a pixel": ((1, 3, 4, 2), (1, 1)),
}
FILTERS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle"]
FILTERS += ["keyscubic", "mitchellcubic"]
DTYPES = [np.uint8, np.int8, np.uint16, np.int16, np.int32, np.int64, np.float16, np.float64]
RESIZES = ["ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor", "ResizeArea"]
IMAGES, SIZE = sample((2, 5, 7, 3)), ints([9, 4])


def resized(shape, size, dtype=np.float32):
    return sample((shape[0], *size, shape[3]), dtype)


def aligned_cases(label, shape, size, alignment):
    images, grads = sample(shape), resized(shape, size)
    for op in RESIZES[:3] if "half_pixel_centers" in alignment else RESIZES:
        yield raw(op, label, images=images, size=ints(size), **alignment)
    for op in ("ResizeBilinearGrad", "ResizeBicubicGrad"):
        yield raw(op, label, grads=grads, original_image=images, **alignment)
    yield raw("ResizeNearestNeighborGrad", label, grads=grads, size=ints(shape[1:3]), **alignment)


def resize_cases():
    for how, alignment in ALIGNMENTS.items():
        for label, (shape, size) in SIZES.items():
            yield from aligned_cases(f"{label}, {how}", shape, size, alignment)
    yield from aligned_cases("large", (2, 90, 70, 3), (64, 131), {})
    for op in RESIZES:
        for dtype in [*DTYPES, BFLOAT16]:
            yield raw(op, name(dtype), images=data(IMAGES.shape, dtype), size=SIZE)
        yield raw(op, "from a pixel", images=sample((1, 1, 1, 2)), size=SIZE)
        yield raw(op, "no images", images=IMAGES[:0], size=SIZE)
        yield raw(op, "no rows", images=IMAGES[:, :0], size=SIZE, refusal="rows")
        yield raw(op, "no size", images=IMAGES, size=ints([0, 3]), refusal="positive")
    both = ALIGNMENTS["corners"] | ALIGNMENTS["centers"]
    yield raw("ResizeBilinear", "both", images=IMAGES, size=SIZE, **both, refusal="both")


def gradient_cases():
    grads = resized(IMAGES.shape, SIZE)
    for dtype in FLOATS[1:]:
        images = IMAGES.astype(dtype)
        # The weights are floats, whatever the dtype.
        tolerance = 2e-6 if dtype == np.float64 else None
        yield raw(
            "ResizeBilinearGrad",
            name(dtype),
            grads=grads,
            original_image=images,
            tolerance=tolerance,
        )
        yield raw("ResizeNearestNeighborGrad", name(dtype), grads=images, size=ints([3, 9]))
    for dtype in (np.uint8, np.int8, np.int32):
        largest = np.full((1, 4, 4, 1), np.iinfo(dtype).max, dtype)
        label = f"{name(dtype)} wraps"
        yield raw("ResizeNearestNeighborGrad", label, grads=largest, size=ints([2, 3]))


def filtered(label, scale=(1.7, 0.45), translation=(0.6, -0.3), images=IMAGES, **arguments):
    arguments |= {"scale": np.float32(scale), "translation": np.float32(translation)}
    yield raw("ScaleAndTranslate", label, images=images, size=SIZE, **arguments)
    if images.dtype == np.float32:
        grads = resized(images.shape, SIZE)
        yield raw("ScaleAndTranslateGrad", label, grads=grads, original_image=images, **arguments)


def filtered_cases():
    for kernel in FILTERS:
        yield from filtered(kernel, kernel_type=kernel)
        yield from filtered(f"{kernel}, aliased", kernel_type=kernel, antialias=False)
    for dtype in (np.uint8, np.float16, np.float64):
        yield from filtered(name(dtype), images=sample(IMAGES.shape, dtype))
    yield from filtered("moved out", translation=(5, -40))
    yield from filtered("no scale", scale=(0, 1), refusal="scale")
    yield from filtered("unknown filter", kernel_type="sinc", refusal="sinc")


CASES = [*resize_cases(), *gradient_cases(), *filtered_cases()]
