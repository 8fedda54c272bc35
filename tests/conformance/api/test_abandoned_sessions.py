"""Sessions and eager contexts whose clients have left without closing them."""

import contextlib

import grpc
import pytest
import tensorflow as tf
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from tests.harness.credentials import flags_for
from tests.harness.daemon import Native
from tests.harness.serving import Server, eventually
from tests.harness.traced import refused

MASTER, EAGER = "tensorflow.MasterService", "tensorflow.eager.EagerService"


class Client(Native):
    """Has a connection of its own."""

    def __init__(self, address, service, token=None, credentials=None):
        self._credentials = credentials
        super().__init__(address, service=service, token=token)

    def _connect(self, address):
        options = [("grpc.use_local_subchannel_pool", 1)]
        if self._credentials:
            channel = grpc.secure_channel(address, self._credentials, options)
        else:
            channel = grpc.insecure_channel(address, options)
        return channel, DescriptorPool(ProtoReflectionDescriptorDatabase(channel))

    def open(self, number):
        """Gives what names it in a request."""
        if self._service.full_name == MASTER:
            return {"session_handle": self.CreateSession()["session_handle"]}
        self.CreateContext(context_id=number)
        return {"context_id": number}

    def use(self, name):
        (self.KeepAlive if "context_id" in name else self.ListDevices)(**name)


def leave(server, client, others):
    """Returns once the daemon has seen its connection close."""
    client.channel.close()
    # One more fetches the metrics.
    eventually(lambda: server.metrics()["partita_connections"] == others + 1)


both = pytest.mark.parametrize("service", [MASTER, EAGER])


@both
def test_the_longest_idle_of_those_without_a_connection_makes_way(bin_dir, service):
    with Server(bin_dir, "--max_sessions=4") as server:
        staying, leaving, late = (Client(server.address, service) for _ in range(3))
        oldest = staying.open(1)
        used_last, moved, idle = (leaving.open(number) for number in (2, 3, 4))
        leaving.use(used_last)
        leave(server, leaving, others=2)
        # Its client has connected again.
        staying.use(moved)

        for number, victim in ((5, idle), (6, used_last)):
            late.open(number)
            with refused("ABORTED", "--max_sessions"):
                late.use(victim)
        with refused("RESOURCE_EXHAUSTED", "--max_sessions", "connected"):
            late.open(7)
        staying.use(oldest)
        staying.use(moved)


@both
def test_one_of_several_connections_keeps_it(bin_dir, service):
    with Server(bin_dir, "--max_sessions=1") as server:
        first, second, late = (Client(server.address, service) for _ in range(3))
        name = first.open(1)
        second.use(name)
        leave(server, second, others=2)
        with refused("RESOURCE_EXHAUSTED"):
            late.open(2)
        leave(server, first, others=1)
        late.open(2)


@both
def test_below_the_limit_and_for_other_callers_nothing_is_closed(bin_dir, tmp_path, service):
    tokens = ["a" * 16, "b" * 16]
    lines = [f"{token[0]} admin * {token}" for token in tokens]
    (tmp_path / "tokens").write_text("\n".join([*lines, "watcher admin * anonymous"]))
    with Server(bin_dir, "--max_sessions=1", f"--tokens_file={tmp_path}/tokens") as server:
        leaving, other = (Client(server.address, service, token) for token in tokens)
        name = leaving.open(1)
        leave(server, leaving, others=1)
        other.open(2)
        with refused("RESOURCE_EXHAUSTED"):
            other.open(3)
        Client(server.address, service, tokens[0]).use(name)


def test_connections_with_tls(bin_dir, keys):
    credentials = grpc.ssl_channel_credentials((keys / "ca.crt").read_bytes())

    def opens(client):
        with contextlib.suppress(grpc.RpcError):
            return client.open(0)

    with Server(bin_dir, "--max_sessions=2", *flags_for(keys)) as server:
        staying, leaving = (Client(server.address, MASTER, None, credentials) for _ in range(2))
        kept = staying.open(0)
        leaving.open(0)
        assert not opens(staying)
        leaving.channel.close()
        eventually(lambda: opens(staying))
        assert not opens(staying)
        staying.use(kept)


def test_an_isolated_sessions_variables_go_with_it(bin_dir):
    with tf.Graph().as_default() as graph:
        variable = tf.Variable(tf.random.uniform([1 << 20]))
    with Server(bin_dir, "--max_sessions=1") as server:
        api = Native(server.address)
        leaving, late = (Client(server.address, MASTER) for _ in range(2))
        create, request = leaving.prepare("CreateSession", config={"isolate_session_state": True})
        request.graph_def.ParseFromString(graph.as_graph_def().SerializeToString())
        handle = create(request, 60).session_handle
        leaving.RunStep(session_handle=handle, target=[variable.initializer.name])
        leave(server, leaving, others=2)
        assert api.memory_in_use() >= 4 << 20
        late.open(0)
        assert api.memory_in_use() == 0
