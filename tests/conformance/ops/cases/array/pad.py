import numpy as np

from tests.conformance.ops.cases.case import raw

from .movement import WIDTHS, data, ints, name

PADDINGS = ints([[1, 2], [0, 0], [3, 1]])
MODES = ["REFLECT", "SYMMETRIC"]

CASES = [
    *(raw("Pad", name(t), input=data((3, 2, 4), t), paddings=PADDINGS) for t in WIDTHS),
    raw("Pad", "images", input=data((4, 120, 120, 3)), paddings=ints([[0, 0], [3, 3]] * 2)),
    raw("Pad", "empty", input=data((0, 2)), paddings=ints([[1, 1], [0, 1]], np.int64)),
    raw("Pad", "nothing", input=data((2, 2)), paddings=ints([[0, 0]] * 2)),
    raw("Pad", "negative", input=data((2,)), paddings=ints([[-1, 0]]), refusal="negative"),
    raw(
        "Pad", "huge", input=data((2,)), paddings=ints([[2**62] * 2], np.int64), refusal="too many"
    ),
    *(
        raw(
            "PadV2",
            name(t),
            input=data((3, 2, 4), t),
            paddings=PADDINGS,
            constant_values=data((), t),
        )
        for t in WIDTHS
    ),
    *(
        raw(
            "MirrorPad", f"{mode} {name(t)}", input=data((3, 2, 4), t), paddings=PADDINGS, mode=mode
        )
        for mode in MODES
        for t in WIDTHS
    ),
    raw(
        "MirrorPad", "whole", input=data((2, 3)), paddings=ints([[2, 2], [3, 3]]), mode="SYMMETRIC"
    ),
    raw(
        "MirrorPad",
        "too wide",
        input=data((2,)),
        paddings=ints([[2, 0]]),
        mode="REFLECT",
        refusal="REFLECT",
    ),
    *(
        raw(
            "MirrorPadGrad",
            f"{mode} {name(t)}",
            input=data((6, 2, 8), t),
            paddings=PADDINGS,
            mode=mode,
        )
        for mode in MODES
        for t in [np.float32, np.float16, np.int32, np.complex64]
    ),
    raw(
        "MirrorPadGrad",
        "too wide",
        input=data((3,)),
        paddings=ints([[2, 2]]),
        mode="SYMMETRIC",
        refusal="exceed",
    ),
]
