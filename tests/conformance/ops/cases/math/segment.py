import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import raw, sample

SORTED = np.array([0, 0, 2, 2, 2, 5], np.int32)
MIXED = np.array([[3, -1, 0], [3, 3, 1]])
PICKS = np.array([5, 0, 0, 3, 1, 3], np.int32)
DATA = sample((6, 2, 3))


def reductions():
    for kind in ("Sum", "Prod", "Min", "Max", "Mean"):
        for dtype in (np.float32, np.float16, np.int64, np.int8):
            yield raw(f"Segment{kind}", data=sample((6, 3), dtype), segment_ids=SORTED)
            if kind != "Mean":
                yield raw(
                    f"UnsortedSegment{kind}",
                    data=sample((2, 3, 4), dtype),
                    segment_ids=MIXED,
                    num_segments=np.int32(5),
                )
    for kind in ("Sum", "Prod", "Min", "Max"):
        unsorted = getattr(tf.raw_ops, f"UnsortedSegment{kind}")
        yield raw(
            f"Segment{kind}V2",
            data=DATA,
            segment_ids=SORTED,
            num_segments=np.int32(7),
            reference=unsorted,
        )
    for kind in ("Sum", "Mean", "SqrtN"):
        picks = {"indices": PICKS, "segment_ids": SORTED}
        yield raw(f"SparseSegment{kind}", data=DATA, **picks)
        yield raw(
            f"SparseSegment{kind}WithNumSegments", data=DATA, num_segments=np.int64(8), **picks
        )
        yield raw(f"SparseSegment{kind}Grad", grad=DATA, output_dim0=np.int32(7), **picks)
        yield raw(f"SparseSegment{kind}GradV2", grad=DATA, dense_output_dim0=np.int32(7), **picks)


CASES = [
    *reductions(),
    raw("SegmentMean", data=sample((6,), np.complex64), segment_ids=SORTED),
    raw("SegmentSum", data=DATA[:0], segment_ids=SORTED[:0]),
    raw(
        "UnsortedSegmentSum",
        data=sample((3000, 64)),
        segment_ids=sample((3000,), np.int32, 0, 500),
        num_segments=np.int32(500),
    ),
    raw("SegmentSum", data=DATA, segment_ids=PICKS, refusal="ascending"),
    raw("SegmentSum", data=DATA, segment_ids=SORTED[1:], refusal="must start with"),
    raw(
        "UnsortedSegmentSum",
        data=DATA,
        segment_ids=PICKS,
        num_segments=np.int32(5),
        refusal="segment id 5",
    ),
    raw("SparseSegmentSum", data=DATA[:5], indices=PICKS, segment_ids=SORTED, refusal="index 5"),
    *(
        raw("DynamicPartition", data=sample((6, 2), d), partitions=PICKS, num_partitions=6)
        for d in (np.float32, object)
    ),
    raw("DynamicPartition", data=DATA, partitions=PICKS, num_partitions=2, refusal="partition 5"),
    raw(
        "DynamicStitch",
        indices=[np.array([[2, 0]], np.int32), np.int32(1), np.int32(2)],
        data=[DATA[None, :2], DATA[3], DATA[4]],
    ),
    raw(
        "ParallelDynamicStitch",
        indices=[np.int32([2, 0]), np.int32(1)],
        data=[sample((2, 3)), sample((3,))],
    ),
    raw(
        "ParallelDynamicStitch",
        indices=[np.int32(1), np.array([0], np.int32)],
        data=[sample((), object), sample((1,), object)],
    ),
    raw("DynamicStitch", indices=[-PICKS], data=[DATA], refusal="negative"),
    raw(
        "DynamicStitch",
        indices=[PICKS, PICKS],
        data=[DATA, DATA[:, 0]],
        refusal="cannot be stitched",
    ),
]
