"""Ops that move elements, whose results may share memory with their operands."""

import tensorflow as tf

from .builder import BATCH, raw


def replaced(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def fixed_axis(b, x):
    """One whose size is positive and the same in every call, mostly the first, or None."""
    axes = [axis for axis, size in enumerate(x.shape) if size]
    if not axes:
        return None
    return axes[0] if b.chance(0.5) else b.rng.choice(axes)


def reshape(b, x):
    for _ in range(b.rng.randint(1, 2)):
        shape = list(x.shape)
        kind = b.rng.choice(["merge", "shuffle", "expand", "squeeze"])
        if kind == "merge" and x.rank > 1 and BATCH not in shape[-2:]:
            shape[-2:] = [shape[-2] * shape[-1]]
        elif kind == "shuffle":
            b.rng.shuffle(shape)
        elif kind == "squeeze" and 1 in shape:
            axis = shape.index(1)
            del shape[axis]
            x = b.keep(x.moved(tf.squeeze(x.tensor, axis), shape))
            continue
        elif x.rank < 5:
            axis = b.rng.randint(0, x.rank)
            shape.insert(axis, 1)
            x = b.keep(x.moved(tf.expand_dims(x.tensor, axis), shape))
            continue
        x = b.keep(x.moved(tf.reshape(x.tensor, b.sizes_of(shape)), shape))
    return x


def permuted(b, x, order):
    result = raw.Transpose(x=x.tensor, perm=tf.constant(order, tf.int32))
    return b.keep(x.moved(result, [x.shape[axis] for axis in order]))


def transpose(b, x):
    for _ in range(b.rng.randint(1, 2)):
        x = permuted(b, x, b.rng.sample(range(x.rank), x.rank))
    return x


def cut(b, x):
    if (axis := fixed_axis(b, x)) is None:
        return x
    size = x.shape[axis]
    start = b.rng.randrange(size)
    kind = b.rng.choice(["index", "stride", "slice", "moving slice"])
    if kind == "index":
        result = x.tensor[(slice(None),) * axis + (start,)]
        return b.keep(x.moved(result, x.shape[:axis] + x.shape[axis + 1 :]))
    if kind == "stride":
        part = slice(start, None, b.rng.choice([1, 1, 2, -1]))
        result, length = x.tensor[(slice(None),) * axis + (part,)], len(range(size)[part])
    else:
        length = b.rng.randint(1, size - start)
        first = start if kind == "slice" else b.integers((), 0, start)
        begin = list(replaced((0,) * x.rank, axis, first))
        result = tf.slice(x.tensor, begin, replaced((-1,) * x.rank, axis, length))
    return b.keep(x.moved(result, replaced(x.shape, axis, length)))


def split(b, x):
    if (axis := fixed_axis(b, x)) is None:
        return x
    size = x.shape[axis]
    if size <= 3 and b.chance(0.5):
        parts = tf.unstack(x.tensor, size, axis)
        shapes = [x.shape[:axis] + x.shape[axis + 1 :]] * size
    else:
        first = size // 2 if size % 2 == 0 else b.rng.randint(1, size)
        parts = tf.split(x.tensor, 2 if size % 2 == 0 else [first, size - first], axis)
        shapes = [replaced(x.shape, axis, length) for length in (first, size - first)]
    kept = [b.keep(x.moved(part, shape)) for part, shape in zip(parts, shapes, strict=True)]
    return kept[0]


def gather(b, x):
    if (axis := fixed_axis(b, x)) is None:
        return x
    shape = replaced(x.shape, axis, b.rng.choice([1, 3, x.shape[axis]]))
    if not b.fits(shape):
        return x
    indices = b.integers((shape[axis],), 0, x.shape[axis] - 1)
    return b.keep(x.moved(tf.gather(x.tensor, indices, axis=axis), shape))


def enlarge(b, x):
    if not b.fits((3, *x.shape)):
        return x
    axis = fixed_axis(b, x)
    if axis is None or b.chance(0.3):
        shape = (3, *x.shape)
        return b.keep(x.moved(tf.broadcast_to(x.tensor, b.sizes_of(shape)), shape))
    size = x.shape[axis]
    if b.chance(0.4):
        result = tf.tile(x.tensor, replaced((1,) * x.rank, axis, 2))
    elif b.chance(0.5):
        result = tf.pad(x.tensor, replaced(((0, 0),) * x.rank, axis, (1, size - 1)))
    else:
        y = b.operand(x.shape, x.dtype)
        result, shape = tf.concat([x.tensor, y.tensor], axis), replaced(x.shape, axis, 2 * size)
        return b.add(result, shape, max(x.magnitude, y.magnitude), x.exact and y.exact)
    return b.keep(x.moved(result, replaced(x.shape, axis, 2 * size)))


def view(b, x=None):
    move = b.rng.choice([reshape, reshape, transpose, transpose, cut, cut, split, gather, enlarge])
    return move(b, x or b.pick(b.any_dtype()))


def shape_as_data(b):
    x = b.pick(b.any_dtype())
    b.add(tf.shape(x.tensor), (x.rank,), max(b.count(x.shape), *b.sizes, *b.batches))


def returned_as_it_is(b):
    source = b.source(b.new_shape(), b.any_dtype())
    b.observe(source.tensor, source.magnitude)


ACTIONS = {view: 8, shape_as_data: 0.5, returned_as_it_is: 0.5}
