"""Names the functions that are made for another one, and deletes them when it goes."""

import contextlib
import dataclasses
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence

from ._channels import Steps
from ._errors import FailedPreconditionError, NotFoundError, PartitaError
from ._exchange import Exchange
from .v1 import partita_pb2 as pb


@dataclasses.dataclass(frozen=True)
class Library:
    # A tensorflow.FunctionDefLibrary.
    content: bytes
    names: list[str]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def callee_name(owner: str, stem: str, content: bytes) -> str:
    return f"{owner}__{stem}_{digest(content)}"


def derivative_prefix(function: pb.Function, inputs: list[str], outputs: list[str]) -> str:
    """Differs for each choice, so that callers cannot replace each other's derivatives."""
    content = repr((function.fingerprint, inputs, outputs)).encode()
    return f"{function.name}__d_{digest(content)}"


def find(exchange: Exchange, owners: Sequence[str]) -> Steps[dict[str, list[str]]]:
    """The owners' derivatives and all that was made for either, each with what it calls."""
    listing = yield from exchange.send(pb.ListFunctionsRequest(), pb.ListFunctionsResponse)
    owner = "|".join(map(re.escape, owners))
    derivative = re.compile(rf"({owner})__d_[0-9a-f]{{12}}_(forward|backward|gradient)")
    callee = re.compile(rf"({owner})__\w+_[0-9a-f]{{12}}")
    calls: dict[str, list[str]] = {}
    yield from _add_reachable(exchange, owners, calls)
    # The owners may also call functions that someone registered for their own sake.
    others = {name for name in calls if not callee.fullmatch(name)}
    derivatives = [each.name for each in listing.functions if derivative.fullmatch(each.name)]
    yield from _add_reachable(exchange, derivatives, calls)
    return {name: callees for name, callees in calls.items() if name not in others}


def with_callers(names: Iterable[str], calls: Mapping[str, list[str]]) -> set[str]:
    found = set(names)
    while more := {name for name in calls if name not in found and found.intersection(calls[name])}:
        found |= more
    return found


def delete_if_unused(exchange: Exchange, calls: Mapping[str, list[str]]) -> Steps[None]:
    """The daemon refuses to delete those that are still called, so callers go first."""
    for name in sorted(calls, key=lambda name: len(with_callers([name], calls))):
        request = pb.DeleteFunctionsRequest(names=[name])
        with contextlib.suppress(FailedPreconditionError, NotFoundError):
            yield from exchange.send(request, pb.DeleteFunctionsResponse)


def discard(exchange: Exchange, names: Iterable[str], container: str = "") -> Steps[None]:
    """Deletes temporary functions, without hiding an error that is on its way to the caller."""
    request = pb.DeleteFunctionsRequest(container=container, names=names)
    with contextlib.suppress(PartitaError):
        yield from exchange.for_cleanup().send(request, pb.DeleteFunctionsResponse)


def _add_reachable(
    exchange: Exchange, roots: Iterable[str], calls: dict[str, list[str]]
) -> Steps[None]:
    pending = list(roots)
    while pending:
        name = pending.pop()
        if name not in calls:
            request = pb.DescribeFunctionRequest(name=name)
            calls[name] = list(
                (yield from exchange.send(request, pb.DescribeFunctionResponse)).callees
            )
            pending += calls[name]
