"""Performs the I/O steps of an operation, by blocking or by awaiting.

An operation is a generator that yields each `Step` and is sent its outcome (the sans-I/O style). So
it is written once for both clients, and only this file knows about threads and event loops.
"""

import asyncio
import contextlib
import dataclasses
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.message import Message

from ._credentials import Credentials, metadata_of, transport_of
from ._errors import error_of

T = TypeVar("T")

_SERVICE = "/partita.v1.Partita/"
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # By default, gRPC may take two minutes to notice that a daemon is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


@dataclasses.dataclass(frozen=True)
class Send:
    """Sends one request. The outcome is the serialized reply."""

    request: Message
    timeout: float | None

    @property
    def path(self) -> str:
        return _SERVICE + self.request.DESCRIPTOR.name.removesuffix("Request")


@dataclasses.dataclass(frozen=True)
class Stream:
    """Sends RunRequests without waiting for replies. The outcome is the serialized replies."""

    requests: Sequence[Message]
    timeout: float | None
    path = _SERVICE + "RunStream"

    def serialized(self) -> Iterator[bytes]:
        return (request.SerializeToString() for request in self.requests)


@dataclasses.dataclass(frozen=True)
class Pause:
    seconds: float


@dataclasses.dataclass(frozen=True)
class Compute:
    """Runs work that would block an event loop. The outcome is its result."""

    work: Callable[[], object]


Step = Send | Stream | Pause | Compute
Steps = Generator[Step, Any, T]


class _Progress(Generic[T]):
    """Iterates over an operation's steps, and sends it the outcome or error of each."""

    result: T

    def __init__(self, steps: Steps[T]) -> None:
        self._steps = steps
        self._error: BaseException | None = None
        self.outcome: object = None

    def __iter__(self) -> Iterator[Step]:
        try:
            while True:
                error, self._error = self._error, None
                yield self._steps.send(self.outcome) if error is None else self._steps.throw(error)
        except StopIteration as done:
            self.result = done.value

    @contextlib.contextmanager
    def catching(self, interruption: type[BaseException]) -> Iterator[None]:
        """Passes a step's failure to the operation, which may retry or clean up."""
        try:
            yield
        except (Exception, interruption) as error:
            self._error = error


class BlockingChannel:
    def __init__(self, address: str, credentials: Credentials) -> None:
        self.address = address
        self._metadata = metadata_of(credentials)
        if transport := transport_of(credentials):
            self._channel = grpc.secure_channel(address, transport, _OPTIONS)
        else:
            self._channel = grpc.insecure_channel(address, _OPTIONS)

    def close(self) -> None:
        self._channel.close()

    def run(self, steps: Steps[T]) -> T:
        progress = _Progress(steps)
        for step in progress:
            with progress.catching(KeyboardInterrupt):
                progress.outcome = self._perform(step)
        return progress.result

    def _perform(self, step: Step) -> object:
        if isinstance(step, Compute):
            return step.work()
        if isinstance(step, Pause):
            time.sleep(step.seconds)
            return None
        try:
            return self._stream(step) if isinstance(step, Stream) else self._send(step)
        except grpc.RpcError as failure:
            raise error_of(failure, self.address) from None

    def _send(self, step: Send) -> bytes:
        method: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(step.path)
        return method(
            step.request.SerializeToString(), timeout=step.timeout, metadata=self._metadata
        )

    def _stream(self, step: Stream) -> list[bytes]:
        method: grpc.StreamStreamMultiCallable[bytes, bytes]
        method = self._channel.stream_stream(step.path)
        replies = method(step.serialized(), timeout=step.timeout, metadata=self._metadata)
        try:
            return list(replies)
        finally:
            replies.cancel()  # Otherwise an interrupted stream would go on sending.


class AsyncChannel:
    def __init__(self, address: str, credentials: Credentials) -> None:
        self.address = address
        self._metadata = metadata_of(credentials)
        self._transport = transport_of(credentials)
        # The first request opens the channel, since a channel is tied to the running event loop.
        self._channel: grpc.aio.Channel | None = None

    def _opened(self) -> grpc.aio.Channel:
        if self._channel is None and self._transport:
            self._channel = grpc.aio.secure_channel(self.address, self._transport, _OPTIONS)
        if self._channel is None:
            self._channel = grpc.aio.insecure_channel(self.address, _OPTIONS)
        return self._channel

    async def close(self) -> None:
        await self._opened().close(None)

    async def run(self, steps: Steps[T]) -> T:
        progress = _Progress(steps)
        for step in progress:
            with progress.catching(asyncio.CancelledError):
                progress.outcome = await self._perform(step)
        return progress.result

    async def _perform(self, step: Step) -> object:
        if isinstance(step, Compute):
            return await asyncio.to_thread(step.work)
        if isinstance(step, Pause):
            await asyncio.sleep(step.seconds)
            return None
        try:
            return await (self._stream(step) if isinstance(step, Stream) else self._send(step))
        except grpc.RpcError as failure:
            raise error_of(failure, self.address) from None

    async def _send(self, step: Send) -> bytes:
        method: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        method = self._opened().unary_unary(step.path)
        return await method(
            step.request.SerializeToString(), timeout=step.timeout, metadata=self._metadata
        )

    async def _stream(self, step: Stream) -> list[bytes]:
        method: grpc.aio.StreamStreamMultiCallable[bytes, bytes]
        method = self._opened().stream_stream(step.path)
        return [
            reply
            async for reply in method(
                step.serialized(), timeout=step.timeout, metadata=self._metadata
            )
        ]
