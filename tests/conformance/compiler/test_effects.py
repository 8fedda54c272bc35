"""Plans keep the order of reads and writes, also of those that they cannot see."""

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.handles import kept, next_of, ops, specs, started

Dataset = tf.data.Dataset
CALLS = 5


def by_reduction(handle, act):
    return Dataset.range(1).reduce(0, lambda total, _: total + act(handle))


def by_single_element(handle, act):
    return Dataset.range(1).map(lambda _: act(handle)).get_single_element()


def by_iterator(handle, act):
    return next_of(started(Dataset.range(1).map(lambda _: act(handle))), tf.int32)


def by_optional_element(handle, act):
    iterator = started(Dataset.range(1).map(lambda _: act(handle)))
    element = ops.IteratorGetNextAsOptional(iterator=iterator, **specs(tf.int32))
    return ops.OptionalGetValue(optional=element, **specs(tf.int32))[0]


def by_filter(handle, act):
    return Dataset.range(1).filter(lambda _: act(handle) >= 0).reduce(0, lambda total, _: total)


def by_optional(handle, act):
    optional = ops.OptionalFromValue(components=[handle])
    return act(ops.OptionalGetValue(optional=optional, **specs(tf.resource))[0])


def by_reduction_in_a_branch(handle, act):
    return tf.cond(tf.timestamp() > 0, lambda: by_reduction(handle, act), lambda: 0)


WAYS = [
    by_reduction,
    by_single_element,
    by_iterator,
    by_optional_element,
    by_filter,
    by_optional,
    by_reduction_in_a_branch,
]


def in_order(*steps):
    """Each step's tensor, with control edges from one to the next."""
    results = []
    for step in steps:
        with tf.control_dependencies(results[-1:]):
            results.append(step())
    return results


def adding(amount):
    def act(handle):
        with tf.control_dependencies([ops.AssignAddVariableOp(resource=handle, value=amount)]):
            return tf.constant(0)

    return act


@pytest.mark.parametrize("way", WAYS)
def test_a_hidden_update_is_not_lost(session, way):
    v = tf.Variable(0)
    steps = in_order(v.read_value, lambda: way(v.handle, adding(3)), lambda: v.assign_add(100) + 0)
    session.run(v.initializer)
    assert [session.run(steps)[::2] for _ in range(CALLS)] == [
        [103 * call, 103 * (call + 1)] for call in range(CALLS)
    ]


@pytest.mark.parametrize("way", [way for way in WAYS if way is not by_filter])
def test_a_hidden_read_sees_the_update_before_it(session, way):
    def read(handle):
        return ops.ReadVariableOp(resource=handle, dtype=tf.int32)

    v = tf.Variable(0)
    steps = in_order(v.read_value, lambda: v.assign_add(1).op, lambda: way(v.handle, read))
    session.run(v.initializer)
    assert [session.run(steps)[2] for _ in range(CALLS)] == list(range(1, CALLS + 1))


@pytest.mark.parametrize("way", WAYS)
def test_weights_are_not_prepared_ahead_of_a_hidden_update(session, way):
    w = tf.Variable(tf.zeros([16, 16]))
    x = tf.compat.v1.placeholder(tf.float32, [2, 16])
    ones = np.ones((16, 16), np.float32)
    steps = in_order(lambda: way(w.handle, adding(ones)), lambda: x @ (w.read_value() * 2))
    session.run(w.initializer)
    sums = [session.run(steps, {x: ones[:2]})[1][0, 0] for _ in range(CALLS)]
    assert sums == [32 * (call + 1) for call in range(CALLS)]


@pytest.mark.parametrize("way", WAYS)
def test_a_read_stays_in_a_loop_that_has_a_hidden_update(session, way):
    v = tf.Variable(0)

    def body(i, total):
        return i + 1, total + in_order(lambda: way(v.handle, adding(1)), v.read_value)[1]

    total = tf.function(lambda: tf.while_loop(lambda i, _: i < 3, body, (0, 0))[1])()
    session.run(v.initializer)
    assert [session.run(total) for _ in range(CALLS)] == [9 * call + 6 for call in range(CALLS)]


def test_an_iterator_from_an_earlier_call_may_write(session):
    v = tf.Variable(0)
    session.run(v.initializer)
    updates = Dataset.range(99).map(lambda _: adding(3)(v.handle))
    iterator = kept(session, "iterator", started(updates))
    steps = in_order(
        v.read_value, lambda: next_of(iterator, tf.int32), lambda: v.assign_add(100) + 0
    )
    assert [session.run(steps)[2] for _ in range(CALLS)] == [103 * (i + 1) for i in range(CALLS)]
