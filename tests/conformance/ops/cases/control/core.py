import time

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.function import Defun

from tests.conformance.ops.cases.case import NUMBERS, Case, raw, sample

X = sample((2, 3))


def after(op, tensor):
    with tf.control_dependencies([op]):
        return tf.identity(tensor)


def constants(dtype):
    """Python writes a repeated value once, and others as typed fields or as bytes."""
    values = sample((5,), dtype)
    return [tf.constant(values), tf.constant(values[0], shape=(2, 3)), tf.constant(values[:0])]


def concrete(function, *dtypes):
    traced = tf.function(function).get_concrete_function(*(tf.TensorSpec(None, d) for d in dtypes))
    traced.add_to_graph(tf.compat.v1.get_default_graph())
    return traced


def call(op):
    return lambda x: op(args=[x], Tout=[tf.float32] * 2, f=concrete(lambda t: (t * t, -t), x.dtype))


def choose(op):
    def build(condition, x):
        branches = concrete(lambda t: t + 1, x.dtype), concrete(lambda t: t * 2, x.dtype)
        return op(
            cond=condition,
            input=[x],
            Tout=[x.dtype],
            then_branch=branches[0],
            else_branch=branches[1],
        )

    return build


def switch(op):
    def build(index, x):
        branches = [concrete(lambda t, k=k: t + k, x.dtype) for k in (1.0, 2.0, 3.0)]
        return op(branch_index=index, input=[x], Tout=[x.dtype], branches=branches)

    return build


def grow(op):
    """The loop's values change shape and swap places."""

    def build(count, a, b):
        dtypes = count.dtype, a.dtype, b.dtype
        body = concrete(lambda n, p, q: (n - 1, q, tf.concat([p, q], 0)), *dtypes)
        return op(input=[count, a, b], cond=concrete(lambda n, p, q: n, *dtypes), body=body)

    return build


def counted_loop(start, limit, delta, x):
    body = concrete(lambda i, t: t * 2 + tf.cast(i, t.dtype), tf.int32, x.dtype)
    return tf.raw_ops.For(start=start, limit=limit, delta=delta, input=[x], body=body)


def symbolic_gradient(x):
    return tf.gradients(Defun(x.dtype, func_name="f")(lambda t: tf.tanh(t) * t)(x), x)


def clock_is_right():
    return tf.abs(tf.timestamp() - tf.constant(time.time(), tf.float64)) < 600


CONDITIONS = [np.True_, np.False_, np.int64(7), np.float32(0), np.array(b"", object)]
CONDITIONS += [np.array(b"no", object), np.zeros(2), np.zeros((1, 0))]

CASES = [
    *(Case("Const", lambda d=d: constants(d), label=np.dtype(d).name) for d in [*NUMBERS, bool]),
    Case("Const", lambda: tf.constant(["a", "", "\0b"]), label="string"),
    *(
        Case("Placeholder", tf.identity, [sample((3,), d)], np.dtype(d).name)
        for d in [*NUMBERS, bool, object]
    ),
    Case("Placeholder", lambda: tf.compat.v1.placeholder(tf.int8, (2,)), refusal="must be fed"),
    raw("PlaceholderWithDefault", input=X, shape=(None, 3)),
    *(
        raw(op, input=X)
        for op in [
            "Identity",
            "StopGradient",
            "Snapshot",
            "GuaranteeConst",
            "PreventGradient",
            "DebugGradientIdentity",
        ]
    ),
    raw("DeepCopy", x=X),
    *(
        Case("For", counted_loop, [*np.int32(bounds), X])
        for bounds in [(0, 5, 1), (7, -2, -4), (3, 3, 0)]
    ),
    Case("For", counted_loop, [*np.int32((0, 5, -1)), X], refusal="never reaches"),
    Case("SymbolicGradient", symbolic_gradient, [X]),
    *(raw("ToBool", input=condition) for condition in CONDITIONS),
    Case("Timestamp", clock_is_right),
    raw("IdentityN", input=[X, sample((2,), object)]),
    Case("NoOp", lambda x: after(tf.no_op(), x), [X]),
    raw("EnsureShape", input=X, shape=(None, 3)),
    raw("EnsureShape", input=X, shape=(None, 4), refusal="[?,4]"),
    Case("Assert", lambda c, x: after(tf.raw_ops.Assert(condition=c, data=[x]), x), [True, X]),
    Case(
        "Assert",
        lambda c: after(tf.raw_ops.Assert(condition=c, data=["too big", [1, 2, 3, 4]]), c),
        [False],
        refusal="too big [1, 2, 3, ...]",
    ),
    *(
        Case(op, call(getattr(tf.raw_ops, op)), [X])
        for op in ["PartitionedCall", "StatefulPartitionedCall"]
    ),
    *(
        Case(op, choose(getattr(tf.raw_ops, op)), [condition, X])
        for op in ["If", "StatelessIf"]
        for condition in CONDITIONS
    ),
    *(
        Case(op, switch(getattr(tf.raw_ops, op)), [np.int32(index), X])
        for op in ["Case", "StatelessCase"]
        for index in (-1, 0, 1, 7)
    ),
    *(
        Case(op, grow(getattr(tf.raw_ops, op)), [np.int32(count), X, -X])
        for op in ["While", "StatelessWhile"]
        for count in (0, 1, 5)
    ),
]
