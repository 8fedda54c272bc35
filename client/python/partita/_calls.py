"""Calls a function, either singly with a request id that makes retries safe, or in a stream."""

import uuid
from collections.abc import Iterable
from typing import Self

from ._channels import Steps
from ._errors import FailedPreconditionError, InvalidArgumentError, PartitaError, error_numbered
from ._exchange import Exchange
from ._operation import Channel, Connected
from .v1 import partita_pb2 as pb

# These ops' effects are outside the transaction, so a retry could repeat them despite its request
# id.
_OPS_WITH_OUTSIDE_EFFECTS = {"MergeV2Checkpoints", "Print", "PrintV2", "SaveV2", "WriteFile"}


def is_repeatable(description: pb.DescribeFunctionResponse) -> bool:
    return _OPS_WITH_OUTSIDE_EFFECTS.isdisjoint(description.stateful_ops)


class Caller(Connected[Channel]):
    def with_timeout(self, seconds: float | None) -> Self:
        """Returns a copy whose calls have this timeout, retries included."""
        return self._with(timeout=seconds)

    def with_request_id(self, request_id: str) -> Self:
        """Returns a copy for one call, which is applied once however many processes send it."""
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
    if mismatch := _mismatch(function, reply):
        raise mismatch
    return reply


def run_stream(
    exchange: Exchange, function: pb.Function, calls: Iterable[Iterable[pb.Value]]
) -> Steps[list[pb.RunResponse | PartitaError]]:
    if exchange.options.request_id:
        raise InvalidArgumentError("a request id stands for one call, so `map` cannot take one")
    requests = [
        pb.RunRequest(function=function.name, args=args, encoding=pb.ENCODING_RAW) for args in calls
    ]
    return [_outcome(function, reply) for reply in (yield from exchange.stream_once(requests))]


def _outcome(function: pb.Function, reply: pb.RunStreamResponse) -> pb.RunResponse | PartitaError:
    if reply.HasField("failure"):
        return error_numbered(reply.failure.code, reply.failure.message)
    return _mismatch(function, reply.response) or reply.response


def _mismatch(function: pb.Function, reply: pb.RunResponse) -> PartitaError | None:
    if [result.name for result in reply.results] == [output.name for output in function.outputs]:
        return None
    return FailedPreconditionError(
        f"function {function.name!r} ran, but has been replaced by one with other results; "
        "get it from the client again"
    )
