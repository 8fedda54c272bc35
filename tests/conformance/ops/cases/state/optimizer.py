"""Each case runs several times, so it takes several steps."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tests.conformance.ops.cases.case import Case, sample

v1 = tf.compat.v1
SCALARS = {
    "alpha": 0.25,
    "beta": 0.75,
    "beta1": 0.875,
    "beta1_power": 0.5,
    "beta2": 0.75,
    "beta2_power": 0.625,
    "epsilon": 0.125,
    "global_step": 3,
    "l1": 0.375,
    "l2": 0.3125,
    "l2_shrinkage": 0.0625,
    "logbase": 0.4375,
    "lr": 0.1875,
    "lr_power": -0.5,
    "momentum": 0.5625,
    "rho": 0.8125,
    "sign_decay": 0.6875,
}
OPS = [
    op for op in dir(tf.raw_ops) if op.removeprefix("Resource").startswith(("Apply", "SparseApply"))
]
OPTIONS = {"use_nesterov": True, "update_slots": False, "multiply_linear_by_lr": True}
COMPLEX = ["GradientDescent", "Momentum", "KerasMomentum", "Adagrad", "AdagradV2", "Adadelta"]
COMPLEX += ["RMSProp", "CenteredRMSProp", "Adam"]


def step(op, label="", dtype=np.float32, shape=(6, 7), *, slot_shape=None, refusal=None, **given):
    """Runs the op on fresh variables, and then reads them all."""
    names, fed = [], {}
    for arg in op_def_registry.get(op).input_arg:
        if arg.is_ref or arg.type == tf.resource.as_datatype_enum:
            names.append(arg.name)
        elif arg.name in SCALARS:
            value = given.pop(arg.name, SCALARS[arg.name])
            fed[arg.name] = np.array(value, np.int64 if arg.name == "global_step" else dtype)
    gradient_shape = shape
    if "Sparse" in op:
        fed["indices"] = given.pop("indices", np.int32([4, 0, 4, 2]))
        gradient_shape = (len(fed["indices"]), *shape[1:])
    gradient = "delta" if op.endswith("GradientDescent") and "Sparse" not in op else "grad"
    fed[gradient] = given.pop(gradient, sample(gradient_shape, dtype, -1, 1))

    def build(*inputs):
        is_resource = op.startswith("Resource")
        # Slots are positive, and a mean square exceeds the square of the mean.
        starts = [sample(shape, dtype, seed=1)] + [
            sample(slot_shape or shape, dtype, 0.25, 0.5, seed=seed)
            for seed in range(2, len(names) + 1)
        ]
        # A client that knew the shapes would refuse before the daemon could.
        declared = tf.TensorShape(None) if refusal else None
        variables = [
            v1.Variable(start, use_resource=is_resource, shape=declared) for start in starts
        ]
        handles = [variable.handle if is_resource else variable._ref() for variable in variables]
        arguments = dict(zip([*names, *fed], [*handles, *inputs], strict=True))
        update = getattr(tf.raw_ops, op)(**arguments, **given)
        with tf.control_dependencies([update]):
            values = [variable.read_value() for variable in variables]
        return values if is_resource else [update, *values]

    # TensorFlow rounds every intermediate value to 16 bits.
    tolerance = {"float16": 2e-2, "bfloat16": 0.1}.get(np.dtype(dtype).name)
    label = label or np.dtype(dtype).name
    return Case(op, build, list(fed.values()), label, tolerance, refusal)


def forms(op):
    yield step(op)
    if not op.startswith("Resource"):
        return
    yield step(op, dtype=np.float64)
    for attr in op_def_registry.get(op).attr:
        if attr.name in OPTIONS:
            yield step(op, attr.name, **{attr.name: OPTIONS[attr.name]})
    if op.partition("Apply")[2] in COMPLEX:
        yield step(op, dtype=np.complex128 if "Sparse" in op else np.complex64)
    if "Ftrl" in op:
        yield step(op, "other power", lr_power=-0.75)
    if any(arg.name == "l1" for arg in op_def_registry.get(op).input_arg):
        yield step(op, "no l1", l1=0)


def slot_is_variable():
    handle = v1.Variable([1.0], use_resource=True).handle
    return tf.raw_ops.ResourceApplyAdagrad(var=handle, accum=handle, lr=0.1, grad=[1.0])


def two_steps(gradient):
    """The second step works in place, and must leave a value that was read as it is."""
    variable = v1.Variable(sample((5,)), use_resource=True)

    @tf.function
    def run():
        reads = []
        for index in range(3):
            tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=0.5, delta=gradient)
            if index > 0:
                reads.append(variable.read_value())
        return reads

    return run()


SPARSE = "ResourceSparseApplyMomentum"

CASES = [
    *(case for op in OPS for case in forms(op)),
    *(
        step(op, dtype=dtype)
        for op in ("ResourceApplyAdam", SPARSE)
        for dtype in (np.float16, tf.bfloat16.as_numpy_dtype)
    ),
    step("ResourceApplyAdam", "threads", shape=(301, 67)),
    step("ResourceApplyAdam", "scalar", shape=()),
    step("ResourceApplyAdam", "empty", shape=(0, 3)),
    step(SPARSE, "distinct rows", shape=(9, 30, 70), indices=np.int64([8, 1, 3, 0])),
    step(SPARSE, "vector", shape=(6,)),
    step(SPARSE, "no rows", indices=np.int32([])),
    Case("ResourceApplyGradientDescent", two_steps, [sample((5,), seed=2)], "in place"),
    Case("ResourceApplyAdagrad", slot_is_variable, label="aliased", refusal="given twice"),
    step("ResourceApplyAdam", "wrong slot", slot_shape=(6, 6), refusal="its slot"),
    step("ResourceApplyAdam", "wrong gradient", grad=sample((7, 6)), refusal="shape [6,7]"),
    step("ResourceApplyAdam", "vector rate", lr=[0.1], refusal="'lr'"),
    step(SPARSE, "out of range", indices=np.int32([1, 6]), refusal="index 6"),
    step(SPARSE, "wrong rows", grad=sample((4, 6)), refusal="shape [4,7]"),
    step(SPARSE, "too few rows", grad=sample((3, 7)), refusal="'indices'"),
    step(SPARSE, "scalar", shape=(), refusal="no rows"),
    step("ResourceApplyProximalAdagrad", "zero rate", lr=0, refusal="'lr' must be positive"),
    step("ResourceSparseApplyFtrl", "negative l2", l2=-1, refusal="'l2' must be zero or more"),
    step("ResourceSparseApplyFtrlV2", "positive power", lr_power=1, refusal="zero or less"),
    step("ResourceSparseApplyFtrl", "zero rate", lr=0, multiply_linear_by_lr=True),
]
