"""Runs a function under a request id, which makes it safe to send again."""

import uuid
from collections.abc import Iterable
from typing import Self

from ._channels import Steps
from ._errors import FailedPreconditionError, PartitaError
from ._exchange import Exchange
from ._operation import Channel, Connected
from .v1 import partita_pb2 as pb

# What these do is outside the transaction, so a request id does not keep it from happening twice.
_OPS_WITH_OUTSIDE_EFFECTS = {"MergeV2Checkpoints", "Print", "PrintV2", "SaveV2", "WriteFile"}


def is_repeatable(description: pb.DescribeFunctionResponse) -> bool:
    return _OPS_WITH_OUTSIDE_EFFECTS.isdisjoint(description.stateful_ops)


class Caller(Connected[Channel]):
    def with_timeout(self, seconds: float | None) -> Self:
        """A copy whose calls have this long, retries included."""
        return self._with(timeout=seconds)

    def with_request_id(self, request_id: str) -> Self:
        """A copy for one call, which is applied once however many processes send it."""
        return self._with(request_id=request_id)


def run(
    exchange: Exchange,
    function: pb.Function,
    args: Iterable[pb.Value],
    *,
    repeatable: bool,
    trace: bool = False,
) -> Steps[pb.RunResponse]:
    request = pb.RunRequest(
        function=function.name,
        args=args,
        encoding=pb.ENCODING_RAW,
        trace=trace,
        request_id=exchange.options.request_id or uuid.uuid4().hex,
    )
    send = exchange.send if repeatable else exchange.send_once
    try:
        reply = yield from send(request, pb.RunResponse)
    except PartitaError as error:
        error.request_id = request.request_id
        raise
    if [result.name for result in reply.results] != [output.name for output in function.outputs]:
        raise FailedPreconditionError(
            f"function {function.name!r} ran, but has been replaced by one with other results; "
            "get it from the client again"
        )
    return reply
