"""Names Keras variables by their place in their model.

Keras's own paths count every layer that the process has made, so a model's first Dense may be
dense_7. Here default names count only within their parent.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from .._names import unique

OWNERS = (keras.Layer, keras.Optimizer, keras.Metric, keras.random.SeedGenerator)


def find(alive: Sequence[Any], handles: set[int]) -> dict[int, tuple[str, bool]]:
    """Maps each handle's id to its variable's path, and whether its model was given a name."""
    owners = [each for each in alive if isinstance(each, OWNERS) and hasattr(each, "name")]
    # A Sequential model keeps a second model of the same layers.
    twins = {id(vars(owner).get("_functional")) for owner in owners}
    contents = [(owner, dict(_walk(owner))) for owner in owners if id(owner) not in twins]
    contents = [(owner, paths) for owner, paths in contents if handles & paths.keys()]

    names: dict[int, tuple[str, bool]] = {}
    labels: set[str] = set()
    # Optimizers come last, because their slots are named after the weights.
    for are_optimizers in (False, True):
        group = [
            each for each in contents if isinstance(each[0], keras.Optimizer) == are_optimizers
        ]
        for root, paths in _roots(group, handles):
            label = unique(_label(root), labels)
            labels.add(label)
            for key, path in paths.items():
                place = _slot_path(root, path, names) if are_optimizers else path
                names.setdefault(key, (f"{label}/{place}", _has_chosen_name(root)))
    return names


def _roots(
    candidates: list[tuple[Any, dict[int, str]]], handles: set[int]
) -> list[tuple[Any, dict[int, str]]]:
    """The fewest and smallest owners that hold the handles, in the order they were made."""

    def merit(candidate: tuple[Any, dict[int, str]]) -> tuple[int, bool, int, str]:
        owner, paths = candidate
        return len(left & paths.keys()), isinstance(owner, keras.Model), -len(paths), _label(owner)

    left = {key for _, paths in candidates for key in paths} & handles
    roots = []
    while left:
        roots.append(max(candidates, key=merit))
        left -= roots[-1][1].keys()
    return sorted(roots, key=lambda root: (len(root[0].name), root[0].name))


def _walk(owner: Any) -> Iterator[tuple[int, str]]:
    """The id of each variable's handle, and its path below the owner."""
    fields = vars(owner)
    if isinstance(owner, keras.random.SeedGenerator):
        variables = {"state": fields["state"]} if "state" in fields else {}
    else:
        lists = ("_trainable_variables", "_non_trainable_variables")
        variables = {}
        for field in lists if isinstance(owner, keras.Layer) else ("_variables",):
            for variable in fields.get(field, ()):
                name = re.sub(r"^variable_\d+$", "variable", variable.name)
                variables[unique(name, variables)] = variable
    for name, variable in variables.items():
        if (value := getattr(variable, "_value", None)) is not None:
            yield id(value.handle), name

    labels: set[str] = set()
    for field in ("_layers", "_metrics", "_seed_generators"):
        for child in fields.get(field, ()):
            if child is fields.get("_functional"):
                continue
            label = unique(_label(child), labels)
            labels.add(label)
            yield from ((key, f"{label}/{path}") for key, path in _walk(child))


def _slot_path(optimizer: Any, name: str, names: dict[int, tuple[str, bool]]) -> str:
    """Keras starts a slot's name with its weight's path."""
    weights = [each for each in optimizer._trainable_variables if isinstance(each, keras.Variable)]
    for weight in sorted(weights, key=lambda weight: -len(weight.path)):
        prefix = weight.path.replace("/", "_") + "_"
        if name.startswith(prefix) and id(weight.handle) in names:
            return f"{names[id(weight.handle)][0]}/{name.removeprefix(prefix)}"
    return name


def _label(owner: Any) -> str:
    name: str = owner.name
    return name if _has_chosen_name(owner) else re.sub(r"_\d+$", "", name)


def _has_chosen_name(owner: Any) -> bool:
    """A default name is the class's in snake case, perhaps with a number."""
    stem = re.sub(r"_\d+$", "", owner.name)
    return stem.replace("_", "").lower() != type(owner).__name__.replace("_", "").lower()
