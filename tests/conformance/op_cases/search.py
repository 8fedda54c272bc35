import numpy as np

from .case import raw, sample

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
        raw("TopKV2", input=sample((4, 50), d, -9, 9), k=np.int32(k))
        for d in (np.float32, np.int32, np.uint8)
        for k in (0, 1, 7, 50)
    ),
    raw("TopKV2", input=sample((300, 400)), k=np.int64(5), index_type=np.int16),
    raw("TopKV2", input=SPECIAL, k=np.int32(8), refusal="k is 8"),
    raw(
        "InTopKV2",
        predictions=np.array([[1, 1, 0], [1, 2, 3], [1, np.nan, 0], [1, 2, 3]], np.float32),
        targets=np.array([1, 0, 0, 3]),
        k=np.int64(1),
    ),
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
        for op, dtype in (("Cumsum", np.float32), ("Cumsum", np.int8), ("Cumprod", np.complex128))
        for axis, exclusive, reverse in (
            (0, False, False),
            (1, True, False),
            (-1, False, True),
            (1, True, True),
        )
    ),
    raw("Cumsum", x=SPECIAL, axis=np.int32(1), refusal="axis 1"),
]
