import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, raw, sample
from tests.conformance.ops.cases.state.variable import reference, resource

TABLE = sample((5, 4, 2))
PAIRS = np.array([[[4, 1], [0, 3]], [[4, 0], [2, 2]]], np.int32)
REPEATS = np.array([[3], [0], [3]])


def on_variable(op, *inputs, **attrs):
    def build(*fed):
        function = getattr(tf.raw_ops, op)
        names = ["begin", "end", "strides", "value"] if "Slice" in op else ["indices", "updates"]
        arguments = dict(zip(names, fed, strict=True)) | attrs
        if not op.startswith("Resource"):
            return function(ref=reference(TABLE)._ref(), **arguments)
        variable = resource(TABLE)
        with tf.control_dependencies([function(ref=variable.handle, **arguments)]):
            return variable.read_value()

    return Case(op, build, inputs)


def scatters():
    for kind in ("Update", "Add", "Sub", "Min", "Max"):
        for indices, updates in [(PAIRS, sample((2, 2, 2))), (REPEATS, sample((3, 4, 2)))]:
            yield raw(f"TensorScatter{kind}", tensor=TABLE, indices=indices, updates=updates)
            yield on_variable(f"ScatterNd{kind}", indices, updates)
            yield on_variable(f"ResourceScatterNd{kind}", indices, updates)


def into_zeros(indices, updates, shape, **options):
    return raw(
        "ScatterNd",
        indices=indices,
        updates=updates,
        shape=np.array(shape, indices.dtype),
        **options,
    )


CASES = [
    *scatters(),
    *(
        into_zeros(REPEATS, sample((3, 2), d), [4, 2])
        for d in (np.float16, np.int64, np.complex64, bool)
    ),
    into_zeros(REPEATS[:0], sample((0, 2)), [4, 2]),
    into_zeros(REPEATS, sample((3, 2)), [3, 2], bad_indices_policy="IGNORE"),
    into_zeros(REPEATS, sample((3, 2)), [3, 2], refusal="index [3] is not within"),
    into_zeros(REPEATS, sample((3, 3)), [4, 2], refusal="must have shape [3,2]"),
    into_zeros(PAIRS, sample((2, 2)), [9], refusal="do not fit"),
    raw(
        "TensorScatterUpdate",
        tensor=sample((4,), object),
        indices=REPEATS[:2],
        updates=sample((2,), object),
    ),
    *(
        on_variable(
            op,
            np.array([4, 1]),
            np.array([0, 2]),
            np.array([-2, 1]),
            sample((2, 2)),
            shrink_axis_mask=2,
        )
        for op in ("StridedSliceAssign", "ResourceStridedSliceAssign")
    ),
    raw("ScatterNdNonAliasingAdd", input=TABLE, indices=REPEATS, updates=TABLE[:3]),
]
