import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.array.movement import data, ints, name
from tests.conformance.ops.cases.case import BFLOAT16, Case, raw, sample

IMAGES = sample((3, 9, 11, 3))
# The whole image, a part, a part upside down, and one that reaches outside.
BOXES = np.float32(
    [[0, 0, 1, 1], [0.1, 0.2, 0.7, 0.9], [0.8, 0.9, 0.3, 0.1], [-0.3, 0.4, 0.6, 1.4]]
)
PLACES = {"boxes": BOXES, "box_ind": ints([2, 0, 0, 1])}
NO_PLACES = {key: value[:0] for key, value in PLACES.items()}
# A rotation, a perspective, and a shift by several widths.
TRANSFORMS = np.float32(
    [
        [0.83, -0.57, 2.1, 0.57, 0.83, -3.2, 0, 0],
        [1.1, 0.2, -1.3, 0.1, 0.9, 0.7, 0.021, -0.033],
        [2.9, 0, -31.3, 0, 3.1, 17.2, 0, 0],
    ]
)


def crops(label, images=IMAGES, size=(4, 6), places=PLACES, **arguments):
    grads = sample((len(places["boxes"]), *size, images.shape[3]))
    arguments |= places
    yield raw("CropAndResize", label, image=images, crop_size=ints(size), **arguments)
    if images.dtype.kind == "f":
        wanted = {"image_size": ints(images.shape), "T": images.dtype}
        # The sums are of floats, whatever the dtype.
        wanted["tolerance"] = 2e-5 if images.dtype == np.float64 else None
        yield raw("CropAndResizeGradImage", label, grads=grads, **wanted, **arguments)
    if "method" not in arguments:
        arguments["tolerance"] = 2e-4
        yield raw("CropAndResizeGradBoxes", label, grads=grads, image=images, **arguments)


def crop_cases():
    yield from crops("bilinear")
    yield from crops("nearest", method="nearest")
    yield from crops("one pixel", size=(1, 1))
    yield from crops("many channels", sample((3, 9, 11, 70)), size=(7, 7))
    yield from crops("no boxes", places=NO_PLACES)
    for dtype in (np.uint8, np.int64, np.float16, np.float64):
        yield from crops(name(dtype), sample(IMAGES.shape, dtype))
    yield from crops("no such image", IMAGES[:2], refusal="box index 2")
    yield from crops("nan", places=PLACES | {"boxes": BOXES * np.float32("nan")}, refusal="finite")
    size = ints([5, 5])
    yield raw(
        "CropAndResize", "fill", image=IMAGES, crop_size=size, extrapolation_value=7, **PLACES
    )


def project(label, images=IMAGES, transforms=TRANSFORMS, op="V3", **arguments):
    defaults = {"interpolation": "BILINEAR", "output_shape": ints([12, 10])}
    if op == "V3":
        defaults["fill_value"] = np.float32(2.5)
    arguments = defaults | arguments | {"images": images, "transforms": transforms}
    return raw(f"ImageProjectiveTransform{op}", label, **arguments)


def projection_cases():
    for how in ("NEAREST", "BILINEAR"):
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
            yield project(f"{how} {mode}", interpolation=how, fill_mode=mode)
            yield project(f"{how} {mode} row", IMAGES[:, :1], interpolation=how, fill_mode=mode)
        for dtype in (np.uint8, np.int32, np.int64, np.float16, BFLOAT16, np.float64):
            yield project(f"{how} {name(dtype)}", data(IMAGES.shape, dtype), interpolation=how)
        yield project(how, op="V2", interpolation=how)
    yield project("one for all", transforms=TRANSFORMS[:1])
    yield project("horizon", transforms=np.float32([[1, 0, 0, 0, 1, 0, -0.25, 0]]))
    yield project("no images", IMAGES[:0], TRANSFORMS[:1])
    yield project("too few", transforms=TRANSFORMS[:2], refusal="transforms")


def noise_is_like_the_image(noise):
    def build(images):
        glimpse = tf.raw_ops.ExtractGlimpseV2(
            input=images, size=[20, 20], offsets=[[9.0, 9.0]], noise=noise, uniform_noise=False
        )
        return tf.reduce_max(tf.abs(glimpse)) <= 3, tf.math.reduce_std(glimpse) > 1

    return Case(
        "ExtractGlimpseV2", build, [IMAGES[:1]], noise, reference=lambda _: [tf.constant(True)] * 2
    )


def glimpse_cases():
    offsets = np.float32([[0.1, 0.3], [-0.9, 0.8], [1, -0.2]])
    for op in ("ExtractGlimpse", "ExtractGlimpseV2"):
        for centered in (False, True):
            for normalized in (False, True):
                yield raw(
                    op,
                    f"centered={centered} normalized={normalized}",
                    input=IMAGES,
                    size=ints([4, 5]),
                    offsets=offsets if normalized else 5 * offsets,
                    centered=centered,
                    normalized=normalized,
                    uniform_noise=False,
                    noise="zero",
                )
    yield from map(noise_is_like_the_image, ["uniform", "gaussian"])


CASES = [*crop_cases(), *projection_cases(), *glimpse_cases()]
