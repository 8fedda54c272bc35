"""The limits on sizes, memory, sessions and connections."""

import contextlib
import gzip
import socket
import struct
import time

import grpc
import numpy as np
import pytest
import tensorflow as tf

from partita.v1 import partita_pb2 as pb
from tests.harness.daemon import Daemon, Native, is_sanitized
from tests.harness.processes import memory_bytes
from tests.harness.raw_grpc import RawGrpc, frame
from tests.harness.reference import ISOLATED
from tests.harness.serving import Server, eventually
from tests.harness.traced import encoded, read, refused, register, run, tensor

v1 = tf.compat.v1
MIB = 1 << 20
INDEX = tf.TensorSpec((), tf.int32)


def test_the_size_of_a_message(bin_dir):
    with Daemon(bin_dir, "--max_message_mb=1") as daemon:
        api = Native(daemon.address)
        api.CreateVariable(name="fits", value=tensor(np.zeros(MIB - 100, "u1")))
        with refused("RESOURCE_EXHAUSTED", str(MIB)):
            api.CreateVariable(name="large", value=tensor(np.zeros(MIB, "u1")))


def test_nodes(bin_dir):
    def chain(length):
        return lambda x: [x := tf.sin(x) for _ in range(length)][-1]

    with Daemon(bin_dir, "--max_nodes=100") as daemon:
        api = Native(daemon.address)
        register(api, chain(60), tf.TensorSpec(()), name="first")
        with refused("RESOURCE_EXHAUSTED", "124 nodes", "--max_nodes is 100"):
            register(api, chain(60), tf.TensorSpec(()), name="second")
        api.DeleteFunctions(names=["first"])
        register(api, chain(60), tf.TensorSpec(()), name="second")
        with tf.Graph().as_default(), v1.Session(daemon.target) as session:
            assert session.run(chain(60)(0.0)) == 0
            with pytest.raises(tf.errors.ResourceExhaustedError, match="--max_nodes"):
                session.run(chain(60)(0.0))


def test_nesting(api):
    def field(number, content):
        prefix = pb.Tensor(raw=content).SerializeToString()[1 : -len(content) or None]
        return bytes([number << 3 | 2]) + (prefix or b"\0") + content

    # An attribute that names a function, which has such an attribute, and so on.
    value = b""
    for _ in range(3000):
        value = field(10, field(2, field(2, value)))
    function = field(5, field(2, value))
    with refused("INVALID_ARGUMENT", "not a FunctionDefLibrary"):
        api.RegisterFunctions(library_bytes=encoded(field(1, function)))
    with refused("INVALID_ARGUMENT", "100"):
        api.RegisterFunctions(library_text="function { " + "attr { value { func { " * 3000)
    create = api.channel.unary_unary("/tensorflow.MasterService/CreateSession")
    with refused("INVALID_ARGUMENT", "100 deep"):
        create(field(1, field(2, field(1, function))), 60)


def test_memory_for_one_call_and_for_all(bin_dir):
    def churn(size):
        total = 0.0
        for i in tf.range(20):
            total += tf.sort(tf.fill([size], tf.cast(i, tf.float32)))[0]
        return total

    def zeros(mebibytes):
        return {"dtype": "UINT8", "shape": [mebibytes * MIB], "values": [0]}

    with Daemon(bin_dir, "--memory_limit_mb=64", "--durability=off") as daemon:
        api = Native(daemon.address)
        register(api, lambda size: tf.fill([size], 1.0)[-1], INDEX)
        register(api, churn, INDEX, name="churn")
        assert run(api, "f", np.int32(7 * MIB)) == [1]
        # What it has freed does not count.
        assert run(api, "churn", np.int32(MIB // 2)) == [190]
        with refused("RESOURCE_EXHAUSTED", "for one call"):
            run(api, "f", np.int32(9 * MIB))
        for name in "ab":
            api.CreateVariable(name=name, value=zeros(30))
        with refused("RESOURCE_EXHAUSTED", "out of memory"):
            api.CreateVariable(name="c", value=zeros(30))
        api.DeleteVariable(name="a")
        api.CreateVariable(name="c", value=zeros(30))


@pytest.fixture
def small(bin_dir):
    """A daemon that must stay near 400 MiB, whatever it is sent."""
    if is_sanitized(bin_dir):
        pytest.skip("a sanitizer has its own operator new")
    with Server(bin_dir, "--resident_limit_mb=400", "--max_message_mb=64") as server:
        yield server
        assert memory_bytes(server.process, "VmHWM") < 600 * MIB
        api = Native(server.address)
        api.CreateVariable(name="after", value=tensor(np.ones(10 * MIB, "u1")))
        assert read(api, "after").sum() == 10 * MIB


@pytest.mark.parametrize("length", [500, 100_000])
@pytest.mark.parametrize("op", ["fill", "tile", "gather", "broadcast", "request"])
def test_copies_of_a_string_cannot_exhaust_memory(small, op, length):
    text, count = "x" * length, 3000 * MIB // length
    copies = {
        "fill": lambda n: tf.fill([n], text),
        "tile": lambda n: tf.tile([text], [n]),
        "gather": lambda n: tf.gather([text], tf.zeros([n], tf.int32)),
        "broadcast": lambda n: tf.broadcast_to(text, [n]),
    }
    api = Native(small.address)
    with refused("RESOURCE_EXHAUSTED", "memory"):
        if op == "request":
            value = {"dtype": "STRING", "shape": [count], "string_values": [text]}
            api.CreateVariable(name="v", value=value)
        else:
            register(api, lambda n: tf.reduce_max(tf.strings.length(copies[op](n))), INDEX)
            run(api, "f", np.int32(count))


def test_a_request_that_swells_when_it_is_parsed(small):
    api = Native(small.address)
    empty_nodes = b"\x1a\x00" * (20 * MIB)
    library = b"\x0a" + pb.Tensor(raw=empty_nodes).SerializeToString()[1:]
    with refused("RESOURCE_EXHAUSTED", "memory"):
        api.RegisterFunctions(library_bytes=encoded(library))
    with refused("RESOURCE_EXHAUSTED", "memory"):
        api.channel.unary_unary("/partita.v1.Partita/Run")(empty_nodes, 60)


def test_a_table_cannot_exhaust_memory(small):
    def grow():
        for key in tf.range(100_000, dtype=tf.int64):
            table.insert(key, "x" * 30_000)
        return tf.constant(0)

    with tf.Graph().as_default(), v1.Session(small.target) as session:
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, "")
        with pytest.raises(tf.errors.ResourceExhaustedError):
            session.run(tf.function(grow)())
        assert session.run(table.size()) == 0


@pytest.mark.parametrize("path", ["/partita.v1.Partita/Run", "/grpc.health.v1.Health/Check"])
def test_requests_that_never_end_cost_their_sender_the_connection(small, path):
    bystander = Native(small.address)
    with RawGrpc(small) as client, pytest.raises((ConnectionResetError, BrokenPipeError)):
        for stream in range(1, 40, 2):
            client.open(stream, path)
            client.send(stream, struct.pack(">BI", 0, 60 * MIB) + bytes(59 * MIB))
    assert small.metrics()["partita_evicted_connections_total"] == 1
    bystander.ListDevices()
    eventually(lambda: small.metrics()["partita_request_bytes"] < MIB)


def test_streams_that_send_nothing_cannot_exhaust_memory(small):
    with contextlib.ExitStack() as stack:
        for _ in range(16):
            client = stack.enter_context(RawGrpc(small))
            with contextlib.suppress(ConnectionError):
                for stream in range(1, 8000, 2):
                    client.open(stream, "/partita.v1.Partita/Run")
                client.socket.sendall(frame(6, 0, 0, b"the last"))
                while client.receive(may_be_reset=True) != (6, b"the last"):
                    pass
        assert small.metrics()["partita_evicted_connections_total"] > 0
        Native(small.address).ListDevices()
    eventually(lambda: small.metrics()["partita_request_bytes"] < MIB)


def test_reflection_takes_only_small_requests(small):
    path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
    ask = grpc.insecure_channel(small.address).stream_stream(path)
    assert b"partita.v1.Partita" in next(ask(iter([b"\x3a\x00"]), 60))
    with refused("RESOURCE_EXHAUSTED", "4096"):
        next(ask(iter([b"\x7a\x00" * (10 * MIB)]), 60))


def test_when_memory_has_run_out_state_can_still_be_deleted(small):
    api = Native(small.address, "full")
    api.SetDurability(durability="DURABILITY_OFF")
    value = {"dtype": "STRING", "shape": [1000], "string_values": ["x" * 1000]}
    refusals = sum(
        api.start("CreateVariable", name=f"v{i}", value=value).code()
        == grpc.StatusCode.RESOURCE_EXHAUSTED
        for i in range(1000)
    )
    assert 500 < refusals < 800
    for variable in api.ListVariables()["variables"]:
        api.DeleteVariable(name=variable["name"])


def test_calls_that_fail_at_any_point_for_want_of_memory_break_nothing(small):
    api, master = (
        Native(small.address, "full"),
        Native(small.address, service="tensorflow.MasterService"),
    )
    api.SetDurability(durability="DURABILITY_OFF")
    register(api, lambda n: tf.size(tf.unique(tf.as_string(tf.range(n), width=3000))[0]), INDEX)
    room = 375 * MIB - memory_bytes(small.process, "VmRSS")
    api.CreateVariable(name="v", value={"dtype": "UINT8", "shape": [room], "values": [1]})
    step = master.channel.unary_unary("/tensorflow.MasterService/RunStep")
    codes = set()
    for size in np.random.default_rng(0).integers(100, 8000, 100).tolist():
        codes.add(api.start("Run", function="f", args=[{"tensor": tensor(size, "i4")}]).code().name)
        codes.add(step.future(b"\x1a\x01a" * (150 * size), 60).code().name)
    assert codes == {"OK", "ABORTED", "RESOURCE_EXHAUSTED"}
    api.DeleteVariable(name="v")


def test_http_bodies_that_never_end_do_too(small):
    with contextlib.ExitStack() as stack:
        for _ in range(12):
            client = stack.enter_context(
                socket.create_connection(("127.0.0.1", small.rest_port), 60)
            )
            with contextlib.suppress(ConnectionError):
                client.sendall(
                    b"POST / HTTP/1.1\r\nContent-Length: 100000000\r\n\r\n" + bytes(90 * MIB)
                )
        assert small.metrics()["partita_evicted_connections_total"] >= 7


def test_a_compressed_request_is_not_inflated_beyond_the_limit(small):
    packed = gzip.compress(bytes(1000 * MIB), 1)
    with RawGrpc(small) as client:
        client.open(1, "/partita.v1.Partita/Run", **{"grpc-encoding": "gzip"})
        client.send(1, struct.pack(">BI", 1, len(packed)) + packed, ends=True)
        while (reply := client.receive())[0] != 1:
            pass
        assert b"grpc-status" in reply[1]


def test_replies_that_are_not_read_count_against_their_caller(small):
    api = Native(small.address)
    api.CreateVariable(name="v", value={"dtype": "FLOAT32", "shape": [MIB], "values": [1]})
    request = pb.ReadVariableRequest(name="v").SerializeToString()
    with RawGrpc(small) as client:
        # All at once, so that they are queued before the first reply.
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        for stream in range(1, 400, 2):
            client.open(stream, "/partita.v1.Partita/ReadVariable")
            client.send(stream, struct.pack(">BI", 0, len(request)) + request, ends=True)
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
        replies = 'partita_requests_total{method="partita.v1.Partita/ReadVariable",status="OK"}'
        eventually(lambda: small.metrics().get(replies, 0) >= 17)
        with refused("RESOURCE_EXHAUSTED", "unread replies"):
            api.ListDevices()
        eventually(lambda: small.metrics()["partita_running_calls"] == 1)
        assert small.metrics()[replies] < 100
    eventually(lambda: small.metrics()["partita_connections"] <= 2)
    eventually(lambda: api.start("ListDevices").code() == grpc.StatusCode.OK)


def test_at_the_limit_the_greediest_host_loses_a_connection(bin_dir):
    with Server(bin_dir, "--max_connections=20") as server, contextlib.ExitStack() as stack:

        def connect(source):
            address = ("127.0.0.1", server.rest_port)
            return stack.enter_context(socket.create_connection(address, 60, (source, 0)))

        modest = connect("127.0.0.2")
        greedy = [connect("127.0.0.3") for _ in range(100)]
        assert greedy[0].recv(1) == b""
        modest.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert modest.recv(100).startswith(b"HTTP/1.1 200")
        Native(server.address).ListDevices()
        assert server.metrics()["partita_connections"] <= 20


def test_the_number_of_sessions(bin_dir):
    with Daemon(bin_dir, "--max_sessions=2") as daemon, tf.Graph().as_default():
        one = tf.constant(1)
        first, second, third = (v1.Session(daemon.target) for _ in range(3))
        assert [first.run(one), second.run(one)] == [1, 1]
        with pytest.raises(tf.errors.ResourceExhaustedError, match="--max_sessions"):
            third.run(one)
        first.close()
        with v1.Session(daemon.target) as fourth:
            assert fourth.run(one) == 1
        second.close()


def test_an_idle_session_expires_and_a_busy_one_does_not(bin_dir):
    with Server(bin_dir, "--session_idle_timeout=2s") as server, tf.Graph().as_default():
        api = Native(server.address)
        variable = tf.Variable(tf.zeros([MIB]))
        forever = tf.while_loop(lambda i: i >= 0, lambda i: [i * 1], [0])
        session = v1.Session(server.target, config=ISOLATED)
        session.run(variable.initializer)
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(forever, options=v1.RunOptions(timeout_in_ms=3000))
        for _ in range(25):
            session.run(variable.initializer)
            time.sleep(0.1)
        assert api.memory_in_use() >= 4 * MIB
        eventually(lambda: api.memory_in_use() == 0)
        assert server.metrics()["partita_sessions"] == 0
        with pytest.raises(tf.errors.AbortedError, match="idle"):
            session.run(variable.initializer)
        with contextlib.suppress(tf.errors.AbortedError):
            session.close()


@pytest.mark.parametrize(
    "flag", ["--max_message_mb=4096", "--max_queue_time=0", "--max_connections=0", "--max_nodes=-1"]
)
def test_a_limit_that_makes_no_sense_stops_it(bin_dir, flag):
    with pytest.raises(RuntimeError, match=f"(?s)exit 1: .*{flag.split('=')[0]} is .*must be from"):
        Daemon(bin_dir, flag)
