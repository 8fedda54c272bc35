"""Turns a concrete function into a library that is the same in every process.

TensorFlow numbers functions and captures from a counter. With those names, two programs' functions
would clash in a container, and registering the same function again would look like a change.
"""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import function_pb2

from .. import _generated
from .._names import unique
from .._state import State, VariableState

_VARIABLE_ATTRIBUTE = "_partita_variable"


@dataclasses.dataclass(frozen=True)
class Argument:
    """What an input of the concrete function becomes: a tensor, a bound resource or a constant."""

    name: str
    shape: Any = None
    variable: str = ""
    state: State | None = None
    constant: Any = None


def export_library(
    concrete: Any,
    name: str,
    arguments: Sequence[Argument],
    outputs: Sequence[str],
    *,
    description: str,
    attributes: Mapping[str, str],
) -> bytes:
    function = function_pb2.FunctionDef()
    function.CopyFrom(concrete.function_def)
    function.signature.name = name
    function.signature.description = description
    callees = _Callees(name, concrete.graph.as_graph_def().library)
    callees.adopt_those_of(function)
    _drop_annotations(function)
    _bind_inputs(function, arguments)
    _rename_outputs(function, outputs)
    for key, text in attributes.items():
        function.attr[key].s = text.encode()
    library = callees.library
    library.function.append(function)
    return bytes(library.SerializeToString())


class _Callees:
    """Copies the functions that are reached, each named by its content."""

    def __init__(self, owner: str, source: Any) -> None:
        self.library = function_pb2.FunctionDefLibrary()
        self._owner = owner
        self._source = {function.signature.name: function for function in source.function}
        self._gradients = {each.function_name: each.gradient_func for each in source.gradient}
        self._new_names: dict[str, str] = {}

    def adopt_those_of(self, function: Any) -> None:
        for node in function.node_def:
            if node.op in self._source:
                node.op = self._adopt(node.op)
            for reference in _function_references(node):
                if reference.name in self._source:
                    reference.name = self._adopt(reference.name)

    def _adopt(self, name: str) -> str:
        if name in self._new_names:
            return self._new_names[name]
        function = self._source[name]
        self.adopt_those_of(function)
        _drop_annotations(function)
        count = len(function.signature.input_arg)
        _bind_inputs(function, [Argument(f"arg_{index}") for index in range(count)])
        # A node that calls it as an op refers to its outputs by name, so those stay.
        gradient = self._adopt(self._gradients[name]) if name in self._gradients else ""
        function.signature.name = ""
        content = function.SerializeToString(deterministic=True) + gradient.encode()
        stem = re.sub(r"\W", "_", re.sub(r"^__inference_|(_\d+)+$", "", name))
        new_name = function.signature.name = _generated.callee_name(self._owner, stem, content)
        if new_name not in self._new_names.values():
            self.library.function.append(function)
            if gradient:
                self.library.gradient.add(function_name=new_name, gradient_func=gradient)
        self._new_names[name] = new_name
        return new_name


def _function_references(node: Any) -> Iterator[Any]:
    for value in node.attr.values():
        if value.HasField("func"):
            yield value.func
        elif value.HasField("list"):
            yield from value.list.func


def _drop_annotations(function: Any) -> None:
    """Drops attributes meant for TensorFlow's own passes. Some of them differ between processes."""
    function.ClearField("attr")
    function.ClearField("arg_attr")
    function.ClearField("resource_arg_unique_id")
    for node in function.node_def:
        node.ClearField("experimental_debug_info")
        for key in [key for key in node.attr if key.startswith("_")]:
            if key == "_gradient_op_type":
                node.attr[key].s = re.sub(rb"-\d+$", b"", node.attr[key].s)
            else:
                del node.attr[key]


def _bind_inputs(function: Any, arguments: Sequence[Argument]) -> None:
    _rename_nodes_apart(function, {argument.name for argument in arguments})
    taken = {node.name for node in function.node_def} | {argument.name for argument in arguments}
    old_inputs = list(function.signature.input_arg)
    function.signature.ClearField("input_arg")
    sources = {}
    for old, argument in zip(old_inputs, arguments, strict=True):
        if argument.constant is None:
            _add_input(function, old.type, argument)
            name = sources[old.name] = argument.name
        else:
            name = unique("captured", taken)
            taken.add(name)
            node = function.node_def.add(name=name, op="Const")
            node.attr["dtype"].type = old.type
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(argument.constant))
            sources[old.name] = f"{name}:output:0"
        sources[f"^{old.name}"] = f"^{name}"
    for node in function.node_def:
        node.input[:] = [sources.get(source, source) for source in node.input]
    for output, source in list(function.ret.items()):
        function.ret[output] = sources.get(source, source)


def _add_input(function: Any, dtype: int, argument: Argument) -> None:
    position = len(function.signature.input_arg)
    arg = function.signature.input_arg.add(name=argument.name, type=dtype)
    if argument.shape is not None:
        shapes = function.arg_attr[position].attr["_output_shapes"].list.shape
        shapes.append(argument.shape.as_proto())
    if argument.variable:
        function.arg_attr[position].attr[_VARIABLE_ATTRIBUTE].s = argument.variable.encode()
    if isinstance(state := argument.state, VariableState):
        sizes = None if state.shape is None else [None if n < 0 else n for n in state.shape]
        arg.handle_data.add(dtype=state.dtype, shape=tf.TensorShape(sizes).as_proto())


def _rename_nodes_apart(function: Any, reserved: set[str]) -> None:
    """Renames the nodes that have a reserved name, since nodes and inputs share a namespace."""
    old_inputs = {arg.name for arg in function.signature.input_arg}
    taken = reserved | old_inputs | {node.name for node in function.node_def}
    renamed = {}
    for node in function.node_def:
        if node.name in reserved:
            renamed[node.name] = unique(node.name, taken)
            node.name = renamed[node.name]
            taken.add(node.name)

    def follow(source: str) -> str:
        name = source.removeprefix("^").split(":")[0]
        return source.replace(name, renamed.get(name, name), 1)

    for node in function.node_def:
        node.input[:] = [follow(source) for source in node.input]
    for sources in (function.ret, function.control_ret):
        for output, source in list(sources.items()):
            sources[output] = follow(source)


def _rename_outputs(function: Any, names: Sequence[str]) -> None:
    sources = dict(function.ret)
    function.ClearField("ret")
    for arg, name in zip(function.signature.output_arg, names, strict=True):
        function.ret[name] = sources[arg.name]
        arg.name = name
