"""Nested structures of tensors, described in JSON so that any process can rebuild them.

A description is one of:
    {"tensor": NAME}                 an input or output of the function
    {"constant": VALUE}              a JSON scalar, fixed when it was traced
    {"list": [ITEM, ...]}
    {"tuple": [ITEM, ...]}           with "name" and "fields" if it is a named tuple
    {"dict": [[KEY, ITEM], ...]}
"""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ._errors import InvalidArgumentError

Structure = dict[str, Any]
Path = tuple[str | int, ...]


@dataclasses.dataclass(frozen=True)
class Constant:
    """Marks a number or string that is not to be a tensor."""

    value: int | float | str


def describe(value: object, path: Path, name_leaf: Callable[[Path, Any], str]) -> Structure:
    if value is None or isinstance(value, bool):
        return {"constant": value}
    if isinstance(value, Constant):
        return {"constant": value.value}
    if isinstance(value, Mapping):
        if not all(isinstance(key, str | int) for key in value):
            raise InvalidArgumentError(f"the keys of {spell(path)} must be strings or integers")
        return {"dict": [[key, describe(value[key], (*path, key), name_leaf)] for key in value]}
    if not isinstance(value, list | tuple) or _is_literal_array(value):
        return {"tensor": name_leaf(path, value)}
    fields = getattr(value, "_fields", None)
    keys = fields or range(len(value))
    items = [describe(item, (*path, key), name_leaf) for key, item in zip(keys, value, strict=True)]
    if fields:
        return {"tuple": items, "name": type(value).__name__, "fields": list(fields)}
    return {"tuple" if isinstance(value, tuple) else "list": items}


def build(structure: Structure, leaf: Callable[[str], Any]) -> Any:
    match structure:
        case {"tensor": name}:
            return leaf(name)
        case {"constant": value}:
            return value
        case {"dict": entries}:
            return {key: build(item, leaf) for key, item in entries}
        case {"list": items}:
            return [build(item, leaf) for item in items]
        case {"tuple": items, "name": name, "fields": fields}:
            return _named_tuple(name, tuple(fields))(*(build(item, leaf) for item in items))
        case {"tuple": items}:
            return tuple(build(item, leaf) for item in items)
    raise ValueError(f"{structure!r:.60} describes no structure")


def tensor_names(structure: Structure) -> list[str]:
    names: list[str] = []
    build(structure, names.append)
    return names


def take_apart(structure: Structure, value: Any, path: Path) -> Iterator[tuple[str, Path, Any]]:
    """Yields each tensor's name, its path within `value`, and the object at that path."""
    match structure:
        case {"tensor": name}:
            yield name, path, value
        case {"constant": constant}:
            if type(value) is not type(constant) or value != constant:
                raise InvalidArgumentError(f"{spell(path)} was fixed as {constant!r} when traced")
        case {"dict": entries}:
            keys = [key for key, _ in entries]
            if not isinstance(value, Mapping) or set(value) != set(keys):
                given = list(value) if isinstance(value, Mapping) else type(value).__name__
                raise InvalidArgumentError(f"{spell(path)} must be a dict of {keys}, not {given}")
            for key, item in entries:
                yield from take_apart(item, value[key], (*path, key))
        case {"list": items} | {"tuple": items}:
            if not isinstance(value, list | tuple) or len(value) != len(items):
                raise InvalidArgumentError(f"{spell(path)} must be a list or tuple of {len(items)}")
            for index, item in enumerate(items):
                yield from take_apart(item, value[index], (*path, index))


def spell(path: Path) -> str:
    """Formats a path as Python would, such as batch['x'][0]."""
    return str(path[0]) + "".join(f"[{key!r}]" for key in path[1:])


def _is_literal_array(value: object) -> bool:
    """Lists of Python's own numbers or strings are one tensor, not many."""
    if not isinstance(value, list) or not value:
        return False
    scalars = (bool, int, float, complex, str, bytes)
    return all(type(item) in scalars or _is_literal_array(item) for item in value)


@functools.cache
def _named_tuple(name: str, fields: tuple[str, ...]) -> Callable[..., tuple[Any, ...]]:
    return collections.namedtuple(name, fields, rename=True)
