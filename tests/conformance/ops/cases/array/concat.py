import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, claim_shape, raw

from .movement import WIDTHS, data, ints, name


def pieces(shape, axis, sizes, dtype=np.float32):
    whole = data((*shape[:axis], sum(sizes), *shape[axis:]), dtype)
    return np.split(whole, np.cumsum(sizes)[:-1], axis)


def split_v(label, value, sizes, axis, **options):
    return raw(
        "SplitV",
        label,
        value=value,
        size_splits=ints(sizes, np.int64),
        axis=ints(axis),
        num_split=len(sizes),
        **options,
    )


def stack_in_parallel(*rows):
    values = [claim_shape(row, [1, 3]) for row in rows]
    return tf.raw_ops.ParallelConcat(values=values, shape=[len(rows), 3])


CASES = [
    *(raw("Pack", f"axis {a}", values=list(data((3, 2, 4))), axis=a) for a in [0, 1, -1]),
    raw("Pack", "scalars", values=[ints(1), ints(2)]),
    raw("Pack", "one", values=[data((40, 50))], axis=1),
    raw("Pack", "strings", values=list(data((3, 2), object)), axis=1),
    raw("Pack", "clash", values=[data((2,)), data((3,))], refusal="[2] and [3]"),
    *(raw("Unpack", f"axis {a}", value=data((3, 3, 3)), num=3, axis=a) for a in [0, 1, -1]),
    raw("Unpack", "shared", value=data((3, 1025)), num=3),
    raw("Unpack", "strings", value=data((2, 3), object), num=2),
    raw("Unpack", "wrong count", value=data((3,)), num=2, refusal="into 2"),
    raw("Concat", concat_dim=ints(1), values=pieces((2,), 1, [1, 3])),
    *(
        raw("ConcatV2", name(t), values=pieces((3, 2), 1, [1, 0, 4, 7], t), axis=ints(-2))
        for t in WIDTHS
    ),
    raw("ConcatV2", "empty", values=pieces((0,), 1, [1, 2]), axis=ints(1, np.int64)),
    raw("ConcatV2", "large", values=pieces((700,), 1, [3, 200, 150]), axis=ints(1)),
    raw("ConcatV2", "many", values=pieces((500,), 0, [5] * 70), axis=ints(0)),
    raw("ConcatV2", "clash", values=[data((2, 3)), data((3, 3))], axis=ints(1), refusal="axis 1"),
    raw("ConcatV2", "bad axis", values=[data((2,))] * 2, axis=ints(1), refusal="axis 1"),
    *(raw("Split", name(t), axis=ints(1), value=data((3, 6, 2), t), num_split=3) for t in WIDTHS),
    raw("Split", "large", axis=ints(-1), value=data((300, 800)), num_split=4),
    raw("Split", "one", axis=ints(1), value=data((2, 3)), num_split=1),
    raw("Split", "uneven", axis=ints(0), value=data((5,)), num_split=2, refusal="equal parts"),
    split_v("open size", data((2, 9)), [2, -1, 0, 3], 1),
    split_v("shared and copied", data((3000,)), [1, 2000, 999], 0),
    split_v("short", data((5,)), [2, 2], 0, refusal="[2,2]"),
    split_v("two open", data((5,)), [-1, -1], 0, refusal="[-1,-1]"),
    split_v("overflow", data((2,)), [2**63 - 1, 2**63 - 1, 4], 0, refusal="cannot split"),
    *(
        Case("ParallelConcat", stack_in_parallel, pieces((3,), 0, [1, 1], t), name(t))
        for t in [np.float32, object]
    ),
    Case("ParallelConcat", stack_in_parallel, pieces((3,), 0, [1, 2]), "rows", refusal="[1,3]"),
]
