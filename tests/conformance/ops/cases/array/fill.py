import numpy as np

from tests.conformance.ops.cases.case import BFLOAT16, NUMBERS, raw

from .movement import WIDTHS, data, ints, name


def count(start, limit, delta, dtype, **options):
    bounds = {"start": start, "limit": limit, "delta": delta}
    label = f"{name(dtype)} {start}:{limit}:{delta}"
    return raw("Range", label, **{k: np.array(v, dtype) for k, v in bounds.items()}, **options)


def one_hot(label, indices, depth=4, dtype=np.float32, **options):
    on, off = (np.array(value, dtype) for value in data((2,), dtype))
    return raw(
        "OneHot", label, indices=indices, depth=ints(depth), on_value=on, off_value=off, **options
    )


CASES = [
    *(raw("Fill", name(t), dims=ints([3, 37]), value=data((), t)) for t in WIDTHS),
    *(raw("Fill", f"{dims}", dims=ints(dims), value=data(())) for dims in [[], [0, 2], [700, 300]]),
    raw("Fill", "negative", dims=ints([-1]), value=data(()), refusal="negative"),
    raw("Fill", "huge", dims=ints([10**6, 10**6]), value=data(()), refusal="out of memory"),
    raw(
        "Fill",
        "huge strings",
        dims=ints([10**6]),
        value=np.array(b"x" * 10**6, object),
        refusal="out of memory",
    ),
    *(raw("ZerosLike", name(t), x=data((5, 41), t)) for t in WIDTHS),
    *(raw("OnesLike", name(t), x=data((2, 3), t)) for t in [*NUMBERS, bool]),
    raw("Empty", shape=ints([2, 3]), dtype=np.float32, init=True),
    *(count(3, 18, 4, t) for t in [np.int32, np.int64, np.float32, np.float64]),
    *(count(0.1, 90, 0.37, t, tolerance=0) for t in [np.float32, np.float16, BFLOAT16]),
    count(5, -5, -3, np.int32),
    count(2, 2, 1, np.int32),
    count(0, 100_000, 1, np.int32),
    count(0, 0.3, 0.1, np.float32),
    count(0, 5, 0, np.int32, refusal="never reaches"),
    count(0, 5, -1, np.float32, refusal="never reaches"),
    count(-(2**63), 2**63 - 1, 1, np.int64, refusal="too many"),
    count(0, np.nan, 1, np.float32, refusal="too many"),
    *(
        raw("LinSpace", f"{name(t)} {num}", start=t(-1.5), stop=t(7.1), num=ints(num))
        for t in [np.float32, np.float64]
        for num in [1, 2, 50]
    ),
    raw("LinSpace", "none", start=data(()), stop=data(()), num=ints(0), refusal="num"),
    *(one_hot(name(t), ints([0, 3, -1, 4]), dtype=t) for t in WIDTHS),
    *(one_hot(f"axis {axis}", ints([[0, 2, 1], [3, 9, 1]]), axis=axis) for axis in [0, 1, 2]),
    *(one_hot(f"{name(t)} indices", ints([1, 127], t), 300) for t in [np.uint8, np.int8, np.int64]),
    one_hot("scalar", ints(2)),
    one_hot("no depth", ints([1]), 0),
    one_hot("large", data((9000,), np.int32), 100),
    one_hot("negative depth", ints([1]), -1, refusal="depth"),
]
