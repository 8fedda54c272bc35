import itertools

import numpy as np

from tests.conformance.ops.cases.case import COMPLEXES, raw

from .movement import WIDTHS, data, ints, name

CASES = [
    *(raw("Transpose", name(t), x=data((70, 83), t), perm=ints([1, 0])) for t in WIDTHS),
    *(
        raw("Transpose", f"{perm}", x=data((5, 6, 7)), perm=ints(perm, np.int64))
        for perm in itertools.permutations(range(3))
    ),
    raw("Transpose", "images", x=data((4, 100, 100, 3)), perm=ints([0, 3, 1, 2])),
    raw("Transpose", "heads", x=data((4, 64, 8, 64)), perm=ints([0, 2, 1, 3])),
    raw("Transpose", "rank 9", x=data((2,) * 9), perm=ints([8, 0, 6, 2, 4, 3, 5, 1, 7])),
    raw("Transpose", "shared", x=data((1, 2000)), perm=ints([1, 0])),
    raw("Transpose", "empty", x=data((0, 2)), perm=ints([1, 0])),
    raw("Transpose", "scalar", x=data(()), perm=ints([])),
    raw("Transpose", "repeat", x=data((2, 2)), perm=ints([0, 0]), refusal="twice"),
    *(
        raw("ConjugateTranspose", f"{name(t)} {perm}", x=data((30, 40), t), perm=ints(perm))
        for t in [*COMPLEXES, np.float32]
        for perm in [[0, 1], [1, 0]]
    ),
    *(raw("Tile", name(t), input=data((2, 1, 3), t), multiples=ints([2, 5, 3])) for t in WIDTHS),
    raw("Tile", "large", input=data((3, 50)), multiples=ints([100, 20], np.int64)),
    raw("Tile", "none", input=data((2, 3)), multiples=ints([0, 2])),
    raw("Tile", "scalar", input=data(()), multiples=ints([])),
    raw("Tile", "negative", input=data((2,)), multiples=ints([-1]), refusal="negative"),
    raw("Tile", "huge", input=data((4,)), multiples=ints([2**62], np.int64), refusal="too many"),
    *(raw("BroadcastTo", name(t), input=data((3, 1), t), shape=ints([2, 3, 19])) for t in WIDTHS),
    raw("BroadcastTo", "large", input=data((400,)), shape=ints([500, 400], np.int64)),
    raw("BroadcastTo", "empty", input=data((1,)), shape=ints([2, 0])),
    raw("BroadcastTo", "clash", input=data((3,)), shape=ints([3, 2]), refusal="[3,2]"),
    raw("BroadcastTo", "lower rank", input=data((1, 3)), shape=ints([3]), refusal="[1,3]"),
    raw("Reverse", tensor=data((2, 3, 4)), dims=np.array([True, False, True])),
    *(raw("ReverseV2", name(t), tensor=data((3, 37), t), axis=ints([-1])) for t in WIDTHS),
    *(
        raw("ReverseV2", f"{axes}", tensor=data((3, 9, 4), np.uint8), axis=ints(axes, np.int64))
        for axes in [[], [1], [0, 2], [0, 1, 2]]
    ),
    raw("ReverseV2", "large", tensor=data((300, 300, 3)), axis=ints([1])),
    raw("ReverseV2", "repeat", tensor=data((2, 2)), axis=ints([1, -1]), refusal="twice"),
    *(
        raw(
            "Roll", name(t), input=data((3, 4, 5), t), shift=ints([1, -7, 2]), axis=ints([0, -1, 1])
        )
        for t in WIDTHS
    ),
    raw("Roll", "scalars", input=data((9,)), shift=np.int64(-2), axis=np.int64(0)),
    raw("Roll", "back again", input=data((5, 2)), shift=ints([2, 3]), axis=ints([0, 0])),
    raw("Roll", "empty", input=data((0, 2)), shift=ints([2]), axis=ints([0])),
    raw(
        "Roll", "no such axis", input=data((2,)), shift=ints([1]), axis=ints([1]), refusal="axis 1"
    ),
    *(
        raw(
            "ReverseSequence",
            f"{name(t)} {batch}",
            input=data((4, 2, 4), t),
            seq_lengths=ints([3, 0, 4, 1]),
            batch_dim=batch,
            seq_dim=2 - batch,
        )
        for t in [np.uint8, np.float32, np.complex128]
        for batch in [0, 2]
    ),
    raw(
        "ReverseSequence",
        "too long",
        input=data((1, 2)),
        seq_lengths=ints([3], np.int64),
        seq_dim=1,
        refusal="is 3",
    ),
    raw(
        "ReverseSequence",
        "one axis",
        input=data((1, 2)),
        seq_lengths=ints([1]),
        seq_dim=0,
        refusal="different",
    ),
]
