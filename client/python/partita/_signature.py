"""How Python arguments and results correspond to a function's flat inputs and outputs."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from . import _structure, _tensors
from ._errors import FailedPreconditionError, InvalidArgumentError
from ._structure import Path, Structure
from .v1 import partita_pb2 as pb

LAYOUT_ATTRIBUTE = "_partita_python"
_LAYOUT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    structure: Structure
    keyword_only: bool = False


@dataclasses.dataclass(frozen=True)
class Layout:
    """A function's Python structure, which `register` stores in an attribute for its callers."""

    parameters: list[Parameter]
    result: Structure
    # The stored name of each variable and table, by the name that it has within the function.
    variables: dict[str, str]

    def to_json(self) -> str:
        return json.dumps({"version": _LAYOUT_VERSION, **dataclasses.asdict(self)})

    @staticmethod
    def of(function: pb.Function) -> "Layout":
        if LAYOUT_ATTRIBUTE not in function.attributes:
            return _flat_layout(function)
        try:
            return _parse_layout(function)
        except (ValueError, TypeError, KeyError) as error:
            raise FailedPreconditionError(
                f"the attribute {LAYOUT_ATTRIBUTE} of function {function.name!r} cannot be read: "
                f"{error!r}"
            ) from None


def _flat_layout(function: pb.Function) -> Layout:
    parameters = [Parameter(arg.name, {"tensor": arg.name}) for arg in function.inputs]
    results: list[Structure] = [{"tensor": arg.name} for arg in function.outputs]
    if len(results) > 1:
        return Layout(parameters, {"tuple": results}, {})
    return Layout(parameters, results[0] if results else {"constant": None}, {})


def _parse_layout(function: pb.Function) -> Layout:
    fields = json.loads(function.attributes[LAYOUT_ATTRIBUTE])
    if fields["version"] != _LAYOUT_VERSION:
        raise ValueError(f"version {fields['version']} needs a newer partita package")
    parameters = [Parameter(**parameter) for parameter in fields["parameters"]]
    inputs = [name for each in parameters for name in _structure.tensor_names(each.structure)]
    if inputs != [arg.name for arg in function.inputs if not arg.default_variable]:
        raise ValueError("it lists other inputs than the function has")
    if _structure.tensor_names(fields["result"]) != [arg.name for arg in function.outputs]:
        raise ValueError("it lists other outputs than the function has")
    return Layout(parameters, fields["result"], dict(fields["variables"]))


class Signature:
    def __init__(self, function: pb.Function) -> None:
        self.function = function
        self.layout = Layout.of(function)
        self._inputs = {arg.name: arg for arg in function.inputs}

    def __str__(self) -> str:
        names = ", ".join(parameter.name for parameter in self.layout.parameters)
        return f"{self.function.name}({names})"

    def encode(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, pb.Value]:
        """Returns the values by input name. Inputs with a default variable may be absent."""
        given = self._bind(args, kwargs)
        values = {}
        for parameter in self.layout.parameters:
            structure = parameter.structure
            if parameter.name in given:
                leaves = _structure.take_apart(structure, given[parameter.name], (parameter.name,))
                for name, path, leaf in leaves:
                    values[name] = encode_argument(self._inputs[name], path, leaf)
            elif not all(
                self._inputs[name].default_variable for name in _structure.tensor_names(structure)
            ):
                raise TypeError(f"{self} is missing the argument {parameter.name!r}")
        return values

    def decode(self, results: Sequence[pb.Value]) -> Any:
        by_name = {
            output.name: result.variable or _tensors.decode(result.tensor)
            for output, result in zip(self.function.outputs, results, strict=True)
        }
        return _structure.build(self.layout.result, by_name.__getitem__)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        parameters = self.layout.parameters
        positional = [parameter.name for parameter in parameters if not parameter.keyword_only]
        if len(args) > len(positional):
            raise TypeError(
                f"{self} takes {len(positional)} arguments by position, not {len(args)}"
            )
        given = dict(zip(positional, args, strict=False))
        for name in kwargs:
            if name in given:
                raise TypeError(f"{self} got the argument {name!r} twice")
            if all(name != parameter.name for parameter in parameters):
                raise TypeError(f"{self} has no argument {name!r}")
        return {**given, **kwargs}


def encode_argument(parameter: pb.Parameter, path: Path, value: object) -> pb.Value:
    try:
        if parameter.dtype != pb.RESOURCE:
            tensor = _tensors.encode(value, parameter.dtype)
            _check_shape(parameter, tensor.shape)
            return pb.Value(name=parameter.name, tensor=tensor)
        if not isinstance(value, str):
            raise InvalidArgumentError("it must be the name of a variable or table")
        return pb.Value(name=parameter.name, variable=value)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"argument {_structure.spell(path)}: {error}") from None


def _check_shape(parameter: pb.Parameter, shape: Sequence[int]) -> None:
    """A trace may have sizes built into it, and would give wrong results for others."""
    sizes = parameter.shape.sizes
    if not parameter.HasField("shape") or _fits(shape, sizes):
        return
    traced = [None if size < 0 else size for size in sizes]
    raise InvalidArgumentError(f"it has shape {list(shape)}, but the function takes {traced}")


def _fits(shape: Sequence[int], sizes: Sequence[int]) -> bool:
    """A size of -1 stands for any."""
    return len(shape) == len(sizes) and all(
        size in (-1, actual) for actual, size in zip(shape, sizes, strict=True)
    )
