"""Performs the steps of an operation, by blocking or by awaiting.

An operation is a generator that yields what it wants done, and is sent the outcome. So it is
written once, and only this file knows about threads and event loops.
"""

import asyncio
import dataclasses
import time
from collections.abc import Callable, Generator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from ._errors import error_of

T = TypeVar("T")

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # By default, gRPC may take two minutes to notice that a daemon is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


@dataclasses.dataclass(frozen=True)
class Send:
    """Gives the bytes of the reply."""

    request: Message
    timeout: float | None

    @property
    def path(self) -> str:
        return "/partita.v1.Partita/" + self.request.DESCRIPTOR.name.removesuffix("Request")


@dataclasses.dataclass(frozen=True)
class Pause:
    seconds: float


@dataclasses.dataclass(frozen=True)
class Compute:
    """Work that is too slow for an event loop."""

    work: Callable[[], object]


Step = Send | Pause | Compute
Steps = Generator[Step, Any, T]


class BlockingChannel:
    def __init__(self, address: str) -> None:
        self.address = address
        self._channel = grpc.insecure_channel(address, _OPTIONS)

    def close(self) -> None:
        self._channel.close()

    def run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    outcome = self._perform(step)
                except (Exception, KeyboardInterrupt) as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(outcome)
        except StopIteration as done:
            result: T = done.value
            return result

    def _perform(self, step: Step) -> object:
        if isinstance(step, Compute):
            return step.work()
        if isinstance(step, Pause):
            time.sleep(step.seconds)
            return None
        method: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(step.path)
        try:
            return method(step.request.SerializeToString(), timeout=step.timeout)
        except grpc.RpcError as failure:
            raise error_of(failure, self.address) from None


class AsyncChannel:
    def __init__(self, address: str) -> None:
        self.address = address
        # Opened by the first request, because it belongs to the loop that is running then.
        self._channel: grpc.aio.Channel | None = None

    def _opened(self) -> grpc.aio.Channel:
        if self._channel is None:
            self._channel = grpc.aio.insecure_channel(self.address, _OPTIONS)
        return self._channel

    async def close(self) -> None:
        await self._opened().close(None)

    async def run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    outcome = await self._perform(step)
                except (Exception, asyncio.CancelledError) as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(outcome)
        except StopIteration as done:
            result: T = done.value
            return result

    async def _perform(self, step: Step) -> object:
        if isinstance(step, Compute):
            return await asyncio.to_thread(step.work)
        if isinstance(step, Pause):
            await asyncio.sleep(step.seconds)
            return None
        method: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        method = self._opened().unary_unary(step.path)
        try:
            return await method(step.request.SerializeToString(), timeout=step.timeout)
        except grpc.RpcError as failure:
            raise error_of(failure, self.address) from None
