import numpy as np

from tests.conformance.ops.cases.array.movement import ints, name
from tests.conformance.ops.cases.case import raw, sample


def boxes(*shape):
    """Many overlap, and some have their corners swapped or reach outside [0, 1]."""
    corners = sample((*shape, 2), low=-0.1, high=0.7)
    return np.concatenate([corners, corners + sample((*shape, 2), low=-0.1, high=0.6, seed=1)], -1)


BOXES, SCORES = boxes(60), sample((60,), low=0, high=1)
SETTINGS = {"iou_threshold": 0.3, "score_threshold": 0.25, "soft_nms_sigma": 0}
# How many of the settings each version takes.
VERSIONS = {"V2": 1, "V3": 2, "V4": 2, "V5": 3}


def suppress(version, label, boxes=BOXES, scores=SCORES, most=40, dtype=np.float32, **arguments):
    for key in list(SETTINGS)[: VERSIONS[version]]:
        arguments[key] = dtype(arguments.get(key, SETTINGS[key]))
    arguments |= {"boxes": boxes.astype(dtype), "scores": scores.astype(dtype)}
    return raw(f"NonMaxSuppression{version}", label, max_output_size=ints(most), **arguments)


def single_class_cases():
    yield raw("NonMaxSuppression", boxes=BOXES, scores=SCORES, max_output_size=ints(50))
    for version in VERSIONS:
        for dtype in (np.float32, np.float16):
            yield suppress(version, name(dtype), dtype=dtype)
        yield suppress(version, "few", most=3)
        yield suppress(version, "none", most=0)
        yield suppress(version, "ties", scores=np.round(SCORES * 3))
        yield suppress(version, "no boxes", BOXES[:0], SCORES[:0])
        yield suppress(version, "threshold", iou_threshold=1.5, refusal="iou_threshold")
    yield suppress("V3", "no area", np.zeros((60, 4)))
    yield suppress("V3", "nan scores", scores=np.where(SCORES > 0.8, np.nan, SCORES))
    yield suppress("V3", "few scores", scores=SCORES[1:], refusal="'scores'")
    for version in ("V4", "V5"):
        yield suppress(version, "padded", pad_to_max_output_size=True)
        yield suppress(
            version, "negative", most=-1, pad_to_max_output_size=True, refusal="negative"
        )
    yield suppress("V5", "soft", soft_nms_sigma=0.2)
    yield suppress("V5", "negative sigma", soft_nms_sigma=-1, refusal="sigma")
    yield raw(
        "NonMaxSuppressionWithOverlaps",
        overlaps=sample((60, 60), low=0, high=1),
        scores=SCORES,
        max_output_size=ints(30),
        overlap_threshold=np.float32(0.8),
        score_threshold=np.float32(0.1),
    )


def combined(label, shape=(2, 30, 1), classes=4, per_class=5, total=12, **arguments):
    return raw(
        "CombinedNonMaxSuppression",
        label,
        boxes=boxes(*shape),
        scores=sample((*shape[:2], classes), low=0, high=1),
        max_output_size_per_class=ints(per_class),
        max_total_size=ints(total),
        iou_threshold=np.float32(0.3),
        score_threshold=np.float32(0.4),
        **arguments,
    )


CASES = [
    *single_class_cases(),
    combined("shared boxes"),
    combined("boxes by class", (2, 30, 4), clip_boxes=False),
    combined("padded", per_class=20, total=100),
    combined("padded by class", total=100, pad_per_class=True),
    combined("large", (2, 300, 1), classes=9, per_class=50, total=100),
    combined("no boxes", (2, 0, 1)),
    combined("other classes", (2, 30, 3), refusal="do not fit"),
    combined("no room", total=0, refusal="positive"),
]
