"""Loops, branches, calls and gradients: the actions that hold other actions.

A body also returns a digest of the values that nothing in it uses, so that they are checked
too. The digest waits for the body's last effect, and the next effect waits for the digest.
"""

import math

import tensorflow as tf

from . import state
from .arithmetic import binary, chain, reduction
from .builder import BATCH, Distribution, Value, raw
from .views import cut, fixed_axis, replaced, reshape, view

DIGEST_SIZE = 61
DEEPEST = 3


def digest(b, start):
    """Gives the tensor, and its magnitude."""
    total, magnitude = start, 1
    for value in b.scope.unused() + b.scope.observed:
        flat = tf.reshape(tf.cast(tf.stop_gradient(value.tensor), b.real), [-1])
        places = tf.range(tf.size(flat)) % DIGEST_SIZE
        total += tf.math.unsorted_segment_sum(flat, places, DIGEST_SIZE)
        magnitude += value.magnitude * math.sqrt(1 + b.count(value.shape) / DIGEST_SIZE)
    with b.after_last_effect():
        return tf.identity(total), magnitude


def empty_digest(b):
    return tf.zeros(DIGEST_SIZE, b.real)


def conclude(b, summary, magnitudes):
    b.observe(summary, max(magnitudes))
    if not b.differentiating:
        b.scope.last_effect = summary


def fill_body(b):
    b.act(b.rng.randint(0, 4))


def predicate(b):
    if b.chance(0.3):
        x = b.pick(tf.int32)
        return tf.reduce_sum(x.tensor) % 2 > 0
    return b.batch_size() > min(b.batches) if b.chance(0.2) else b.integers((), 0, 1) > 0


def branch(b):
    """A branch or, as one with a single arm, a call."""
    if len(b.scopes) > DEEPEST:
        return
    models = [b.pick(b.any_dtype()) for _ in range(b.rng.randint(1, 2))]
    outcomes, magnitudes = [], []

    def arm():
        with b.nested():
            fill_body(b)
            results = [b.operand(model.shape, model.dtype) for model in models]
            outcomes.append(results)
            tensors = [tf.identity(result.tensor) for result in results]
            summary, magnitude = digest(b, empty_digest(b))
            magnitudes.append(magnitude)
            return [*tensors, summary]

    kind = b.rng.choice(["if", "if", "case", "call"])
    choice = predicate(b) if kind == "if" else b.integers((), -1, 3)
    with b.after_last_effect():
        if kind == "if":
            *tensors, summary = tf.cond(choice, arm, arm)
        elif kind == "case":
            *tensors, summary = tf.switch_case(choice, [arm] * 3)
        else:
            *tensors, summary = tf.function(arm, autograph=False)()
    conclude(b, summary, magnitudes)
    for tensor, results in zip(tensors, zip(*outcomes, strict=True), strict=True):
        b.add(tensor, results[0].shape, max(result.magnitude for result in results))


def repeat(b, trips, step, initial, shapes=None):
    """`step` takes the index and the tensors so far, and gives the next ones."""
    magnitudes = []

    def body(index, summary, *carried):
        with b.nested(last_effect=None if b.differentiating else tf.identity(summary)):
            following = step(index, *carried)
            summary, magnitude = digest(b, summary)
            magnitudes.append(3 * magnitude)
            return [index + 1, summary, *following]

    with b.after_last_effect():
        _, summary, *final = tf.while_loop(
            lambda index, *_: index < trips,
            body,
            [tf.constant(0), empty_digest(b), *initial],
            shapes and [tf.TensorShape(shape) for shape in [(), (DIGEST_SIZE,), *shapes]],
        )
    conclude(b, summary, magnitudes)
    return final


def trip_count(b):
    return tf.minimum(b.batch_size(), 3) if b.chance(0.15) else b.integers((), 0, 3)


def next_state(b, current):
    """It is no larger than 2, whatever the number of steps."""
    result = b.tamed(binary(b, current, b.operand(current.shape)))
    result = chain(b, result) if b.chance(0.3) else result
    return tf.tanh(result.tensor) if b.chance(0.5) else b.scaled_down(result, 2).tensor


def loop(b):
    if len(b.scopes) > DEEPEST:
        return
    starts = [b.pick() for _ in range(b.rng.randint(1, 3))]
    magnitude = max(2, *(start.magnitude for start in starts))

    def step(index, *carried):
        b.add(index, (), 3)
        values = [b.add(x, s.shape, magnitude) for x, s in zip(carried, starts, strict=True)]
        fill_body(b)
        following = []
        for value in values:
            # One that is passed on, exchanged or replaced looks invariant, and only one is.
            alike = [other.tensor for other in values if other.shape == value.shape]
            if b.chance(0.25):
                following.append(b.rng.choice(alike))
            elif b.chance(0.15):
                following.append(b.scaled_down(b.operand(value.shape), 2).tensor)
            else:
                following.append(next_state(b, value))
            following[-1].set_shape(value.shape)
        return following

    final = repeat(b, trip_count(b), step, [start.tensor for start in starts])
    for tensor, start in zip(final, starts, strict=True):
        b.add(tensor, start.shape, magnitude)


def growing_loop(b):
    """One value changes shape at each step, and another takes that shape a step later."""
    x = b.pick()
    axis = fixed_axis(b, x)
    if axis is None or b.differentiating or not b.fits((4, *x.shape)):
        return

    def step(_, grown, behind):
        longer = tf.concat([tf.tanh(grown), b.operand(x.shape).tensor], axis)
        centre = tf.reduce_mean(tf.sin(behind), axis, keepdims=True)
        results = [longer - centre, grown]
        for result in results:
            result.set_shape(loose)
        return results

    loose = replaced(x.shape, axis, None)
    for tensor in repeat(b, trip_count(b), step, [x.tensor] * 2, [loose] * 2):
        b.observe(tensor * 2 + 1, 10)


def scan(b):
    """Takes rows from one list, and puts a state or a view of it on another."""
    if len(b.scopes) > DEEPEST:
        return
    start, length = b.pick(), b.rng.randint(1, 4)
    if not b.fits((length, *start.shape)):
        return
    rows = b.operand((length, *start.shape))
    unread = tf.TensorArray(b.real, length, element_shape=start.shape).unstack(rows.tensor)
    magnitude, written = max(2, start.magnitude), []

    def step(index, carried, outputs):
        row = b.add(unread.read(index), start.shape, rows.magnitude)
        mixed = b.tamed(binary(b, b.add(carried, start.shape, magnitude), row))
        b.act(b.rng.randint(0, 1))
        written.append(b.rng.choice([reshape, cut, chain])(b, mixed))
        following = next_state(b, mixed)
        following.set_shape(start.shape)
        return following, outputs.write(index, written[0].tensor)

    grows = b.chance(0.3) and not b.differentiating
    empty = tf.TensorArray(b.real, 0 if grows else length, dynamic_size=grows)
    final, outputs = repeat(b, tf.constant(length), step, [start.tensor, empty])
    b.add(final, start.shape, magnitude)
    if written[0].rank < 5:
        b.add(outputs.stack(), (length, *written[0].shape), written[0].magnitude)


def stack_of_views(b):
    """The items of a list need not have one shape, and outlive what they are views of."""
    if b.differentiating:
        return
    items = [view(b, chain(b)) for _ in range(2)]
    stack = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=b.real)
    for item in items:
        stack = raw.TensorListPushBack(input_handle=stack, tensor=item.tensor)
    chain(b)
    for item in reversed(items):
        stack, popped = raw.TensorListPopBack(
            input_handle=stack, element_shape=-1, element_dtype=b.real
        )
        b.keep(item.moved(popped, item.shape))


def failure(b):
    """A scalar that cannot be computed. It looks fit to fold, hoist or bind ahead."""
    kind = b.rng.choice(["divide", "index", "reshape", "multiply", "missing", "check"])
    if kind == "divide":
        result = b.integers((3,), 1, 9) // (b.integers((), 0, 0) * 2) + 1
    elif kind == "index":
        result = tf.gather(b.source((3, 2)).tensor, b.integers((2,), 3, 9))
    elif kind == "missing":
        handle = raw.VarHandleOp(dtype=b.real, shape=(), shared_name="never_created")
        result = raw.ReadVariableOp(resource=handle, dtype=b.real) * 2
    elif kind == "check":
        result = tf.debugging.check_numerics(b.source((3,)).tensor / 0, "taken")
    else:
        hidden = b.feed(Distribution((2, 3), b.real, -1, 1), hide_shape=True)
        result = tf.reshape(hidden, [5]) if kind == "reshape" else raw.MatMul(a=hidden, b=hidden)
    return tf.cast(tf.reduce_sum(result), b.real)


def never_taken(b):
    if b.differentiating:
        return
    x, zero = b.pick(), b.integers((), 0, 0)

    def spoil(tensor):
        with b.nested():
            return tensor + failure(b)

    if b.chance(0.5):
        result = tf.cond(zero > 0, lambda: spoil(x.tensor), lambda: x.tensor)
    else:
        (result,) = repeat(b, zero, lambda _, carried: [spoil(carried)], [x.tensor])
    b.keep(x.moved(result, x.shape))


def gradient(b):
    if b.differentiating or len(b.scopes) > 2:
        return
    # Copies, so that no path from a source leads through ops that were made with less care.
    inputs = [b.pick() for _ in range(b.rng.randint(0, 2))]
    b.sources = [x.moved(tf.identity(x.tensor), x.shape) for x in inputs]
    with b.nested(inherited=list(b.sources)) as forward:
        b.act(b.rng.randint(1, 4))
        if b.chance(0.3):
            reduction(b, b.pick())
        outputs = [b.tamed(y) for y in forward.unused() if y.dtype.is_floating]
    graph = tf.compat.v1.get_default_graph()
    sources, b.sources = [x for x in b.sources if x.tensor.graph is graph], None
    b.scope.observed += forward.observed + forward.unused()
    if not (outputs and sources):
        return
    seeds = [b.feed(Distribution(y.shape, b.real, -1, 1)) for y in outputs]
    gradients = tf.gradients([y.tensor for y in outputs], [x.tensor for x in sources], seeds)
    largest = max(b.count(value.shape) for value in forward.made)
    for x, result in zip(sources, gradients, strict=True):
        if result is None:
            continue
        result = tf.convert_to_tensor(result)
        result.set_shape(x.shape)
        terms = max(largest / max(b.count(x.shape), 1), 1)
        b.observe(result, 8 * math.sqrt(terms))
        if BATCH not in x.shape and b.chance(0.3):
            descend(b, Value(result, x.shape, 8 * terms, False))


def descend(b, slope):
    variable = b.new_variable(b.usual_contents(slope.shape, b.real), read_only=False)
    state.assign(b, variable, b.read(variable).tensor - b.scaled_down(slope, 1).tensor)


ACTIONS = {
    branch: 2.5,
    loop: 2.5,
    growing_loop: 0.6,
    scan: 1,
    stack_of_views: 0.5,
    never_taken: 0.8,
    gradient: 3,
}
