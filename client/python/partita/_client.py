"""The clients. Both have the same methods, and those of `AsyncClient` are awaited."""

import collections
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

from numpy.typing import DTypeLike

from . import _deploy, _generated, _tensors
from ._channels import AsyncChannel, BlockingChannel, Steps
from ._credentials import Credentials
from ._errors import InvalidArgumentError, NotFoundError
from ._exchange import Exchange, Options
from ._function import RemoteFunction
from ._names import StoredNames
from ._operation import Channel, Connected, operation
from .v1 import partita_pb2 as pb

_DURABILITIES = {
    "sync": pb.DURABILITY_SYNC,
    "periodic": pb.DURABILITY_PERIODIC,
    "off": pb.DURABILITY_OFF,
}
_SECONDS_IN_A_DAY = 86_400
_VIEWS = {None: pb.VIEW_NONE, "nodes": pb.VIEW_NODES, "plan": pb.VIEW_PLAN}


class _Client(Connected[Channel]):
    _open: Callable[[str, Credentials], Channel]

    def __init__(
        self,
        address: str | None = None,
        *,
        container: str | None = None,
        timeout: float | None = None,
        retry_for: float = 10.0,
        credentials: Credentials | None = None,
    ) -> None:
        """Makes a client, which connects when it is first used.

        Args:
            address: HOST:PORT. By default $PARTITA_ADDRESS, or else 127.0.0.1:8500.
            container: The namespace of functions and variables. By default $PARTITA_CONTAINER, or
                else "default".
            timeout: Seconds for each method or call, with its retries.
            retry_for: Seconds for which to keep trying while the daemon is unavailable.
            credentials: A token and TLS. By default, those that the environment gives.
        """
        address = address or os.environ.get("PARTITA_ADDRESS") or "127.0.0.1:8500"
        container = container or os.environ.get("PARTITA_CONTAINER") or "default"
        options = Options(container, timeout, retry_for)
        channel = self._open(address.removeprefix("grpc://"), credentials or Credentials())
        super().__init__(channel, options)
        self._stored_names = collections.defaultdict[str, StoredNames](StoredNames)

    def with_timeout(self, seconds: float | None) -> Self:
        """Returns a client on the same connection, with another timeout."""
        return self._with(timeout=seconds)

    def with_container(self, container: str) -> Self:
        """Returns a client on the same connection, for another container."""
        return self._with(container=container or "default")

    @operation
    def register(
        self,
        exchange: Exchange,
        /,
        function: Callable[..., Any],
        example_inputs: Any = (),
        example_kwargs: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        scope: str | None = None,
        replace: bool = False,
        overwrite: bool = False,
    ) -> Steps[RemoteFunction[Channel]]:
        """Traces a function, and uploads it with its variables and tables. Needs TensorFlow.

        The change is atomic: calls see all of it or none, and a failure leaves nothing behind.

        Args:
            function: A tf.function, concrete function, Keras model or Python function.
            example_inputs: A tuple of arguments, or else the only one. Each is an array, a
                tf.TensorSpec or a structure of them. An array's first dimension may vary later.
            example_kwargs: The same, for arguments that go by keyword.
            name: By default, that of the function or model.
            scope: The prefix of new variables' names. By default, `name`.
            replace: Replace a different function of this name.
            overwrite: Upload the values of variables and tables that are stored already.
        """

        def trace() -> _deploy.Traced:
            from ._tensorflow.trace import Trace

            return Trace(function, example_inputs, example_kwargs or {}, name)

        names = self._stored_names[self._options.container]
        description = yield from _deploy.deploy(
            exchange, trace, names, scope=scope, replace=replace, overwrite=overwrite
        )
        return RemoteFunction(self._channel, self._options, description)

    @operation
    def register_library(
        self, exchange: Exchange, /, library: bytes | str, *, replace: bool = False
    ) -> Steps[pb.RegisterFunctionsResponse]:
        """Stores a tensorflow.FunctionDefLibrary, serialized or as text."""
        request = pb.RegisterFunctionsRequest(replace=replace)
        if isinstance(library, str):
            request.library_text = library.removeprefix("\N{BYTE ORDER MARK}")
        else:
            request.library_bytes = library
        send = exchange.send_once if replace else exchange.send
        return (yield from send(request, pb.RegisterFunctionsResponse))

    @operation
    def function(self, exchange: Exchange, /, name: str) -> Steps[RemoteFunction[Channel]]:
        """Returns the function of this name, however it was registered."""
        request = pb.DescribeFunctionRequest(name=name)
        description = yield from exchange.send(request, pb.DescribeFunctionResponse)
        return RemoteFunction(self._channel, self._options, description)

    @operation
    def list_functions(self, exchange: Exchange, /) -> Steps[list[pb.Function]]:
        reply = yield from exchange.send(pb.ListFunctionsRequest(), pb.ListFunctionsResponse)
        return list(reply.functions)

    @operation
    def describe_function(
        self,
        exchange: Exchange,
        /,
        name: str,
        *,
        definition: bool = False,
        view: Literal["nodes", "plan"] | None = None,
    ) -> Steps[pb.DescribeFunctionResponse]:
        """Returns the signature, stateful ops and statistics.

        `definition` adds the FunctionDef, and `view` adds the graphs.
        """
        if view not in _VIEWS:
            raise InvalidArgumentError(f"the view must be 'nodes' or 'plan', not {view!r}")
        request = pb.DescribeFunctionRequest(
            name=name, include_definition=definition, view=_VIEWS[view]
        )
        return (yield from exchange.send(request, pb.DescribeFunctionResponse))

    @operation
    def delete_functions(self, exchange: Exchange, /, *names: str) -> Steps[None]:
        """Deletes functions, and those that `register` and `gradient` made for them.

        Their variables are kept.
        """
        generated = yield from _generated.find(exchange, names)
        request = pb.DeleteFunctionsRequest(names=names, delete_if_unused=generated)
        yield from exchange.send_once(request, pb.DeleteFunctionsResponse)

    @operation
    def create_variable(
        self,
        exchange: Exchange,
        /,
        name: str,
        value: object,
        dtype: DTypeLike | None = None,
        *,
        if_absent: bool = False,
    ) -> Steps[bool]:
        """Creates a variable, and returns whether it did.

        With `if_absent`, an existing variable of this name and dtype is kept.
        """
        tensor = _tensors.encode(value, None if dtype is None else _tensors.dtype_of(dtype))
        request = pb.CreateVariableRequest(name=name, value=tensor, if_absent=if_absent)
        send = exchange.send if if_absent else exchange.send_once
        return (yield from send(request, pb.CreateVariableResponse)).created

    @operation
    def read_variable(self, exchange: Exchange, /, name: str) -> Steps[Any]:
        request = pb.ReadVariableRequest(name=name, encoding=pb.ENCODING_RAW)
        return _tensors.decode((yield from exchange.send(request, pb.ReadVariableResponse)).value)

    @operation
    def assign_variable(
        self, exchange: Exchange, /, name: str, value: object, *, reshape: bool = False
    ) -> Steps[None]:
        """Sets a variable's value. It keeps its dtype and, unless `reshape` is set, its shape."""
        query = pb.ListVariablesRequest(name=name)
        listing = yield from exchange.send(query, pb.ListVariablesResponse)
        dtypes = {each.name: each.dtype for each in listing.variables if each.kind == "variable"}
        if name not in dtypes:
            container = self._options.container
            raise NotFoundError(f"there is no variable {name!r} in container {container!r}")
        tensor = _tensors.encode(value, dtypes[name])
        request = pb.AssignVariableRequest(name=name, value=tensor, reshape=reshape)
        yield from exchange.send_once(request, pb.AssignVariableResponse)

    @operation
    def list_variables(self, exchange: Exchange, /) -> Steps[list[pb.Variable]]:
        """Lists the container's variables and tables."""
        reply = yield from exchange.send(pb.ListVariablesRequest(), pb.ListVariablesResponse)
        return list(reply.variables)

    @operation
    def delete_variable(self, exchange: Exchange, /, name: str) -> Steps[None]:
        """Deletes a variable or a table."""
        request = pb.DeleteVariableRequest(name=name)
        yield from exchange.send_once(request, pb.DeleteVariableResponse)

    @operation
    def list_containers(self, exchange: Exchange, /) -> Steps[list[pb.Container]]:
        reply = yield from exchange.send(pb.ListContainersRequest(), pb.ListContainersResponse)
        return list(reply.containers)

    @operation
    def set_durability(
        self,
        exchange: Exchange,
        /,
        mode: Literal["sync", "periodic", "off"],
        *,
        sessions: bool = False,
    ) -> Steps[None]:
        """Sets the container's durability mode. "off" erases the container's stored data."""
        if mode not in _DURABILITIES:
            raise InvalidArgumentError(f"the mode must be one of {list(_DURABILITIES)}: {mode!r}")
        request = pb.SetDurabilityRequest(durability=_DURABILITIES[mode], **self._place(sessions))
        yield from exchange.send_once(request, pb.SetDurabilityResponse)

    @operation
    def set_max_staleness(self, exchange: Exchange, /, seconds: float) -> Steps[None]:
        """Lets every replica answer the container's reads, from a copy at most `seconds` old.

        With 0, reads go to the replica that owns the container again.
        """
        if not 0 <= seconds <= _SECONDS_IN_A_DAY:
            raise InvalidArgumentError(f"the staleness must be from 0 to a day: {seconds!r} s")
        request = pb.SetMaxStalenessRequest(
            container=self._options.container, max_staleness_ms=math.ceil(round(seconds * 1000, 6))
        )
        yield from exchange.send_once(request, pb.SetMaxStalenessResponse)

    @operation
    def export_container(
        self, exchange: Exchange, /, prefix: str | os.PathLike[str], *, sessions: bool = False
    ) -> Steps[list[str]]:
        """Writes a TensorFlow checkpoint on the daemon's machine, and returns the names in it."""
        request = pb.ExportContainerRequest(prefix=os.fspath(prefix), **self._place(sessions))
        return list((yield from exchange.send_once(request, pb.ExportContainerResponse)).names)

    @operation
    def import_container(
        self,
        exchange: Exchange,
        /,
        prefix: str | os.PathLike[str],
        *,
        replace: bool = False,
        sessions: bool = False,
    ) -> Steps[list[str]]:
        """Reads a TensorFlow checkpoint on the daemon's machine, and returns the names in it."""
        request = pb.ImportContainerRequest(
            prefix=os.fspath(prefix), replace=replace, **self._place(sessions)
        )
        return list((yield from exchange.send_once(request, pb.ImportContainerResponse)).names)

    @operation
    def backup(self, exchange: Exchange, /, folder: str | os.PathLike[str]) -> Steps[None]:
        """Copies all that is stored into a new data directory on the daemon's machine."""
        yield from exchange.send_once(pb.BackupRequest(folder=os.fspath(folder)), pb.BackupResponse)

    @operation
    def list_devices(self, exchange: Exchange, /) -> Steps[list[pb.Device]]:
        reply = yield from exchange.send(pb.ListDevicesRequest(), pb.ListDevicesResponse)
        return list(reply.devices)

    @operation
    def add_model(
        self,
        exchange: Exchange,
        /,
        name: str,
        base_path: str | os.PathLike[str],
        *,
        versions: Sequence[int] = (),
        durable: bool = False,
    ) -> Steps[pb.Model]:
        """Serves a model from a base path on the daemon's machine.

        Without `versions`, the latest version is served.
        """
        request = pb.AddModelRequest(
            name=name, base_path=os.fspath(base_path), versions=versions, durable=durable
        )
        return (yield from exchange.send_once(request, pb.AddModelResponse)).model

    @operation
    def set_model_versions(
        self,
        exchange: Exchange,
        /,
        name: str,
        versions: Sequence[int] = (),
        *,
        labels: Mapping[str, int] | None = None,
    ) -> Steps[pb.Model]:
        """Switches to these versions with no call failing. With only a name, unpins the model."""
        request = pb.SetModelVersionsRequest(name=name, versions=versions, labels=labels)
        return (yield from exchange.send(request, pb.SetModelVersionsResponse)).model

    @operation
    def remove_model(
        self, exchange: Exchange, /, name: str, *, forget: bool = False
    ) -> Steps[None]:
        """Stops serving a model. `forget` also erases the state of its durable versions."""
        request = pb.RemoveModelRequest(name=name, forget=forget)
        yield from exchange.send_once(request, pb.RemoveModelResponse)

    @operation
    def list_models(self, exchange: Exchange, /) -> Steps[list[pb.Model]]:
        reply = yield from exchange.send(pb.ListModelsRequest(), pb.ListModelsResponse)
        return list(reply.models)

    def _place(self, sessions: bool) -> dict[str, Any]:
        container = self._options.container
        if not sessions:
            return {"realm": pb.REALM_NATIVE, "container": container}
        # TensorFlow's sessions call their default container "localhost".
        shared = "localhost" if container == "default" else container
        return {"realm": pb.REALM_SESSION, "container": shared}


class Client(_Client[BlockingChannel]):
    """A connection to a daemon, which threads may share."""

    _open = BlockingChannel

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client[AsyncChannel]):
    """A connection to a daemon, for one event loop. Cancelling a task cancels its call."""

    _open = AsyncChannel

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
