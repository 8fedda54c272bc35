"""Variables that an op reaches without naming them: through a dataset, a variant or a variable.

Each such access stands between plain ones, whose order and values a pass may think that it knows.
"""

import dataclasses

import tensorflow as tf

from . import state
from .builder import raw
from .control import DEEPEST, DIGEST_SIZE, conclude, digest, empty_digest


def plain_access(b, variable):
    state.access(b, variable, b.rng.randint(1, 2))


def mapped_dataset(b, variable, length):
    """Each element is the digest of some accesses. Also gives a list of its magnitude."""
    magnitudes = []

    def element(_):
        with b.nested(inherited=[]):
            state.access(b, variable, b.rng.randint(1, 3))
            summary, magnitude = digest(b, empty_digest(b))
            magnitudes.append(3 * magnitude)
            return summary

    # TensorFlow would otherwise prefetch, and so make accesses at times of its own.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return tf.data.Dataset.range(length).map(element).with_options(options), magnitudes


def consumed_dataset(b, variable):
    kind = b.rng.choice(["reduce", "reduce with accesses", "single element"])
    dataset, magnitudes = mapped_dataset(b, variable, 1 if kind == "single element" else 3)

    def add(total, element):
        with b.nested(inherited=[]):
            if kind == "reduce with accesses":
                plain_access(b, variable)
            total, magnitude = digest(b, total + element)
            magnitudes.append(magnitudes[0] + 3 * magnitude)
            return total

    plain_access(b, variable)
    with b.after_last_effect():
        if kind == "single element":
            summary = dataset.get_single_element()
        else:
            summary = dataset.reduce(empty_digest(b), add)
    conclude(b, summary, magnitudes)


def holder_of(b, dtype):
    with b.outermost():
        name = b.graph.unique_name("holder")
        return raw.VarHandleOp(dtype=dtype, shape=(), shared_name=name)


def kept_from_the_start(b, make):
    """Reads what an earlier call has stored, so that no later call sees where it came from."""
    with b.outermost(), b.nested(inherited=[]):
        tensor = make()
        holder = holder_of(b, tensor.dtype)
        b.preparations.append(raw.AssignVariableOp(resource=holder, value=tensor))
        # TensorFlow hangs if it closes a session in which a variable still holds an iterator.
        b.releases.append(raw.DestroyResourceOp(resource=holder))
    return raw.ReadVariableOp(resource=holder, dtype=tensor.dtype)


def iterator(b, variable):
    spec = {"output_types": [b.real], "output_shapes": [[DIGEST_SIZE]]}
    magnitudes = []

    def start():
        dataset, found = mapped_dataset(b, variable, 1_000_000)
        magnitudes.extend(found)
        handle = raw.AnonymousIteratorV3(**spec)
        b.effect(raw.MakeIterator, dataset=dataset._variant_tensor, iterator=handle)
        with b.after_last_effect():
            return tf.identity(handle)

    handle = kept_from_the_start(b, start) if b.chance(0.3) else start()
    for _ in range(b.rng.randint(1, 2)):
        plain_access(b, variable)
        with b.after_last_effect():
            (summary,) = raw.IteratorGetNext(iterator=handle, **spec)
        conclude(b, summary, magnitudes)


def in_optional(b, tensor):
    def unwrap(optional):
        spec = {"output_types": [tensor.dtype], "output_shapes": [[]]}
        return raw.OptionalGetValue(optional=optional, **spec)[0]

    return raw.OptionalFromValue(components=[tensor]), unwrap


def in_list(b, variant):
    """TensorFlow takes no bare handle from a list."""
    items = {"element_shape": -1, "element_dtype": tf.variant}
    empty = raw.EmptyTensorList(max_num_elements=-1, **items)

    def unwrap(full):
        if b.chance(0.5):
            return raw.TensorListGetItem(input_handle=full, index=0, **items)
        return raw.TensorListPopBack(input_handle=full, **items).tensor

    return raw.TensorListPushBack(input_handle=empty, tensor=variant), unwrap


def in_variable(b, tensor):
    holder = holder_of(b, tensor.dtype)
    b.effect(raw.AssignVariableOp, resource=holder, value=tensor)
    return holder, lambda handle: b.effect(raw.ReadVariableOp, resource=handle, dtype=tensor.dtype)


def hidden_handle(b, variable):
    unwrappers = []

    def wrapped():
        tensor = b.handle(variable)
        for _ in range(b.rng.randint(1, 3)):
            ways = [in_optional, in_variable, *[in_list] * 2 * (tensor.dtype == tf.variant)]
            tensor, unwrap = b.rng.choice(ways)(b, tensor)
            unwrappers.append(unwrap)
        with b.after_last_effect():
            return tf.identity(tensor)

    handle = kept_from_the_start(b, wrapped) if b.chance(0.4) else wrapped()
    for unwrap in reversed(unwrappers):
        handle = unwrap(handle)
    for _ in range(b.rng.randint(1, 2)):
        plain_access(b, variable)
        plain_access(b, dataclasses.replace(variable, handles=[handle, handle]))


def action(reach):
    def act(b):
        if not b.differentiating and len(b.scopes) < DEEPEST:
            variable = state.written_variable(b)
            reach(b, variable)
            plain_access(b, variable)

    return act


ACTIONS = {action(consumed_dataset): 2.5, action(iterator): 1, action(hidden_handle): 1.5}
