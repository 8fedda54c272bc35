"""Puts a traced function on the daemon with its variables and tables, in one commit."""

import contextlib
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from . import _generated, _upload
from ._channels import Compute, Steps
from ._errors import AlreadyExistsError, FailedPreconditionError, NotFoundError, UnimplementedError
from ._exchange import Exchange
from ._names import StoredNames
from ._signature import Layout
from ._state import State
from .v1 import partita_pb2 as pb

# An upload is lost if the daemon restarts, or if its container moves to another replica.
_UPLOAD_RETRIES = 2


class Traced(Protocol):
    name: str
    states: list[State]

    def export(self, stored_names: Sequence[str]) -> bytes:
        """Returns a serialized tensorflow.FunctionDefLibrary."""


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
        states = dict(zip(names, traced.states, strict=True))
        request = pb.DeployRequest(
            library_bytes=(yield Compute(lambda: traced.export(names))),
            resources=[state.requirement(stored) for stored, state in states.items()],
            replace=replace,
            overwrite=overwrite,
            describe=name,
        )
        try:
            for _ in range(_UPLOAD_RETRIES):
                with contextlib.suppress(NotFoundError):
                    return (yield from _attempt(exchange, request, states))
            return (yield from _attempt(exchange, request, states))
        except AlreadyExistsError:
            raise AlreadyExistsError(
                f"container {exchange.options.container!r} has a different function named "
                f"{name!r}; pass replace=True, or another name"
            ) from None
        except FailedPreconditionError as error:
            raise FailedPreconditionError(
                f"{error}; pass another scope, or overwrite=True to discard what is stored"
            ) from None


def _attempt(
    exchange: Exchange, request: pb.DeployRequest, states: Mapping[str, State]
) -> Steps[pb.DescribeFunctionResponse]:
    """Makes a dry run, stages the values that it asks for, and commits.

    The dry run also keeps a function that cannot run from replacing a good one.
    """
    name = request.describe
    request.dry_run = True
    plan = yield from exchange.send(request, pb.DeployResponse)
    if plan.description.problem:
        raise UnimplementedError(f"Partita cannot run {name!r}: {plan.description.problem}")
    if name in plan.functions.replaced:
        request.delete_if_unused[:] = yield from _generated.find(exchange, [name])
    request.dry_run, request.upload = False, uuid.uuid4().hex
    send = exchange.send_once if request.replace or request.overwrite else exchange.send
    try:
        yield from _upload.stage(exchange, request.upload, {n: states[n] for n in plan.uploaded})
        yield from send(request, pb.DeployResponse)
    except GeneratorExit:
        raise
    except BaseException:
        yield from _upload.discard(exchange, request.upload)
        raise
    return plan.description


def _find(exchange: Exchange, name: str) -> Steps[pb.Function | None]:
    request = pb.DescribeFunctionRequest(name=name)
    try:
        return (yield from exchange.send(request, pb.DescribeFunctionResponse)).function
    except NotFoundError:
        return None
