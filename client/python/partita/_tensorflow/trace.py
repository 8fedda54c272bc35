"""Traces a Python callable into a function of flat, named tensors."""

import contextlib
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from .. import _structure
from .._errors import InvalidArgumentError
from .._names import unique
from .._signature import LAYOUT_ATTRIBUTE, Layout, Parameter
from .._structure import Path
from . import captures, examples
from .library import Argument, export_library


class Trace:
    def __init__(
        self,
        function: Callable[..., Any],
        example_inputs: Any,
        example_kwargs: Mapping[str, Any],
        name: str | None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"register takes a function or a model, not {type(function).__name__}")
        self.name = name or _default_name(function)
        self._function = function
        self._taken: set[str] = set()
        self._examples: dict[str, Any] = {}
        args, kwargs = examples.complete(function, example_inputs, example_kwargs)
        positional = zip(examples.parameter_names(function, args, kwargs), args, strict=True)
        self._parameters = [
            *(self._parameter(key, value, keyword_only=False) for key, value in positional),
            *(self._parameter(key, value, keyword_only=True) for key, value in kwargs.items()),
        ]
        self._concrete = self._trace_for_any_batch()
        self.states = captures.states_of(self._concrete, function)

    def export(self, stored_names: Sequence[str]) -> bytes:
        arguments = [Argument(name, shape=spec.shape) for name, spec in self._specs.items()]
        taken = {*self._taken, *self._outputs}
        bound = {}
        for state, stored in zip(self.states, stored_names, strict=True):
            name = unique(_identifier(state.name), taken)
            taken.add(name)
            bound[id(state.handle)] = Argument(name, variable=stored, state=state)
        for tensor in self._concrete.captured_inputs:
            arguments.append(bound.get(id(tensor)) or Argument("", constant=tensor))
        pairs = zip(self.states, stored_names, strict=True)
        layout = Layout(self._parameters, self._result, {state.name: name for state, name in pairs})
        return export_library(
            self._concrete,
            self.name,
            arguments,
            self._outputs,
            description=_summary(self._function),
            attributes={LAYOUT_ATTRIBUTE: layout.to_json()},
        )

    def _parameter(self, name: str, example: Any, *, keyword_only: bool) -> Parameter:
        def add_input(path: Path, leaf: Any) -> str:
            flat_name = unique(_identifier(*path), self._taken)
            self._taken.add(flat_name)
            self._examples[flat_name] = examples.leaf_of(path, leaf)
            return flat_name

        return Parameter(name, _structure.describe(example, (name,), add_input), keyword_only)

    def _trace_for_any_batch(self) -> Any:
        exact = {name: examples.spec_of(leaf) for name, leaf in self._examples.items()}
        relaxed = {name: examples.batch_spec_of(leaf) for name, leaf in self._examples.items()}
        # Trace the exact shapes first: a failed trace leaves its new variables with no value.
        concrete = self._trace(exact)
        if relaxed != exact:
            # Code that needs to know the sizes may fail in any way, and keeps the exact trace.
            with contextlib.suppress(Exception):
                concrete = self._trace(relaxed)
        return concrete

    def _trace(self, specs: dict[str, Any]) -> Any:
        traceable = _traceable(self._function)

        def flat(*tensors: Any) -> list[Any]:
            by_name = dict(zip(specs, tensors, strict=True))
            args, kwargs = [], {}
            for parameter in self._parameters:
                value = _structure.build(parameter.structure, by_name.__getitem__)
                if parameter.keyword_only:
                    kwargs[parameter.name] = value
                else:
                    args.append(value)
            if examples.takes_inputs_as_list(self._function, args):
                args = [args]
            return self._flatten_result(traceable(*args, **kwargs))

        concrete = tf.function(flat, autograph=False).get_concrete_function(*specs.values())
        self._specs = specs
        return concrete

    def _flatten_result(self, result: Any) -> list[Any]:
        outputs: dict[str, Any] = {}

        def add_output(path: Path, leaf: Any) -> str:
            is_labelled = len(path) > 1 and isinstance(path[1], str)
            wanted = _identifier(*(path[1:] if is_labelled else path))
            name = unique(wanted, {*self._taken, *outputs})
            outputs[name] = _output_tensor(path, leaf)
            return name

        self._result = _structure.describe(_without_composites(result), ("output",), add_output)
        self._outputs = list(outputs)
        return list(outputs.values())


def _traceable(function: Callable[..., Any]) -> Any:
    """Lets a plain function loop and branch on tensors, as under tf.function."""
    if isinstance(function, keras.Layer | tf.types.experimental.Callable):
        return function
    autograph = tf.__internal__.autograph
    return autograph.tf_convert(function, autograph.control_status_ctx(), user_requested=True)


def _without_composites(result: Any) -> Any:
    """Sparse and ragged tensors become dicts of their parts."""

    def parts(value: Any) -> Any:
        if isinstance(value, tf.SparseTensor):
            return {key: getattr(value, key) for key in ("indices", "values", "dense_shape")}
        if isinstance(value, tf.RaggedTensor):
            return {key: getattr(value, key) for key in ("flat_values", "nested_row_splits")}
        return None if isinstance(value, tf.Operation) else value

    return tf.nest.map_structure(parts, result)


def _output_tensor(path: Path, value: Any) -> Any:
    where = _structure.spell(path)
    try:
        tensor = tf.convert_to_tensor(value)
    except (TypeError, ValueError):
        raise InvalidArgumentError(f"{where} is a {type(value).__name__}, not a tensor") from None
    if tensor.dtype == tf.variant:
        raise InvalidArgumentError(f"{where} is a variant tensor, which cannot be sent")
    return tensor


def _identifier(*parts: str | int) -> str:
    """A name that TensorFlow allows for an argument."""
    name = re.sub(r"[^a-z0-9]+", "_", "_".join(map(str, parts)).lower()).strip("_")
    return name if name[:1].isalpha() else f"arg_{name}".rstrip("_")


def _default_name(function: Callable[..., Any]) -> str:
    name = function.name if isinstance(function, keras.Layer) else getattr(function, "__name__", "")
    if not name or name.startswith(("<", "__")):
        raise InvalidArgumentError("the function has no name of its own; pass name=")
    return str(name)


def _summary(function: Callable[..., Any]) -> str:
    source = getattr(function, "python_function", function)
    return (inspect.getdoc(source) or "").split("\n\n")[0] if inspect.isroutine(source) else ""
