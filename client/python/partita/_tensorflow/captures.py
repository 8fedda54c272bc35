"""Finds the variables and tables behind the handles that a trace captured."""

import gc
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from .._errors import FailedPreconditionError, UnimplementedError
from .._names import unique
from .._state import State, VariableState
from . import keras_names, python_names, tables

# TensorFlow's default names for variables and tables.
_DEFAULT_NAMES = {"", "Variable", "StateVar", "MutableHashTable", "MutableDenseHashTable"}


def states_of(concrete: Any, function: Callable[..., Any]) -> list[State]:
    captured = concrete.captured_inputs
    if any(tensor.dtype == tf.variant for tensor in captured):
        raise UnimplementedError(
            "the function captured a variant tensor, such as a dataset; pass its data as arguments"
        )
    handles = {id(tensor): tensor for tensor in captured if tensor.dtype == tf.resource}
    if not handles:
        return []
    # A handle has no reference to its variable or table, nor a variable to its layer, so search the
    # live objects for them.
    kinds = (tf.Variable, tf.saved_model.experimental.TrackableResource, *keras_names.OWNERS)
    alive = _instances_of(kinds)
    variables = _variables_of(concrete, alive)
    resources = {id(getattr(each, "_resource_handle", None)): each for each in alive}
    from_keras = keras_names.find(alive, set(handles))
    from_python = python_names.find(function)

    states: list[State] = []
    for key, handle in handles.items():
        if key in variables:
            state: State = _variable_state(variables[key], handle)
        elif key in resources and (table := tables.state_of(resources[key], handle)):
            state = table
        elif (orphan := _variable_from_handle(handle)) is not None:
            state = _variable_state(orphan, handle)
        else:
            raise UnimplementedError(
                "the function captured a resource that is neither a variable nor a lookup table, "
                "such as an iterator or a summary writer"
            )
        if key in from_keras:
            state.name, state.is_named = from_keras[key]
        elif state.name in _DEFAULT_NAMES:
            fallback = "variable" if isinstance(state, VariableState) else "table"
            state.name, state.is_named = from_python.get(key, fallback), False
        states.append(state)

    taken: set[str] = set()
    for state in states:
        if not state.is_constant:
            state.name = unique(state.name, taken)
            taken.add(state.name)
    return states


def _instances_of(kinds: tuple[type, ...]) -> list[Any]:
    objects = gc.get_objects()
    # isinstance would trigger lazy imports, and is slow for abstract classes.
    wanted = {kind for kind in set(map(type, objects)) if set(kinds).intersection(kind.__mro__)}
    return [each for each in objects if type(each) in wanted]


def _variables_of(concrete: Any, alive: Iterable[Any]) -> dict[int, Any]:
    """Maps handle ids to variables. The trace itself lists only the variables that it read."""
    # Skip the objects that assignments return: they have the variable's handle, but not its name.
    others = [x for x in alive if isinstance(x, tf.Variable) and not hasattr(x, "_parent_op")]
    by_handle = {id(getattr(variable, "_handle", None)): variable for variable in others}
    return by_handle | {id(variable.handle): variable for variable in concrete.variables}


def _variable_from_handle(handle: Any) -> Any:
    """Rebuilds a variable of which only the handle is left. Returns None for other resources."""
    described = getattr(getattr(handle, "_handle_data", None), "shape_and_type", ())
    if not described or not tf.raw_ops.VarIsInitializedOp(resource=handle):
        return None
    value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.as_dtype(described[0].dtype))
    return tf.Variable(value, shape=tf.TensorShape(described[0].shape))


def _variable_state(variable: Any, handle: Any) -> VariableState:
    if not variable.is_initialized():
        raise FailedPreconditionError(
            f"variable {variable.name!r} has no value, as after a trace that failed; make it again"
        )
    shape = variable.shape
    return VariableState(
        handle=handle,
        name=variable.name.removesuffix(":0"),
        is_named=True,
        dtype=variable.dtype.as_datatype_enum,
        shape=None if shape.rank is None else [-1 if size is None else size for size in shape],
        read=lambda: np.asarray(variable.numpy(), object if variable.dtype == tf.string else None),
    )
