import numpy as np

from tests.conformance.ops.cases.case import raw

from .movement import WIDTHS, data, ints, name


def arguments(index, dtype=np.int32):
    """A NumPy index as the arguments of a strided slice."""
    rows = []
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    for position, entry in enumerate(np.index_exp[index]):
        bit = 1 << position
        if isinstance(entry, slice):
            rows.append(
                [entry.start or 0, entry.stop or 0, 1 if entry.step is None else entry.step]
            )
            masks["begin"] |= bit * (entry.start is None)
            masks["end"] |= bit * (entry.stop is None)
        elif isinstance(entry, int):
            rows.append([entry, entry + 1, 1])
            masks["shrink_axis"] |= bit
        else:
            rows.append([0, 0, 1])
            masks["new_axis" if entry is None else "ellipsis"] |= bit
    columns = ints(rows, dtype).reshape(-1, 3).T
    vectors = dict(zip(["begin", "end", "strides"], columns, strict=True))
    return vectors | {f"{kind}_mask": mask for kind, mask in masks.items()}


def strided(label, value, index, dtype=np.int32, **options):
    return raw("StridedSlice", label, input=value, **arguments(index, dtype), **options)


def update(label, value, index, new, **options):
    return raw(
        "TensorStridedSliceUpdate", label, input=value, value=new, **arguments(index), **options
    )


CUBE = data((4, 5, 6))
INDICES = {
    "all": np.s_[...],
    "element": np.s_[1, -2, 3],
    "ranges": np.s_[1:3, :-1, 2:],
    "steps": np.s_[::2, 4:0:-3, ::-1],
    "clamped": np.s_[-99:99, 99:-99:-1],
    "empty": np.s_[3:1],
    "ellipsis": np.s_[1, ..., None, 1::2],
    "idle ellipsis": np.s_[None, :, 2, ..., -1, None],
}

CASES = [
    *(
        raw(
            "Slice", name(t), input=data((4, 5, 6), t), begin=ints([1, 2, 1]), size=ints([2, -1, 3])
        )
        for t in WIDTHS
    ),
    raw("Slice", "shared", input=data((9, 501)), begin=ints([1, 0]), size=ints([7, -1])),
    raw("Slice", "large", input=data((600, 400)), begin=ints([1, 3]), size=ints([590, 390])),
    raw("Slice", "empty", input=data((3,)), begin=ints([3], np.int64), size=ints([0], np.int64)),
    raw("Slice", "too long", input=data((3,)), begin=ints([2]), size=ints([2]), refusal="not fit"),
    *(strided(label, CUBE, index) for label, index in INDICES.items()),
    *(strided(name(t), data((5, 40), t), np.s_[::2, ::-1]) for t in WIDTHS),
    strided("scalar", data(()), np.s_[None, ...]),
    strided("int16", CUBE, np.s_[1:, 2], np.int16),
    strided("huge steps", CUBE, np.s_[1 :: 2**62, :: -(2**62)], np.int64),
    strided("bad index", CUBE, np.s_[4], refusal="index 4"),
    strided("zero step", CUBE, np.s_[::0], refusal="stride of 0"),
    strided("too deep", CUBE, np.s_[0, 0, 0, 0], refusal="4 axes"),
    strided("two ellipses", CUBE, np.s_[..., 0, ...], refusal="ellipsis"),
    *(
        raw(
            "StridedSliceGrad",
            label,
            shape=ints(CUBE.shape),
            dy=data(CUBE[index].shape),
            **arguments(index),
        )
        for label, index in INDICES.items()
    ),
    raw(
        "StridedSliceGrad",
        "wrong dy",
        shape=ints([4]),
        dy=data((3,)),
        **arguments(np.s_[:2]),
        refusal="'dy'",
    ),
    *(update(label, CUBE, index, -data(CUBE[index].shape)) for label, index in INDICES.items()),
    update("strings", data((4,), object), np.s_[::2], data((2,), object)),
    update("broadcast", CUBE, np.s_[1:, ::2], data((3, 1))),
    update("scalar value", CUBE, np.s_[:, 1], data(())),
    update("clash", CUBE, np.s_[0, 0], data((5,)), refusal="[5]"),
]
