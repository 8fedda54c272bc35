import numpy as np

from tests.conformance.ops.cases.case import raw, sample

SPECIAL = np.array([0.0, np.nan, -0.0, 1, np.nan, 1, np.inf], np.float32)
BITS = sample((3, 9, 2), np.int32, 0, 2)

CASES = [
    *(
        raw("Where", condition=sample((3, 4, 2), d, -1, 2))
        for d in (bool, np.int8, np.float64, np.complex64)
    ),
    *(raw("Where", condition=x) for x in (SPECIAL, np.zeros((2, 0), bool))),
    *(raw("Unique", x=sample((300,), d, 0, 2)) for d in (np.int64, np.float16, object, bool)),
    raw("Unique", x=SPECIAL, out_idx=np.int64),
    raw("Unique", x=BITS, refusal="rank 1"),
    raw("UniqueWithCounts", x=BITS.ravel()),
    *(
        raw(op, x=BITS[:2], axis=np.array([axis]))
        for op in ("UniqueV2", "UniqueWithCountsV2")
        for axis in (0, 1, -1)
    ),
    raw("UniqueV2", x=BITS.ravel(), axis=np.zeros(0, np.int32)),
    *(
        raw("Bucketize", input=sample((40,), d), boundaries=[-1.0, 0.0, 0.5, 2.0])
        for d in (np.float32, np.int64)
    ),
    raw("Bucketize", input=SPECIAL, boundaries=[1.0, 0.0], refusal="ascending"),
    *(
        raw(
            op,
            x=sample((3, 4, 5), dtype),
            axis=np.int32(axis),
            exclusive=exclusive,
            reverse=reverse,
        )
        for op, dtype in (
            ("Cumsum", np.float32),
            ("Cumsum", np.int8),
            ("Cumprod", np.complex128),
            ("CumulativeLogsumexp", np.float32),
        )
        for axis, exclusive, reverse in (
            (0, False, False),
            (1, True, False),
            (-1, False, True),
            (1, True, True),
        )
    ),
    raw("Cumsum", x=SPECIAL, axis=np.int32(1), refusal="axis 1"),
    raw(
        "CumulativeLogsumexp",
        "infinite",
        x=np.array([-np.inf, -np.inf, 1, 900, np.inf]),
        axis=np.int64(0),
    ),
    raw("CumulativeLogsumexp", "half", x=sample((3, 4), np.float16), axis=np.int32(1)),
    *(
        raw(
            "ListDiff",
            x=sample((30,), d, 0, 0.3 if d is object else 9),
            y=sample((6,), d, 0, 0.3 if d is object else 9),
        )
        for d in (np.int32, np.uint8, object)
    ),
    raw("ListDiff", "NaN and zeros", x=SPECIAL, y=SPECIAL[:2], out_idx=np.int64),
    raw("ListDiff", "empty", x=SPECIAL[:0], y=SPECIAL),
    raw("ListDiff", x=BITS, y=BITS, refusal="rank 1"),
    *(
        raw(
            op,
            sorted_inputs=np.sort(sample((3, length), d)),
            values=sample((3, 20), d),
            out_type=out,
        )
        for op in ("LowerBound", "UpperBound")
        for d, length, out in (
            (np.int32, 9, np.int32),
            (np.float16, 70, np.int64),
            (np.float64, 0, np.int32),
        )
    ),
    *(
        raw(op, "NaN", sorted_inputs=np.float32([[0, 1, 1]]), values=SPECIAL[None])
        for op in ("LowerBound", "UpperBound")
    ),
    raw("LowerBound", sorted_inputs=BITS[0], values=BITS[0, 1:], refusal="must have shape"),
]
