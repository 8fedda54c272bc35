"""Turns a generator of steps into a blocking or async method, to suit its object's channel."""

import copy
import dataclasses
import functools
import inspect
import types
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from ._channels import AsyncChannel, BlockingChannel, Steps
from ._exchange import Exchange, Options

Channel = TypeVar("Channel", bound=BlockingChannel | AsyncChannel, covariant=True)
P = ParamSpec("P")
T = TypeVar("T")


class Connected(Generic[Channel]):
    """The base of clients and remote functions, whose methods talk to a daemon."""

    def __init__(self, channel: Channel, options: Options) -> None:
        self._channel = channel
        self._options = options

    def _with(self, **changes: Any) -> Self:
        """A copy on the same channel."""
        twin = copy.copy(self)
        twin._options = dataclasses.replace(self._options, **changes)
        return twin


class operation(Generic[P, T]):
    """Decorates `steps(self, exchange, ...)`. Callers leave out the exchange."""

    def __init__(self, steps: Callable[Concatenate[Any, Exchange, P], Steps[T]]) -> None:
        @functools.wraps(steps)
        def method(owner: Connected[Any], /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return owner._channel.run(steps(owner, Exchange(owner._options), *args, **kwargs))

        this, _, *rest = inspect.signature(steps).parameters.values()
        vars(method)["__signature__"] = inspect.Signature([this, *rest])
        self._method = method

    @overload
    def __get__(self, owner: None, kind: type) -> Callable[..., Any]: ...

    @overload
    def __get__(self, owner: Connected[BlockingChannel], kind: type) -> Callable[P, T]: ...

    @overload
    def __get__(
        self, owner: Connected[AsyncChannel], kind: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...

    def __get__(self, owner: Connected[Any] | None, kind: type) -> Callable[..., Any]:
        return self._method if owner is None else types.MethodType(self._method, owner)
