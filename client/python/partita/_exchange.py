"""The requests of one operation: their container, their deadline and their retries."""

import dataclasses
import random
import time
from collections.abc import Sequence
from typing import Any, TypeVar

from google.protobuf.message import Message

from ._channels import Pause, Send, Steps, Stream
from ._errors import InvalidArgumentError, UnavailableError
from .v1 import partita_pb2 as pb

Reply = TypeVar("Reply", bound=Message)

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 1.0
# Half of the time for which the daemon remembers a request id.
_LATEST_RETRY = 300.0
_CLEANUP_TIMEOUT = 10.0


@dataclasses.dataclass(frozen=True)
class Options:
    container: str
    timeout: float | None
    retry_for: float
    request_id: str | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not self.timeout > 0:
            raise InvalidArgumentError(f"timeout must be above 0, or None, but is {self.timeout}")
        if not self.retry_for >= 0:
            raise InvalidArgumentError(f"retry_for must be 0 or more, but is {self.retry_for}")


class Exchange:
    """Sends the requests of one operation. One timeout covers them all, from the first on."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._started: float | None = None

    def for_cleanup(self) -> "Exchange":
        """Returns an exchange with a fresh timeout, for cleaning up after this one's has passed."""
        return Exchange(Options(self.options.container, _CLEANUP_TIMEOUT, retry_for=0))

    def send_once(self, request: Message, reply: type[Reply]) -> Steps[Reply]:
        """Sends a request with no retries, since a duplicate could undo another caller's work."""
        yield from self._await_daemon()
        return (yield from self._attempt(request, reply))

    def stream_once(self, requests: Sequence[pb.RunRequest]) -> Steps[list[pb.RunStreamResponse]]:
        yield from self._await_daemon()
        for request in requests:
            request.container = self.options.container
        replies = yield Stream(requests, self._time_left())
        return [pb.RunStreamResponse.FromString(reply) for reply in replies]

    def _await_daemon(self) -> Steps[None]:
        """Waits for a daemon that is starting, by retrying a request that changes nothing."""
        if self.options.retry_for > 0:
            yield from self.send(pb.ListDevicesRequest(), pb.ListDevicesResponse)

    def send(self, request: Message, reply: type[Reply]) -> Steps[Reply]:
        """Sends an idempotent request, and retries with backoff while the daemon is unavailable."""
        give_up = time.monotonic() + _LATEST_RETRY
        longest = _FIRST_PAUSE
        while True:
            try:
                return (yield from self._attempt(request, reply))
            except UnavailableError:
                now = time.monotonic()
                give_up = min(give_up, now + self.options.retry_for)
                pause = random.uniform(longest / 2, longest)
                time_left = self._time_left()
                if now + pause > give_up or (time_left is not None and pause > time_left):
                    raise
            yield Pause(pause)
            longest = min(2 * longest, _LONGEST_PAUSE)

    def _attempt(self, request: Any, reply: type[Reply]) -> Steps[Reply]:
        if getattr(request, "container", None) == "":
            request.container = self.options.container
        return reply.FromString((yield Send(request, self._time_left())))

    def _time_left(self) -> float | None:
        if self.options.timeout is None:
            return None
        now = time.monotonic()
        if self._started is None:
            self._started = now
        return self._started + self.options.timeout - now
