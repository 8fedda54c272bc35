"""Puts a traced function on the daemon, in an order that loses nothing if it is refused."""

import uuid
from collections.abc import Callable, Sequence
from typing import Protocol

from . import _generated, _state
from ._channels import Compute, Steps
from ._errors import AlreadyExistsError, NotFoundError, UnimplementedError
from ._exchange import Exchange
from ._generated import Library
from ._names import StoredNames
from ._signature import Layout
from .v1 import partita_pb2 as pb


class Traced(Protocol):
    name: str
    states: list[_state.State]

    def export(self, stored_names: Sequence[str]) -> Library: ...


def deploy(
    exchange: Exchange,
    trace: Callable[[], Traced],
    stored_names: StoredNames,
    *,
    scope: str | None,
    replace: bool,
    overwrite: bool,
) -> Steps[pb.DescribeFunctionResponse]:
    traced: Traced = yield Compute(trace)
    name = traced.name
    old = yield from _find(exchange, name)
    inherited = Layout.of(old).variables if old is not None and scope is None else {}
    with stored_names.assign(traced.states, name if scope is None else scope, inherited) as names:
        library: Library = yield Compute(lambda: traced.export(names))
        description = yield from _try_out(exchange, name, library)
        # A damaged function has no fingerprint, and anyone may mend it.
        fingerprints = ("", description.function.fingerprint)
        is_replacement = old is not None and old.fingerprint not in fingerprints
        if is_replacement and not replace:
            raise AlreadyExistsError(
                f"container {exchange.options.container!r} has a different function named "
                f"{name!r}; pass replace=True, or another name"
            )
        stale = (yield from _generated.find(exchange, [name])) if is_replacement else {}
        yield from _state.upload(exchange, dict(zip(names, traced.states, strict=True)), overwrite)
        send = exchange.send_once if replace else exchange.send
        request = pb.RegisterFunctionsRequest(library_bytes=library.content, replace=replace)
        yield from send(request, pb.RegisterFunctionsResponse)
    yield from _generated.delete_if_unused(exchange, stale)
    return description


def _find(exchange: Exchange, name: str) -> Steps[pb.Function | None]:
    request = pb.DescribeFunctionRequest(name=name)
    try:
        return (yield from exchange.send(request, pb.DescribeFunctionResponse)).function
    except NotFoundError:
        return None


def _try_out(exchange: Exchange, name: str, library: Library) -> Steps[pb.DescribeFunctionResponse]:
    """Compiles it in a container of its own, so that a bad function cannot replace a good one."""
    container = f"trial_{uuid.uuid4().hex}"
    registration = pb.RegisterFunctionsRequest(container=container, library_bytes=library.content)
    request = pb.DescribeFunctionRequest(container=container, name=name)
    try:
        yield from exchange.send(registration, pb.RegisterFunctionsResponse)
        description = yield from exchange.send(request, pb.DescribeFunctionResponse)
    finally:
        yield from _generated.discard(exchange, library.names, container)
    if description.problem:
        raise UnimplementedError(f"Partita cannot run {name!r}: {description.problem}")
    return description
