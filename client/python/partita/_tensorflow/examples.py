"""Derives the input signature for tracing a function from the caller's examples."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from .. import _structure, _tensors
from .._errors import InvalidArgumentError
from .._structure import Path


def complete(
    function: Callable[..., Any], inputs: Any, kwargs: Mapping[str, Any]
) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    """Returns the args and kwargs to trace with. A declared signature wins over the examples."""
    if isinstance(function, tf.types.experimental.ConcreteFunction):
        declared = tf.nest.map_structure(_keep_fixed, function.structured_input_signature)
        declared_args, declared_kwargs = declared
        return tuple(declared_args), declared_kwargs
    if (signature := getattr(function, "input_signature", None)) is not None:
        return tuple(signature), {}
    is_tuple_of_arguments = type(inputs) is tuple
    args = inputs if is_tuple_of_arguments else (inputs,)
    if not args and not kwargs and _model_inputs(function):
        args = (tf.nest.map_structure(_spec_of_keras_input, _input_structure(function)),)
    return args, kwargs


def takes_inputs_as_list(function: Callable[..., Any], args: Sequence[Any]) -> bool:
    """Whether these are the several inputs of a Keras model, which wants them as one argument."""
    return len(args) > 1 and len(_model_inputs(function)) == len(args)


def parameter_names(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[str]:
    """A name for each of `args`."""
    if takes_inputs_as_list(function, args):
        return [f"input_{index}" for index in range(len(args))]
    source = function.call if isinstance(function, keras.Layer) else function
    signature = inspect.signature(source)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(
            f"the examples do not fit the function: {error}; give several arguments as a tuple"
        ) from None
    names = []
    for name, value in bound.arguments.items():
        is_variadic = signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        names += [f"{name}_{index}" for index in range(len(value))] if is_variadic else [name]
    return names[: len(args)]


def leaf_of(path: Path, example: Any) -> Any:
    """Returns an example as a tf.TensorSpec or an array."""
    if isinstance(example, tf.TensorSpec):
        return example
    where = f"example {_structure.spell(path)}"
    is_composite = isinstance(example, tf.SparseTensor | tf.RaggedTensor | tf.TypeSpec)
    if is_composite:
        raise InvalidArgumentError(
            f"{where} is a {type(example).__name__}; take its parts, and join them in the function"
        )
    try:
        array = _tensors.as_array(example)
        # Refuses what no tensor can hold.
        _tensors.encode(array)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{where} is not a tensor: {error}") from None
    return array


def spec_of(leaf: Any) -> Any:
    if isinstance(leaf, tf.TensorSpec):
        return tf.TensorSpec(leaf.shape, leaf.dtype)
    return tf.TensorSpec(leaf.shape, tf.as_dtype(int(_tensors.dtype_of(leaf.dtype))))


def batch_spec_of(leaf: Any) -> Any:
    """Like `spec_of`, but leaves an array's first dimension unknown."""
    spec = spec_of(leaf)
    if isinstance(leaf, tf.TensorSpec) or leaf.ndim == 0:
        return spec
    return tf.TensorSpec([None, *leaf.shape[1:]], spec.dtype)


def _keep_fixed(leaf: Any) -> Any:
    """Marks Python values as constants, since a concrete function has them built in."""
    return _structure.Constant(leaf) if isinstance(leaf, int | float | str) else leaf


def _model_inputs(function: Callable[..., Any]) -> list[Any]:
    inputs = getattr(function, "inputs", None) if isinstance(function, keras.Model) else None
    return inputs or []


def _input_structure(model: Any) -> Any:
    return model.inputs[0] if isinstance(model, keras.Sequential) else model.input


def _spec_of_keras_input(tensor: Any) -> Any:
    return tf.TensorSpec(tensor.shape, tensor.dtype)
