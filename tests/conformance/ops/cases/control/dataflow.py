import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, sample

v1, ops = tf.compat.v1, tf.raw_ops
X = sample((3,), np.float64)


def in_version_1(build):
    def wrapped(*inputs):
        v1.disable_control_flow_v2()
        try:
            return build(*inputs)
        finally:
            v1.enable_control_flow_v2()

    return wrapped


def branches(x, n):
    y = tf.cond(n > 0, lambda: tf.cond(n > 1, lambda: x * x, lambda: tf.sin(x)), lambda: -x)
    return y, tf.gradients(y, x)


def nested_loops(x, n):
    x = tf.ensure_shape(x, X.shape)

    def repeat(count, step, start):
        return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, step(i, y)), (0, start))[
            1
        ]

    def inner(i, y):
        return tf.cond(tf.equal(i % 2, 0), lambda: tf.tanh(y * x), lambda: y + x)

    y = tf.cond(n < 3, lambda: repeat(n, lambda i, y: repeat(i + 2, inner, y), x), lambda: x * 2)
    return y, tf.gradients(y, x)


def effects(use_resource):
    """The condition and one branch each count how often they ran."""

    def build(_, n):
        tests, odd = (v1.Variable(0, use_resource=use_resource) for _ in range(2))

        def condition(i):
            with tf.control_dependencies([tests.assign_add(1)]):
                return tf.identity(i) < n

        def body(i):
            count = tf.cond(tf.equal(i % 2, 1), lambda: odd.assign_add(10) * 0, lambda: 0)
            return [i + 1 + count]

        with tf.control_dependencies(
            tf.nest.flatten(tf.while_loop(condition, body, [0], parallel_iterations=1))
        ):
            return tests.read_value(), odd.read_value()

    return build


def reference_in_a_loop(_, n):
    variable = v1.Variable(1, use_resource=False)._ref()
    _, last = tf.while_loop(
        lambda i, _: i < n,
        lambda i, v: (i + 1, ops.AssignAdd(ref=v, value=i)),
        (0, variable),
        parallel_iterations=1,
    )
    return last


def merge_of_unrelated_branches(x, n):
    first, second = (ops.Switch(data=x * k, pred=tf.equal(n, k)).output_true for k in (0, 2))
    rest = ops.Switch(data=-x, pred=tf.logical_or(tf.equal(n, 0), tf.equal(n, 2))).output_false
    return ops.Merge(inputs=[first, rest, second])


def trigger(x, n):
    with tf.control_dependencies([tf.identity(ops.Switch(data=x, pred=n < 0).output_true)]):
        fired = ops.ControlTrigger()
    with tf.control_dependencies([fired]):
        return tf.identity(x)


def stack(pops, size=-1):
    def build(x, _):
        handle = ops.StackV2(max_size=size, elem_type=x.dtype)
        done = [ops.StackPushV2(handle=handle, elem=ops.StackPushV2(handle=handle, elem=x) * 2)]
        for _ in range(pops):
            with tf.control_dependencies(done):
                done.append(ops.StackPopV2(handle=handle, elem_type=x.dtype))
        with tf.control_dependencies(done):
            close = ops.StackCloseV2(handle=handle)
        with tf.control_dependencies([close]):
            return tf.identity_n(done)

    return build


def optionals(x, n):
    some, none = ops.OptionalFromValue(components=[x, n]), ops.OptionalNone()
    doubled = ops.AddN(inputs=[some, some, ops.ZerosLike(x=some)])
    return [ops.OptionalHasValue(optional=o) for o in (some, none)], value_of(doubled)


def value_of(optional):
    return ops.OptionalGetValue(
        optional=optional, output_types=[tf.float64, tf.int32], output_shapes=[None, []]
    )


def cases(names, build, counts=(0, 1, 2, 3), refusal=None):
    return [
        Case(op, in_version_1(build), [X, np.int32(n)], refusal=refusal)
        for op in names.split()
        for n in counts
    ]


CASES = [
    *cases("Switch", branches),
    *cases("Enter", nested_loops),
    *cases("Exit LoopCond", effects(use_resource=True), (0, 5)),
    *cases("NextIteration RefSwitch", effects(use_resource=False), (5,)),
    *cases("RefEnter RefMerge RefNextIteration RefExit", reference_in_a_loop, (4,)),
    *cases("Merge", merge_of_unrelated_branches),
    *cases("ControlTrigger", trigger, (1,)),
    *cases("Switch", lambda x, n: ops.Switch(data=x, pred=n > 0).output_true, (0,), "not taken"),
    *cases("Switch", lambda x, n: ops.Switch(data=n, pred=x > 0).output_true, (0,), "shape [3]"),
    *cases("Enter", lambda x, n: ops.Enter(data=x, frame_name="f") + x, (0,), "different loops"),
    *cases("Exit", lambda x, n: ops.Exit(data=x), (0,), "not inside a loop"),
    *cases("StackV2 StackPushV2 StackPopV2 StackCloseV2", stack(2), (0,)),
    *cases("StackPopV2", stack(3), (0,), "empty"),
    *cases("StackPushV2", stack(0, size=1), (0,), "full"),
    *cases("OptionalFromValue OptionalNone OptionalHasValue OptionalGetValue", optionals, (2,)),
    *cases("OptionalGetValue", lambda x, n: value_of(ops.OptionalNone()), (0,), "no value"),
    Case("FakeParam", lambda: tf.shape(ops.FakeParam(dtype=tf.int8, shape=[2, None]))),
]
