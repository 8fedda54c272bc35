"""Each case runs several times, so it also checks what the runs before it left behind."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import NUMBERS, Case, sample

v1 = tf.compat.v1
TABLE = sample((6, 3))
ROWS = np.array([[4, 0], [4, 2]], np.int32)


def resource(value):
    return v1.Variable(value, use_resource=True)


def reference(value):
    return v1.Variable(value, use_resource=False)


def update(name, start, **arguments):
    """A case that runs the op on a variable, and then reads it."""
    fed = {key: value for key, value in arguments.items() if isinstance(value, np.ndarray)}
    refusal = arguments.pop("refusal", None)

    def build(*inputs):
        op = getattr(tf.raw_ops, name)
        given = arguments | dict(zip(fed, inputs, strict=True))
        if "Resource" not in name and "VariableOp" not in name:
            return op(ref=reference(start)._ref(), **given)
        handle = resource(start).handle
        with tf.control_dependencies([op(resource=handle, **given)]):
            return tf.raw_ops.ReadVariableOp(resource=handle, dtype=start.dtype)

    return Case(name, build, list(fed.values()), start.dtype.name, refusal=refusal)


def gather(indices, refusal=None, **attrs):
    def build(rows):
        handle = resource(TABLE).handle
        return tf.raw_ops.ResourceGather(resource=handle, indices=rows, dtype=tf.float32, **attrs)

    return Case("ResourceGather", build, [indices], refusal=refusal)


def destroy():
    variable = resource(TABLE)
    before = variable.is_initialized()
    with tf.control_dependencies([before]):
        gone = tf.raw_ops.DestroyResourceOp(resource=variable.handle)
    with tf.control_dependencies([gone]):
        return before, tf.raw_ops.VarIsInitializedOp(resource=variable.handle)


def copy_free_read():
    handle = resource(TABLE).handle
    with tf.control_dependencies([tf.raw_ops.DisableCopyOnRead(resource=handle)]):
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)


def read_after_update():
    variable = reference(1.0)
    with tf.control_dependencies([variable.assign_add(1.0)]):
        return variable * 10


def first_variable_op():
    variable = tf.raw_ops.Variable(shape=(6, 3), dtype=tf.float32)
    return tf.raw_ops.AssignAdd(ref=tf.raw_ops.Assign(ref=variable, value=TABLE), value=TABLE)


def update_through_identity():
    return tf.raw_ops.AssignAdd(ref=tf.raw_ops.RefIdentity(input=reference(2)._ref()), value=3)


def generate():
    """The counter's low word overflows."""
    generator = tf.random.Generator(state=resource(np.array([-300, 5, 77])), alg="philox")
    # In a function, so that the draws have an order.
    return tf.function(
        lambda: [generator.uniform((3,)), generator.normal((2,)), generator.uniform_full_int((2,))]
    )()


def critical_section():
    variable = resource(1.0)
    return tf.CriticalSection().execute(lambda: variable.assign_add(2.0).read_value())


def counters():
    for op, make in (("CountUpTo", reference), ("ResourceCountUpTo", resource)):
        for dtype in (np.int32, np.int64):
            yield Case(op, lambda m=make, d=dtype: m(d(4)).count_up_to(7))
        yield Case(op, lambda m=make: m(5).count_up_to(7), refusal="limit of 7")


def gather_nd(indices, refusal=None):
    return Case(
        "ResourceGatherNd", lambda at: resource(TABLE).gather_nd(at), [indices], refusal=refusal
    )


def scatters():
    for prefix in ("ResourceScatter", "Scatter"):
        for kind in ("Add", "Sub", "Mul", "Div", "Min", "Max"):
            for dtype in (np.float32, np.float16, np.int64):
                table = sample((6, 3), dtype, -50, 50)
                yield update(
                    prefix + kind, table, indices=ROWS, updates=sample((2, 2, 3), dtype, 1, 3)
                )
            yield update(prefix + kind, TABLE, indices=ROWS, updates=np.array(2, np.float32))
        for dtype in (np.float32, object):
            table, rows = sample((6, 3), dtype), np.array([5, 1])
            yield update(prefix + "Update", table, indices=rows, updates=sample((2, 3), dtype))
        yield update(prefix + "Update", TABLE, indices=ROWS, updates=np.array(2, np.float32))
        yield update(prefix + "Add", TABLE, indices=ROWS[:0, 0], updates=TABLE[:0])
        yield update(
            prefix + "Add", TABLE, indices=ROWS + 2, updates=sample((2, 2, 3)), refusal="index 6"
        )
        yield update(prefix + "Add", TABLE, indices=ROWS, updates=TABLE, refusal="[2,2,3]")
        yield update(prefix + "Div", ROWS, indices=ROWS[0, 1:], updates=ROWS[:1], refusal="zero")


SUMMABLE = [d for d in NUMBERS if d not in (np.uint16, np.uint32, np.uint64)]

CASES = [
    Case("VarHandleOp", lambda: resource(TABLE).read_value()),
    Case("ReadVariableOp", lambda: resource(sample((2,), object)).read_value()),
    Case(
        "ReadVariableOp",
        lambda: tf.raw_ops.ReadVariableOp(
            resource=tf.identity(resource(TABLE).handle), dtype=tf.float32
        ),
        label="through_identity",
    ),
    Case(
        "VariableShape",
        lambda: tf.raw_ops.VariableShape(input=resource(TABLE).handle, out_type=tf.int64),
    ),
    Case("VarIsInitializedOp", lambda: resource(TABLE).is_initialized()),
    Case("DestroyResourceOp", destroy),
    Case("RngReadAndSkip", generate),
    Case("DisableCopyOnRead", copy_free_read),
    Case("VariableV2", read_after_update),
    Case("Variable", first_variable_op),
    Case("RefIdentity", update_through_identity),
    Case("IsVariableInitialized", lambda: v1.is_variable_initialized(reference(1))),
    *(
        update(op, TABLE, value=sample((2,)), validate_shape=False)
        for op in ("Assign", "AssignVariableOp")
    ),
    *(
        update(op, TABLE, value=sample((2,)), validate_shape=True, refusal="[6,3]")
        for op in ("Assign", "AssignVariableOp")
    ),
    *(
        update(op, sample((40,), dtype), value=sample((40,), dtype, seed=1))
        for op in ("AssignAddVariableOp", "AssignSubVariableOp")
        for dtype in SUMMABLE
    ),
    *(update(op, TABLE, value=TABLE * 2) for op in ("AssignAdd", "AssignSub")),
    update("AssignAddVariableOp", TABLE, value=TABLE[0], refusal="has shape [6,3]"),
    gather(ROWS),
    gather(np.int64(5)),
    gather(ROWS[:0]),
    gather(np.array([[2, 0]] * 6), batch_dims=1),
    gather(np.int32(-1), refusal="index -1"),
    gather_nd(ROWS),
    gather_nd(ROWS[:, :1].astype(np.int64)),
    gather_nd(ROWS + 1, refusal="3"),
    *(Case(op, critical_section) for op in ("MutexV2", "MutexLock", "ConsumeMutexLock")),
    *counters(),
    *scatters(),
]
