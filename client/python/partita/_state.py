"""What a function captured, and how it gets into a container."""

import dataclasses
import uuid
from collections.abc import Callable, Mapping, Sequence

from . import _calls, _generated, _tensors
from ._channels import Compute, Steps
from ._errors import FailedPreconditionError
from ._exchange import Exchange
from ._generated import Library
from ._signature import fits
from .v1 import partita_pb2 as pb


@dataclasses.dataclass(kw_only=True)
class State:
    # TensorFlow's handle, whose identity is that of the variable or table.
    handle: object
    # Unique within the function.
    name: str
    # Whether its author chose that name.
    is_named: bool
    # Then its name is made from its content, and needs no scope.
    is_constant: bool = False


@dataclasses.dataclass(kw_only=True)
class VariableState(State):
    dtype: pb.DataType
    # With -1 for a size that may change, or None if the rank may.
    shape: list[int] | None
    read: Callable[[], _tensors.Array]


@dataclasses.dataclass(kw_only=True)
class TableState(State):
    keys: _tensors.Array
    values: _tensors.Array
    # (function name, table name, overwrite) -> a library with that function, of (keys, values)
    make_loader: Callable[[str, str, bool], Library]


def upload(exchange: Exchange, states: Mapping[str, State], overwrite: bool) -> Steps[None]:
    """Stores those that are missing. If one that is kept does not fit, it stores none."""
    listing = yield from exchange.send(pb.ListVariablesRequest(), pb.ListVariablesResponse)
    stored = {variable.name: variable for variable in listing.variables}
    for name, state in states.items():
        if name in stored and not overwrite:
            _check_fit(state, stored[name])
    for name, state in states.items():
        existing = stored.get(name)
        if existing is not None and not overwrite:
            continue
        if existing is not None and not _is_same_kind(state, existing):
            request = pb.DeleteVariableRequest(name=name)
            yield from exchange.send_once(request, pb.DeleteVariableResponse)
            existing = None
        if isinstance(state, VariableState):
            yield from _upload_variable(exchange, name, state, existing is not None)
        elif isinstance(state, TableState):
            yield from _upload_table(exchange, name, state, existing is not None)


def _is_same_kind(state: State, stored: pb.Variable) -> bool:
    if isinstance(state, VariableState):
        return stored.kind == "variable" and stored.dtype == state.dtype
    return stored.kind == "table"


def _check_fit(state: State, stored: pb.Variable) -> None:
    shape = state.shape if isinstance(state, VariableState) else None
    if _is_same_kind(state, stored) and (shape is None or fits(stored.shape, shape)):
        return
    has = _spell(stored.dtype, stored.shape) if stored.kind == "variable" else f"a {stored.kind}"
    needs = _spell(state.dtype, shape) if isinstance(state, VariableState) else "a table"
    raise FailedPreconditionError(
        f"{stored.name!r} is stored as {has}, but the function needs {needs}; "
        "pass another scope, or overwrite=True to discard what is stored"
    )


def _spell(dtype: pb.DataType, shape: Sequence[int] | None) -> str:
    return _tensors.dtype_name(dtype) + ("" if shape is None else str(list(shape)))


def _upload_variable(
    exchange: Exchange, name: str, state: VariableState, exists: bool
) -> Steps[None]:
    value = _tensors.encode(state.read(), state.dtype)
    if exists:
        assignment = pb.AssignVariableRequest(name=name, value=value, reshape=True)
        yield from exchange.send_once(assignment, pb.AssignVariableResponse)
    else:
        creation = pb.CreateVariableRequest(name=name, value=value, if_absent=True)
        yield from exchange.send(creation, pb.CreateVariableResponse)


def _upload_table(exchange: Exchange, name: str, state: TableState, exists: bool) -> Steps[None]:
    """Only a function can write to a table, so one is registered for the purpose."""
    loader = f"load_table_{uuid.uuid4().hex}"
    library: Library = yield Compute(lambda: state.make_loader(loader, name, exists))
    args = [pb.Value(tensor=_tensors.encode(part)) for part in (state.keys, state.values)]
    request = pb.RegisterFunctionsRequest(library_bytes=library.content)
    try:
        yield from exchange.send(request, pb.RegisterFunctionsResponse)
        yield from _calls.run(exchange, pb.Function(name=loader), args, repeatable=True)
    finally:
        yield from _generated.discard(exchange, library.names)
