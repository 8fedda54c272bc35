"""Names unnamed variables and tables after the Python variables that hold them."""

import collections
import functools
import inspect
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

# A function may also refer to large data, which is not worth searching.
_MOST_STEPS = 10
_MOST_ITEMS = 1000
_MOST_OBJECTS = 50_000


def find(function: object) -> dict[int, str]:
    """Maps each handle's id to the shortest path from the function to that resource."""
    names: dict[int, str] = {}
    seen = {id(function): function}
    pending = collections.deque[tuple[Any, tuple[str, ...], int]]([(function, (), 0)])
    while pending:
        value, path, steps = pending.popleft()
        if isinstance(value, tf.random.Generator):
            value = value.state
        if isinstance(value, tf.Variable):
            names.setdefault(id(value.handle), "/".join(path))
        elif isinstance(value, tf.saved_model.experimental.TrackableResource):
            names.setdefault(id(value._resource_handle), "/".join(path))
        elif steps < _MOST_STEPS and len(seen) < _MOST_OBJECTS:
            for key, member in itertools.islice(_members(value), _MOST_ITEMS):
                if id(member) not in seen:
                    seen[id(member)] = member
                    # A called function leads to variables but does not own them, so its name is
                    # left out of the path.
                    is_way = key is None or _is_function(member)
                    pending.append((member, path if is_way else (*path, str(key)), steps + 1))
    return names


def _is_function(value: object) -> bool:
    return inspect.isroutine(value) or isinstance(value, tf.types.experimental.Callable)


def _members(value: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(value, tf.types.experimental.Callable):
        return [(None, getattr(value, "python_function", None))]
    if inspect.isroutine(value) and hasattr(value, "__wrapped__"):
        return [(None, value.__wrapped__)]
    if isinstance(value, functools.partial):
        return [(None, value.func), *enumerate(value.args), *value.keywords.items()]
    if inspect.ismethod(value):
        owner: Any = value.__self__
        # A method under tf.function is bound to a weak stand-in for its object.
        is_stand_in = type(owner).__name__ == "TfMethodTarget"
        return [(None, owner.target if is_stand_in else owner), (None, value.__func__)]
    if inspect.isfunction(value):
        return _variables_used_by(value)
    if isinstance(value, Mapping):
        return ((key, item) for key, item in value.items() if isinstance(key, str | int))
    if isinstance(value, list | tuple):
        return enumerate(value)
    if inspect.ismodule(value) or inspect.isclass(value):
        return []
    fields = getattr(value, "__dict__", {})
    return [(key, item) for key, item in fields.items() if not key.startswith(("_self_", "_tf_"))]


def _variables_used_by(function: Any) -> list[tuple[str, Any]]:
    try:
        variables = inspect.getclosurevars(function)
    except ValueError:
        # A closure variable has no value yet.
        return []
    # Globals come in the order of a set, which differs between processes.
    return sorted({**variables.globals, **variables.nonlocals}.items(), key=lambda item: item[0])
