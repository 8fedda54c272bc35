"""A function on the daemon, called like a local one."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import _calls, _gradient
from ._channels import Steps
from ._errors import PartitaError
from ._exchange import Exchange, Options
from ._operation import Channel, operation
from ._signature import Signature
from .v1 import partita_pb2 as pb


class RemoteFunction(_calls.Caller[Channel]):
    """A callable for a function on the daemon, from `Client.register` or `Client.function`."""

    def __init__(
        self, channel: Channel, options: Options, description: pb.DescribeFunctionResponse
    ) -> None:
        super().__init__(channel, options)
        self._signature = Signature(description.function)
        self._repeatable = _calls.is_repeatable(description)

    def __repr__(self) -> str:
        return f"<partita function {str(self._signature)!r} at {self._channel.address}>"

    @property
    def name(self) -> str:
        return self._signature.function.name

    @property
    def variables(self) -> list[str]:
        """The stored names of the variables and tables that the function is bound to."""
        inputs = self._signature.function.inputs
        return [arg.default_variable for arg in inputs if arg.default_variable]

    @operation
    def __call__(self, exchange: Exchange, /, *args: Any, **kwargs: Any) -> Steps[Any]:
        """Runs the function as one transaction, on arrays or on structures of them."""
        reply = yield from self._run(exchange, args, kwargs, trace=False)
        return self._signature.decode(reply.results)

    @operation
    def map(
        self, exchange: Exchange, /, *arguments: Iterable[Any], return_exceptions: bool = False
    ) -> Steps[list[Any]]:
        """Calls the function on each tuple of `zip(*arguments)`, through one gRPC stream.

        Each call is a transaction, and one that fails does not stop those after it. At the end
        the first failure is raised, unless `return_exceptions` puts each in its place in the list.
        """
        calls = [self._signature.encode(args, {}).values() for args in zip(*arguments, strict=True)]
        results: list[Any] = []
        for outcome in (yield from _calls.run_stream(exchange, self._signature.function, calls)):
            if not isinstance(outcome, PartitaError):
                results.append(self._signature.decode(outcome.results))
            elif return_exceptions:
                results.append(outcome)
            else:
                outcome.add_note(f"in call {len(results)} of the stream, counting from 0")
                raise outcome
        return results

    @operation
    def trace(
        self, exchange: Exchange, /, *args: Any, **kwargs: Any
    ) -> Steps[tuple[Any, list[pb.TraceEvent]]]:
        """Calls the function, and returns its result and when each node ran."""
        reply = yield from self._run(exchange, args, kwargs, trace=True)
        return self._signature.decode(reply.results), list(reply.trace)

    @operation
    def gradient(
        self, exchange: Exchange, /, wrt: str | Sequence[str] = (), of: str | Sequence[str] = ()
    ) -> Steps[_gradient.RemoteGradient[Channel]]:
        """Has the daemon differentiate the function, and returns a callable for the gradient.

        Args:
            wrt: Names of arguments or of stored variables. By default, all that have a gradient.
            of: Names of outputs, which for a dict are its keys. By default, every float one.
        """
        derivative = yield from _gradient.differentiate(exchange, self._signature, wrt, of)
        return _gradient.RemoteGradient(self._channel, self._options, derivative, self._repeatable)

    def _run(
        self, exchange: Exchange, args: Sequence[Any], kwargs: dict[str, Any], *, trace: bool
    ) -> Steps[pb.RunResponse]:
        values = self._signature.encode(args, kwargs).values()
        function = self._signature.function
        return _calls.run(exchange, function, values, repeatable=self._repeatable, trace=trace)
