import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, raw, sample

v1 = tf.compat.v1
TAG = np.array(b"loss", object)


def merged(x, tag="b"):
    scalar = tf.raw_ops.ScalarSummary(tags="a", values=tf.reduce_sum(x))
    return v1.summary.merge([scalar, tf.raw_ops.HistogramSummary(tag=tag, values=x)])


CASES = [
    raw("ScalarSummary", tags=TAG, values=np.float64(0)),
    raw("ScalarSummary", tags=sample((2, 2), object), values=sample((2, 2), np.int16)),
    raw("ScalarSummary", tags=TAG, values=sample((2,)), refusal="shape"),
    *(
        raw("HistogramSummary", tag=TAG, values=sample(shape, dtype))
        for shape, dtype in (((40, 5), np.float32), ((9,), np.int8), ((0,), np.float16))
    ),
    raw("HistogramSummary", tag=TAG, values=np.float32([1, np.inf]), refusal="given inf"),
    *(
        Case("TensorSummaryV2", lambda x: v1.summary.tensor_summary("t", x), [sample((2,), dtype)])
        for dtype in (np.float32, object)
    ),
    Case("MergeSummary", merged, [sample((4,), np.int32)]),
    Case("MergeSummary", lambda x: merged(x, "a"), [sample((4,))], refusal="the tag 'a'"),
]
