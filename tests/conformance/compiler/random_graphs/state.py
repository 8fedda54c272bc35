"""Reads and writes of variables. Only reads may stand among ops that are to be differentiated."""

import tensorflow as tf

from .builder import BATCH, raw
from .views import view


def written_variable(b):
    """There are few, so that accesses meet."""
    known = [variable for variable in b.variables if not variable.read_only]
    if known and b.chance(0.85):
        return b.rng.choice(known)
    contents = b.usual_contents(b.new_shape(batched=False), b.any_dtype())
    return b.new_variable(contents, read_only=False)


def within_range(b, variable, value):
    if value.dtype.is_floating:
        return b.scaled_down(value, variable.contents.magnitude).tensor
    return value.tensor % 9 if value.dtype == tf.int32 else value.tensor


def increment(b, variable, shape):
    """Bounded, so that a variable cannot feed its own growth."""
    value = b.operand(shape, variable.contents.dtype).tensor
    if value.dtype.is_floating:
        return tf.tanh(value) * (variable.contents.magnitude / 8)
    return value % 3 - 1


def assign(b, variable, tensor):
    b.effect(raw.AssignVariableOp, resource=b.handle(variable), value=tensor)


def some_rows(b, variable):
    rows, count = variable.contents.shape[0], b.rng.choice([1, 2, 5])
    return b.integers((count,), 0, rows - 1), (count, *variable.contents.shape[1:])


def has_rows(variable):
    return bool(variable.contents.shape) and 0 not in variable.contents.shape


def read(b, variable):
    if has_rows(variable) and b.chance(0.3):
        indices, shape = some_rows(b, variable)
        if b.chance(0.5):
            rows = b.access(variable, raw.ResourceGather, indices=indices)
        else:
            rows = tf.gather(b.access(variable, raw.ReadVariableOp), indices)
        b.add(rows, shape, variable.contents.magnitude)
    else:
        b.read(variable)


def dense_write(b, variable):
    contents = variable.contents
    if contents.dtype == tf.bool or b.chance(0.5):
        assign(b, variable, within_range(b, variable, b.operand(contents.shape, contents.dtype)))
    else:
        op = b.rng.choice([raw.AssignAddVariableOp, raw.AssignSubVariableOp])
        b.effect(op, resource=b.handle(variable), value=increment(b, variable, contents.shape))


def sparse_write(b, variable):
    if not has_rows(variable) or variable.contents.dtype == tf.bool:
        return
    indices, shape = some_rows(b, variable)
    ops = [raw.ResourceScatterAdd, raw.ResourceScatterSub, raw.ResourceScatterMax]
    # Which of two updates to one row wins is not defined.
    op = raw.ResourceScatterUpdate if shape[0] == 1 else b.rng.choice(ops)
    updates = increment(b, variable, shape)
    b.effect(op, resource=b.handle(variable), indices=indices, updates=updates)


def moving_average(b, variable):
    """The shape of an optimizer's update."""
    if variable.contents.dtype.is_floating:
        target = within_range(b, variable, b.operand(variable.contents.shape))
        old = b.read(variable).tensor
        assign(b, variable, old + (target - old) * 0.25)


def swap(b, variable):
    other = b.new_variable(variable.contents, read_only=False)
    first, second = b.read(variable), b.read(other)
    assign(b, variable, second.tensor)
    assign(b, other, first.tensor)


def access(b, variable, count):
    steps, weights = [read, dense_write, sparse_write, moving_average, swap], [10, 6, 4, 2, 1]
    for step in b.rng.choices(steps, weights, k=count):
        step(b, variable)


def accesses(b):
    if not b.differentiating:
        access(b, written_variable(b), b.rng.randint(1, 5))


def read_again(b):
    known = [v for v in b.variables if v.read_only or not b.differentiating]
    if known:
        read(b, b.rng.choice(known))


def store_view(b):
    """The next call reads it, when the memory of this one has been used again."""
    if b.differentiating:
        return
    value = view(b, b.pick())
    if BATCH not in value.shape:
        variable = b.new_variable(b.usual_contents(value.shape, value.dtype), read_only=False)
        b.read(variable)
        assign(b, variable, within_range(b, variable, value))


ACTIONS = {accesses: 6, read_again: 2, store_view: 1.5}
