"""Ways to spoil a valid node. Each takes a seeded random.Random and says what it did."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

INTEGERS = [-(2**63), -(2**31), -1000, -2, -1, 0, 1, 2, 3, 7, 1000, 2**20, 2**31 - 1, 2**63 - 1]
FLOATS = [np.nan, np.inf, -np.inf, 0.0, -1.0, 0.5, 1e-30, 3e9, -3e9, 1e30]
# Sizes that only a tensor with no elements can afford.
HUGE_SIZES = [2**20, 2**31, 2**40]
DTYPES = [
    *(tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.complex64, tf.complex128, tf.bool),
    *(tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64, tf.string),
    tf.dtypes.experimental.float8_e5m2,
]
MAX_ELEMENTS = 2**18


def refill(array, shape):
    """The array's elements, repeated or cut to fill the shape."""
    if 0 in shape or np.prod(shape, dtype=float) > MAX_ELEMENTS:
        try:
            return np.empty(shape if 0 in shape else (0, *shape[1:]), array.dtype)
        except ValueError:  # too large even for NumPy's empty arrays
            return np.empty(0, array.dtype)
    filler = np.full(1, b"" if array.dtype == object else 1, array.dtype)
    return np.resize(array if array.size else filler, shape)


def other_size(rng, size):
    return rng.choice([0, 0, 1, max(size - 1, 0), size + 1, 2 * size + 3])


def other_shape(rng, shape):
    shape = list(shape)
    axis = rng.randrange(len(shape)) if shape else None
    kind = rng.choice(["add", "drop", "size", "size", "scalar", "hollow"]) if shape else "add"
    if kind == "add":
        shape.insert(rng.randint(0, len(shape)), rng.choice([0, 1, 2]))
    elif kind == "drop":
        del shape[axis]
    elif kind == "size":
        shape[axis] = other_size(rng, shape[axis])
    elif kind == "hollow":
        shape[rng.randrange(len(shape))] = rng.choice(HUGE_SIZES)
        shape[axis] = 0
    return () if kind == "scalar" else tuple(shape)


def other_integer(rng, value):
    nearby = [value - 1, value + 1, -value, 2 * value]
    # NumPy would clip in floats, and round the largest int64 up.
    return int(min(max(rng.choice(rng.choice([INTEGERS, nearby])), INTEGERS[0]), INTEGERS[-1]))


def other_text(rng, text):
    at = rng.randrange(len(text) + 1)
    noise = rng.choice([b"\xff", b"\0", b"\x7f\xff\xff\xff", rng.randbytes(1), rng.randbytes(1)])
    overwritten = text[:at] + noise + text[at + len(noise) :]
    return rng.choice([b"", text[:at], text[at:], text + text, overwritten, overwritten])


def other_element(rng, value, dtype):
    if dtype.kind == "O":
        return other_text(rng, tf.compat.as_bytes(value))
    if dtype.kind == "b":
        return not value
    if dtype.kind in "iu":
        return min(max(other_integer(rng, int(value)), np.iinfo(dtype).min), np.iinfo(dtype).max)
    return rng.choice(FLOATS)


def spoil_shape(rng, _node, inputs):
    name = rng.choice(list(inputs))
    inputs[name] = refill(inputs[name], other_shape(rng, inputs[name].shape))
    return f"{name} has shape {inputs[name].shape}"


def spoil_shapes_alike(rng, _node, inputs):
    """Gets past the checks that inputs agree with each other."""
    sizes = sorted({size for array in inputs.values() for size in array.shape}) or [1]
    changes = {size: other_size(rng, size) for size in [rng.choice(sizes)]}
    if 0 in changes.values() and rng.random() < 0.3:
        changes.setdefault(rng.choice(sizes), rng.choice(HUGE_SIZES))
    for name, array in inputs.items():
        inputs[name] = refill(array, tuple(changes.get(size, size) for size in array.shape))
    return f"sizes change as {changes}"


def spoil_elements(rng, _node, inputs):
    # Indices, sizes and encoded data lead a kernel astray more often than floats do.
    weights = [4 if array.dtype.kind in "iuO" else 1 for array in inputs.values()]
    (name,) = rng.choices(list(inputs), weights)
    array = inputs[name] = inputs[name].copy()
    if array.size == 0:
        return "nothing"
    at = rng.randrange(array.size)
    value = other_element(rng, array.flat[at], array.dtype)
    where = slice(None) if rng.random() < 0.25 else slice(at, at + 1)
    array.reshape(-1)[where] = value
    return f"{name}.flat[{where.start}:{where.stop}] = {value!r:.200}"


def spoil_list(rng, items, other):
    at = rng.randrange(len(items)) if items else None
    kind = rng.choice(["drop", "repeat", "change", "change", "change"])
    if at is None:
        return
    if kind == "drop":
        del items[at:]
    elif kind == "repeat":
        items.extend(list(items[at:]))
    else:
        items[at] = other(items[at])


def spoil_attribute(rng, node, _inputs):
    declared = [attr for attr in op_def_registry.get(node.op).attr if "func" not in attr.type]
    if not declared:
        return "nothing"
    attr = rng.choice(declared)
    value = node.attr[attr.name]
    choices = list(attr.allowed_values.list.s)
    others = {
        "i": lambda old: other_integer(rng, old),
        "f": lambda _: rng.choice(FLOATS),
        "b": lambda old: not old,
        "s": lambda old: rng.choice(choices) if choices else other_text(rng, old),
        "type": lambda _: rng.choice(DTYPES).as_datatype_enum,
    }
    kind = value.WhichOneof("value")
    if kind in others:
        setattr(value, kind, others[kind](getattr(value, kind)))
    for field, items in value.list.ListFields():
        if field.name in others:
            spoil_list(rng, items, others[field.name])
    for shape in [value.shape] if kind == "shape" else value.list.shape:
        sizes = [dim.size for dim in shape.dim] or [1]
        spoil_list(rng, sizes, others["i"])
        shape.Clear()
        for size in sizes:
            shape.dim.add(size=size)
    return f"{attr.name} = {' '.join(str(value).split())}"


def mutate(rng, node, inputs):
    """Changes the NodeDef, or the dict of arrays, in one to three ways."""
    ways = [spoil_attribute]
    if inputs:
        ways += [spoil_shape, spoil_shapes_alike, spoil_elements, spoil_elements]
    with np.errstate(all="ignore"):
        return [rng.choice(ways)(rng, node, inputs) for _ in range(rng.choice([1, 1, 2, 3]))]
