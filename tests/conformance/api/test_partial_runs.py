"""Session.partial_run: one run of a graph, fed and fetched in several steps."""

import pytest
import tensorflow as tf

v1 = tf.compat.v1


def placeholders(count):
    return [v1.placeholder(tf.float32, (), name=f"p{i}") for i in range(count)]


def test_a_later_feed_depends_on_an_earlier_fetch(session):
    a, b, c = placeholders(3)
    total = a + b
    product = total * c
    handle = session.partial_run_setup([total, product], [a, b, c])
    first = session.partial_run(handle, total, {a: 1, b: 2})
    assert (first, session.partial_run(handle, product, {c: first * 10})) == (3, 90)
    with pytest.raises(tf.errors.InvalidArgumentError, match="has finished"):
        session.partial_run(handle, product)


def test_runs_are_apart_from_one_another(session):
    a, b = placeholders(2)
    doubled = a * 2
    total = doubled + b
    handles = [session.partial_run_setup([doubled, total], [a, b]) for _ in range(2)]
    assert [session.partial_run(h, doubled, {a: i}) for i, h in enumerate(handles, 1)] == [2, 4]
    assert [session.partial_run(h, total, {b: 10}) for h in reversed(handles)] == [14, 12]


def test_a_stateful_node_runs_once(session):
    (x,) = placeholders(1)
    counter = tf.Variable(0.0)
    noise = tf.random.uniform(()) + counter.assign_add(1.0)
    early, late = noise * 1, noise + x
    session.run(counter.initializer)
    handle = session.partial_run_setup([early, late], [x])
    assert session.partial_run(handle, early) == session.partial_run(handle, late, {x: 0})
    assert session.run(counter) == 1


def test_no_lock_is_held_between_steps(session):
    (x,) = placeholders(1)
    variable = tf.Variable(1.0)
    updated = variable.assign_add(1.0).read_value()
    result = updated + x
    session.run(variable.initializer)
    handle = session.partial_run_setup([updated, result], [x])
    assert session.partial_run(handle, updated) == 2
    assert session.run(variable.assign_add(10.0), options=v1.RunOptions(timeout_in_ms=30000)) == 12
    assert session.partial_run(handle, result, {x: 100}) == 102


@pytest.mark.parametrize("version", [1, 2])
def test_control_flow_spans_steps(session, request, version):
    if version == 1:
        v1.disable_control_flow_v2()
        request.addfinalizer(v1.enable_control_flow_v2)
    a, b = placeholders(2)
    _, power = tf.while_loop(lambda i, _: i < 3, lambda i, p: (i + 1, p * a), [0, 1.0])
    chosen = tf.cond(b > 0, lambda: power + b, lambda: -power)
    handle = session.partial_run_setup([power, chosen], [a, b])
    assert session.partial_run(handle, power, {a: 2}) == 8
    assert session.partial_run(handle, chosen, {b: 1}) == 9


def test_a_refused_step_can_be_put_right(session):
    a, b, other = placeholders(3)
    negated, total = -a, a + b
    handle = session.partial_run_setup([negated, total], [a, b])
    for fetch, feed, cause in [
        (total, {a: 1}, "'p1:0', which has not been fed"),
        (negated, {a: 1, other: 1}, "'p2:0' was not set up as a feed"),
        (other, {}, "'p2:0' was not set up as a fetch"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            session.partial_run(handle, fetch, feed)
    assert session.partial_run(handle, negated, {a: 1}) == -1
    with pytest.raises(tf.errors.InvalidArgumentError, match="used already"):
        session.partial_run(handle, total, {a: 5, b: 2})
    assert session.partial_run(handle, total, {b: 2}) == 3
