"""Ops that count the elements of dense tensors."""

import numpy as np

from tests.conformance.ops.cases.case import raw, sample

IDS = sample((3, 20), np.int32, 0, 9)
NO_WEIGHTS = np.zeros(0, np.float32)
FIVE = np.int32(5)
RANGE = np.float32([-1, 2])

CASES = [
    *(
        raw("Bincount", arr=IDS, size=np.int32(7), weights=sample(shape, dtype))
        for shape in [(0,), IDS.shape]
        for dtype in [np.int64, np.float32]
    ),
    raw("Bincount", "empty", arr=IDS[:0], size=FIVE, weights=NO_WEIGHTS),
    raw("Bincount", arr=-IDS, size=FIVE, weights=NO_WEIGHTS, refusal="negative"),
    raw("Bincount", arr=IDS, size=-FIVE, weights=NO_WEIGHTS, refusal="size is -5"),
    raw("Bincount", arr=IDS, size=FIVE, weights=RANGE, refusal="must have shape"),
    *(
        raw("DenseBincount", input=ids, size=np.int64(12), weights=weights, binary_output=binary)
        for ids in [IDS.astype(np.int64), IDS[0].astype(np.int64)]
        for weights, binary in [
            (NO_WEIGHTS, False),
            (NO_WEIGHTS, True),
            (sample(ids.shape, np.float64), False),
        ]
    ),
    raw("DenseBincount", "no columns", input=IDS[:, :0], size=FIVE, weights=NO_WEIGHTS),
    raw("DenseBincount", input=IDS[None], size=FIVE, weights=NO_WEIGHTS, refusal="rank 2 or less"),
    *(
        raw(
            "HistogramFixedWidth",
            values=sample((9, 9), given),
            value_range=RANGE.astype(given),
            nbins=FIVE,
            dtype=wanted,
        )
        for given, wanted in [(np.float32, np.int32), (np.float64, np.int64), (np.int32, np.int32)]
    ),
    raw("HistogramFixedWidth", "infinite", values=RANGE * np.inf, value_range=RANGE, nbins=FIVE),
    raw("HistogramFixedWidth", values=RANGE * np.nan, value_range=RANGE, nbins=FIVE, refusal="NaN"),
    raw("HistogramFixedWidth", values=RANGE, value_range=-RANGE, nbins=FIVE, refusal="must rise"),
    raw("HistogramFixedWidth", values=RANGE, value_range=RANGE, nbins=-FIVE, refusal="positive"),
]
