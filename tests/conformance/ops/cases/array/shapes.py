import numpy as np

from tests.conformance.ops.cases.case import raw

from .movement import data, ints, name

CASES = [
    *(
        raw(op, f"{shape}", input=data(shape))
        for op in ["Shape", "Size", "Rank"]
        for shape in [(), (2, 0, 3), (4, 5)]
    ),
    raw("Shape", "int64", input=data((2, 3), object), out_type=np.int64),
    raw("Size", "int64", input=data((2, 3)), out_type=np.int64),
    raw("ShapeN", input=[data((2, 3)), data(()), data((0,))]),
    *(
        raw("Reshape", f"{old} to {new}", tensor=data(old), shape=ints(new))
        for old, new in [
            ((2, 6), [3, -1, 2]),
            ((1, 1), []),
            ((), [-1]),
            ((0, 4), [2, -1]),
            ((0, 6), [0, -1, 2]),
        ]
    ),
    raw("Reshape", "strings", tensor=data((2, 3), object), shape=ints([6], np.int64)),
    raw("Reshape", "uneven", tensor=data((7,)), shape=ints([2, -1]), refusal="7 elements"),
    raw("Reshape", "two open", tensor=data((4,)), shape=ints([-1, -1]), refusal="more than one"),
    raw("Reshape", "negative", tensor=data((4,)), shape=ints([-2, -2]), refusal="negative"),
    *(raw("ExpandDims", f"{dim}", input=data((2, 3)), axis=ints(dim)) for dim in [0, 2, -1, [-3]]),
    raw("ExpandDims", "bad axis", input=data((2,)), axis=ints(2), refusal="axis 2"),
    *(
        raw("Squeeze", f"{axes}", input=data((1, 2, 1, 1)), axis=axes)
        for axes in [[], [0], [-1, 2], [0, 0]]
    ),
    raw("Squeeze", "wide axis", input=data((1, 2)), axis=[1], refusal="axis 1"),
    *(
        raw("Bitcast", f"{name(old)}{shape} to {name(new)}", input=data(shape, old), type=new)
        for old, shape, new in [
            (np.float32, (3,), np.int32),
            (np.float64, (), np.uint8),
            (np.uint8, (3, 4), np.uint32),
            (np.complex64, (2000,), np.float32),
            (np.int16, (0, 2), np.int32),
        ]
    ),
    raw("Bitcast", "bad size", input=data((3,), np.uint8), type=np.int32, refusal="size 4"),
    *(
        raw(op, f"{a} {b}", s0=ints(a), s1=ints(b))
        for op in ["BroadcastArgs", "BroadcastGradientArgs"]
        for a, b in [
            ([2, 1, 3], [4, 1]),
            ([1, 3], [1, 3]),
            ([1, 3], [3]),
            ([1, 1], [1]),
            ([], [2, 0]),
        ]
    ),
    raw("BroadcastArgs", "int64", s0=ints([2**40, 1], np.int64), s1=ints([5], np.int64)),
    raw("BroadcastArgs", "clash", s0=ints([2]), s1=ints([3]), refusal="[2] and [3]"),
    raw("ConcatOffset", concat_dim=ints(-1), shape=[ints([2, 3]), ints([2, 0]), ints([2, 5])]),
    raw(
        "ConcatOffset",
        "clash",
        concat_dim=ints(0),
        shape=[ints([2, 3]), ints([2, 4])],
        refusal="axis 0",
    ),
    raw("InvertPermutation", x=ints([3, 4, 0, 2, 1])),
    raw("InvertPermutation", "int64", x=ints([1, 2, 0], np.int64)),
    raw("InvertPermutation", "repeat", x=ints([1, 1]), refusal="twice"),
    raw("InvertPermutation", "out of range", x=ints([0, 2]), refusal="x[1] = 2"),
    raw("UnravelIndex", "vector", indices=ints([0, 22, 41]), dims=ints([7, 1, 6])),
    raw("UnravelIndex", "scalar", indices=np.int64(2**33), dims=ints([2**20, 99999], np.int64)),
    raw("UnravelIndex", "beyond", indices=ints([6]), dims=ints([2, 3]), refusal="index 6"),
    raw("UnravelIndex", "zero", indices=ints([0]), dims=ints([2, 0]), refusal="positive"),
    raw("UnravelIndex", "huge", indices=ints([0]), dims=ints([2**16, 2**16]), refusal="overflows"),
]
