import numpy as np

from tests.conformance.ops.cases.case import raw, sample

from .movement import WIDTHS, data, ints, name


def picks(shape, limit, dtype=np.int32):
    return sample(shape, dtype, 0, limit)


def gather(label, params, indices, axis=0, **options):
    return raw("GatherV2", label, params=params, indices=indices, axis=ints(axis), **options)


def gather_nd(label, params, indices, **options):
    return raw("GatherNd", label, params=params, indices=indices, **options)


CUBE = data((3, 4, 5))

CASES = [
    raw("Gather", params=CUBE, indices=ints([[2, 0], [1, 1]], np.int64)),
    *(gather(f"{name(t)} elements", data((9,), t), picks((20,), 9)) for t in WIDTHS),
    *(gather(f"{name(t)} rows", data((9, 3), t), picks((20,), 9)) for t in WIDTHS),
    *(gather(f"axis {axis}", CUBE, picks((2, 3), 3), axis) for axis in [0, 1, -1]),
    *(gather(f"{name(t)} indices", CUBE, picks((4,), 3, t)) for t in [np.int16, np.int64]),
    gather("scalar index", CUBE, ints(2), 1),
    gather("no indices", CUBE, ints([])),
    gather("batch", CUBE, picks((3, 2), 4), 1, batch_dims=1),
    gather("batch and outer", CUBE, picks((3, 2, 2), 5), 2, batch_dims=1),
    gather("all batch", CUBE, picks((3, 4), 5), 2, batch_dims=2),
    gather("negative batch", CUBE, picks((3, 2), 4), 1, batch_dims=-1),
    gather("embedding", data((500, 64)), picks((7, 500), 500)),
    gather("large batch", data((5, 31, 40)), picks((5, 301), 40), 2, batch_dims=1),
    gather("bad index", CUBE, ints([[0, 1], [77, 0]]), refusal="indices[1,0] = 77"),
    gather("negative index", CUBE, ints(-1), refusal="indices = -1"),
    gather("empty params", data((0, 2)), ints([0]), refusal="[0, 0)"),
    gather("batch clash", CUBE, picks((2, 2), 4), 1, batch_dims=1, refusal="must agree"),
    gather("batch past axis", CUBE, picks((3, 2), 3), 0, batch_dims=1, refusal="batch_dims"),
    *(gather_nd(name(t), data((3, 4, 5), t), picks((6, 2), 3)) for t in WIDTHS),
    *(gather_nd(f"depth {depth}", CUBE, picks((2, 2, depth), 3)) for depth in range(4)),
    gather_nd("one tuple", CUBE, ints([2, 3, 4], np.int64)),
    gather_nd("large", data((50, 50)), picks((20_000, 2), 50)),
    gather_nd("ignored", CUBE, ints([[0, 9], [1, 1], [-1, 0]]), bad_indices_policy="IGNORE"),
    gather_nd("bad index", CUBE, ints([[0, 0], [1, 4]]), refusal="indices[1] = [1,4]"),
    gather_nd("too deep", CUBE, ints([0, 0, 0, 0]), refusal="too long"),
]
