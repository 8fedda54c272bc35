"""Names the callees and derivatives that are generated for a function, their owner.

The names let them be found again when the owner is deleted or replaced.
"""

import contextlib
import hashlib
import re
from collections.abc import Iterable, Sequence

from ._channels import Steps
from ._errors import NotFoundError
from ._exchange import Exchange
from .v1 import partita_pb2 as pb


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def callee_name(owner: str, stem: str, content: bytes) -> str:
    return f"{owner}__{stem}_{digest(content)}"


def derivative_prefix(function: pb.Function, inputs: list[str], outputs: list[str]) -> str:
    """Depends on the inputs and outputs, so callers cannot replace each other's derivatives."""
    content = repr((function.fingerprint, inputs, outputs)).encode()
    return f"{function.name}__d_{digest(content)}"


def find(exchange: Exchange, owners: Sequence[str]) -> Steps[list[str]]:
    """Returns the owners' derivatives, and the generated callees of both."""
    owner = "|".join(map(re.escape, owners))
    derivative = re.compile(rf"({owner})__d_[0-9a-f]{{12}}_(forward|backward|gradient)")
    callee = re.compile(rf"({owner})__\w+_[0-9a-f]{{12}}")
    reached: set[str] = set()
    yield from _add_reachable(exchange, owners, reached)
    # The owners may also call functions that were registered separately, which must stay.
    others = {name for name in reached if not callee.fullmatch(name)}
    for name in owners:
        request = pb.ListFunctionsRequest(prefix=f"{name}__d_")
        listed = (yield from exchange.send(request, pb.ListFunctionsResponse)).functions
        derivatives = [each.name for each in listed if derivative.fullmatch(each.name)]
        yield from _add_reachable(exchange, derivatives, reached)
    return sorted(reached - others)


def _add_reachable(exchange: Exchange, roots: Iterable[str], reached: set[str]) -> Steps[None]:
    pending = list(roots)
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            request = pb.DescribeFunctionRequest(name=name)
            # Another caller may just have deleted it.
            with contextlib.suppress(NotFoundError):
                pending += (yield from exchange.send(request, pb.DescribeFunctionResponse)).callees
