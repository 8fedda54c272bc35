import numpy as np

from tests.conformance.ops.cases.array.movement import ints, name
from tests.conformance.ops.cases.case import raw, sample
from tests.conformance.ops.cases.random.sampling import SEED, SEEDS

# More than there are default colours. Some are inverted, and some lie partly or wholly outside.
CORNERS = sample((2, 13, 2), low=-0.4, high=1.1)
BOXES = np.concatenate([CORNERS, CORNERS + sample((2, 13, 2), low=-0.1, high=0.8, seed=1)], -1)
OBJECTS = np.float32([[[0.1, 0.2, 0.5, 0.6], [0.7, 0.6, 0.9, 1]]])
COVERED = {"min_object_covered": np.float32(0.6)}
SAMPLERS = {
    "SampleDistortedBoundingBox": {"min_object_covered": 0.6, **SEEDS},
    "SampleDistortedBoundingBoxV2": COVERED | SEEDS,
    "StatelessSampleDistortedBoundingBox": COVERED | {"seed": SEED},
}


def drawing_cases():
    for channels in (1, 3, 4):
        canvas = {"images": sample((2, 20, 24, channels)), "boxes": BOXES}
        yield raw("DrawBoundingBoxes", str(channels), **canvas)
        yield raw("DrawBoundingBoxesV2", str(channels), colors=sample((3, 4)), **canvas)
    yield raw("DrawBoundingBoxesV2", "no colours", colors=sample((0, 4)), **canvas)
    yield raw("DrawBoundingBoxesV2", "short", colors=sample((2, 3)), **canvas, refusal="colors")
    yield raw("DrawBoundingBoxes", "half", images=sample((2, 9, 8, 3), np.float16), boxes=BOXES)
    yield raw("DrawBoundingBoxes", "no boxes", images=sample((2, 9, 8, 3)), boxes=BOXES[:, :0])
    yield raw(
        "DrawBoundingBoxes", "batch", images=sample((3, 9, 8, 3)), boxes=BOXES, refusal="3 im"
    )


def crop(op, label, size=(480, 640, 3), dtype=np.int32, objects=OBJECTS, **arguments):
    arguments |= SAMPLERS[op]
    return raw(op, label, image_size=ints(size, dtype), bounding_boxes=objects, **arguments)


def crop_cases():
    for op in SAMPLERS:
        yield crop(op, "default")
        for dtype in (np.uint8, np.int16, np.int64):
            yield crop(op, name(dtype), (100, 37, 3), dtype)
        yield crop(op, "narrow", aspect_ratio_range=[0.2, 0.4], area_range=[0.1, 0.3])
        yield crop(op, "impossible", area_range=[0.001, 0.002], max_attempts=5)
        yield crop(op, "whole image", objects=OBJECTS[:, :0], use_image_if_no_bounding_boxes=True)
        yield crop(op, "no boxes", objects=OBJECTS[:, :0], refusal="no boxes")
        yield crop(op, "outside", objects=OBJECTS * 2, refusal="from 0 to 1")


CASES = [*drawing_cases(), *crop_cases()]
