"""A daemon that stops or is replaced loses no call."""

import contextlib
import functools
import http.client
import json
import queue
import socket
import ssl
import struct
import subprocess

import grpc
import numpy as np
import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon, Native
from tests.harness.raw_grpc import RawGrpc
from tests.harness.replicas import Api, Cluster, count, frozen, is_open, kill
from tests.harness.rollouts import Load, LongCalls, Rest, predictor, roll
from tests.harness.serving import TIMEOUT, Server, eventually, export_scaler, predict_request
from tests.harness.streams import counting, open_stream, total_of
from tests.harness.traced import read, refused, set_up_counter

# A test that waits for this fails.
ENDLESS_GRACE = "--shutdown_grace=10m"
PREDICT = "/tensorflow.serving.PredictionService/Predict"
DATA, GOAWAY = 0, 7


def serving(folder):
    return "--model_name=m", f"--model_base_path={folder}"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return serving(export_scaler(tmp_path_factory.mktemp("model") / "1", 3).parent)


@pytest.fixture
def long_calls(tmp_path):
    return LongCalls(tmp_path)


@contextlib.contextmanager
def draining(server, long_calls):
    """It has had SIGTERM and asked its clients to leave, and exits once this ends."""
    api = Api(server.address)
    long_calls.register(api)
    with RawGrpc(server) as witness, long_calls.held(api):
        server.process.terminate()
        eventually(lambda: not is_open(server.rest_port))
        assert next_frame(witness, GOAWAY) == struct.pack(">II", 2**31 - 1, 0)
        yield
    assert server.process.wait(60) == 0


def post(body=b'{"inputs": [1]}'):
    return b"POST /v1/models/m:predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def connect(server):
    return socket.create_connection(("127.0.0.1", server.rest_port), TIMEOUT)


def reply_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply


def send_prediction(client, stream):
    request = predict_request("m", {"x": np.float32([1])}).SerializeToString()
    client.open(stream, PREDICT)
    client.send(stream, struct.pack(">BI", 0, len(request)) + request, ends=True)


def next_frame(client, wanted):
    while (frame := client.receive(may_be_reset=True))[0] != wanted:
        pass
    return frame[1]


def test_no_goaway_names_a_higher_stream_than_an_earlier_one(bin_dir):
    flags = ["--grpc_channel_arguments=grpc.max_connection_age_ms=300", "--shutdown_grace=1s"]
    with Server(bin_dir, *flags) as server, RawGrpc(server) as client:
        client.open(1, "/partita.v1.Partita/Run")
        streams = []
        with contextlib.suppress(ConnectionError):
            while True:
                kind, payload = client.receive(True)
                if kind != GOAWAY:
                    continue
                streams.append(int.from_bytes(payload[:4], "big"))
                if streams[-1] == 1:
                    server.process.terminate()
        assert streams == [2**31 - 1, 1]


def test_a_rolling_restart_fails_no_call(bin_dir, database, tmp_path):
    roll(bin_dir, database, tmp_path, holds=[True, False])


def test_an_owner_waits_for_a_call_that_was_forwarded_to_it(bin_dir, database, long_calls):
    with Cluster(bin_dir, database, ENDLESS_GRACE, long_calls.flag, size=2) as cluster:
        set_up_counter(cluster.apis()[0])
        owner = cluster.owner("default")
        api = Api(cluster.others(owner)[0].address)
        long_calls.register(api, counter=tf.Variable(0, dtype=tf.int64))
        with long_calls.held(api, "n", runner=Api(owner.address)):
            owner.process.terminate()
            eventually(lambda: not is_open(owner.rest_port))
            assert count(api) == 1
            with pytest.raises(subprocess.TimeoutExpired):
                owner.process.wait(2)
        assert owner.process.wait(60) == 0
        assert read(api, "n") == 2


def test_replicas_that_stop_together_answer_what_they_forward(bin_dir, database):
    with Cluster(bin_dir, database, ENDLESS_GRACE, "--lease_time=10m") as cluster:
        set_up_counter(cluster.apis()[0])
        forwarder = cluster.others(cluster.owner("default"))[0]
        requests = [counting(Api(forwarder.address), 1)] * 300
        replies = open_stream(forwarder.address, iter(requests))
        totals = [total_of(next(replies))]
        for replica in cluster.replicas:
            replica.process.terminate()
        assert totals + [total_of(reply) for reply in replies] == list(range(1, 301))
        assert [replica.process.wait(60) for replica in cluster.replicas] == [0] * 3


def test_requests_on_open_connections_are_answered(bin_dir, model, long_calls):
    with (
        Server(bin_dir, *model, ENDLESS_GRACE, long_calls.flag) as server,
        connect(server) as kept,
        connect(server) as pipelined,
        RawGrpc(server) as client,
    ):
        kept.sendall(post())
        reply = reply_on(kept)
        assert (reply.headers["Connection"], json.load(reply)) == ("keep-alive", {"outputs": [3]})
        with draining(server, long_calls):
            assert next_frame(client, GOAWAY) == struct.pack(">II", 2**31 - 1, 0)
            send_prediction(client, 1)
            assert np.float32(3).tobytes() in next_frame(client, DATA)
            kept.sendall(post())
            reply = reply_on(kept)
            assert (reply.headers["Connection"], json.load(reply)) == ("close", {"outputs": [3]})
            pipelined.sendall(post() * 3)
            assert pipelined.makefile("rb").read().count(b"200 OK") == 3
        # It names the last stream that has run.
        assert next_frame(client, GOAWAY) == struct.pack(">II", 1, 0)


def test_connections_that_wait_to_be_accepted_are_answered(bin_dir, model):
    with Server(bin_dir, *model, ENDLESS_GRACE) as server, contextlib.ExitStack() as stack:
        with frozen(server):
            connections = [stack.enter_context(connect(server)) for _ in range(100)]
            for connection in connections:
                connection.sendall(post())
            clients = [stack.enter_context(RawGrpc(server)) for _ in range(20)]
            for client in clients:
                send_prediction(client, 1)
            server.process.terminate()
        assert [reply_on(connection).status for connection in connections] == [200] * 100
        assert all(np.float32(3).tobytes() in next_frame(client, DATA) for client in clients)
        assert server.process.wait(60) == 0


def test_a_request_that_is_half_sent_and_a_reply_that_is_half_read_are_finished(bin_dir, model):
    size = 1_000_000
    with (
        Server(bin_dir, *model, ENDLESS_GRACE) as server,
        connect(server) as sender,
        connect(server) as reader,
    ):
        sender.sendall(post()[:-3])
        reader.sendall(post(json.dumps({"inputs": [1] * size}).encode()))
        reply = reply_on(reader)
        server.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(2)
        assert json.load(reply) == {"outputs": [3] * size}
        sender.sendall(post()[-3:])
        assert json.load(reply_on(sender)) == {"outputs": [3]}


@pytest.mark.parametrize("has_tls", [False, True])
def test_a_client_is_answered_or_else_refused_a_connection(bin_dir, model, tmp_path, has_tls):
    flags, connect_to = [], http.client.HTTPConnection
    if has_tls:
        key, certificate = tmp_path / "key", tmp_path / "certificate"
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-subj", "/CN=x"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        flags = [f"--tls_cert={certificate}", f"--tls_key={key}"]
        context = ssl.create_default_context(cafile=certificate)
        connect_to = functools.partial(http.client.HTTPSConnection, context=context)
    with (
        Server(bin_dir, *model, *flags, ENDLESS_GRACE) as leaving,
        Server(bin_dir, *model, *flags) as staying,
    ):
        target = f"ipv4:{leaving.address},{staying.address}"
        options = [("grpc.lb_policy_name", "round_robin")]
        if has_tls:
            credentials = grpc.ssl_channel_credentials(certificate.read_bytes())
            options.append(("grpc.ssl_target_name_override", "127.0.0.1"))
            channel = grpc.secure_channel(target, credentials, options)
        else:
            channel = grpc.insecure_channel(target, options)

        def rest():
            return Rest(leaving.rest_port, staying.rest_port, connect=connect_to)

        calls = [predictor(channel, "m"), lambda: rest().predict("m")] * 3
        calls += [functools.partial(rest().predict, "m") for _ in range(3)]
        with channel, Load([("m", call) for call in calls], pause=0.001) as load:
            load.await_calls(20)
            assert leaving.stop() == 0
            load.await_calls(5)
    assert (load.failures, set(load.results["m"])) == ([], {3})


def test_idle_connections_and_streams_do_not_delay_the_exit(bin_dir):
    requests = queue.SimpleQueue()
    with contextlib.ExitStack() as stack, Server(bin_dir, ENDLESS_GRACE) as server:
        stack.callback(requests.put, None)
        stack.enter_context(connect(server))
        stack.enter_context(socket.create_connection(server.address.split(":")))
        eager = stack.enter_context(RawGrpc(server))
        eager.open(1, "/tensorflow.eager.EagerService/StreamingEnqueue")
        api = Api(server.address)
        set_up_counter(api)
        replies = open_stream(server.address, iter(requests.get, None))
        requests.put(counting(api, 1))
        assert total_of(next(replies)) == 1
    with refused("UNAVAILABLE", "shutting down"):
        next(replies)


def test_a_stream_that_never_ends_is_ended_between_two_calls(bin_dir, tmp_path):
    with Daemon(bin_dir, "--shutdown_grace=6s", data_dir=tmp_path) as daemon:
        api, requests = Api(daemon.address), queue.SimpleQueue()
        set_up_counter(api)
        replies = open_stream(daemon.address, iter(requests.get, None))
        for _ in range(5):
            requests.put(counting(api, 1))
        answered = total_of(next(replies))
        daemon.process.terminate()
        with refused("UNAVAILABLE", "shutting down"):
            for reply in replies:
                answered = total_of(reply)
                requests.put(counting(api, 1))
        requests.put(None)
    with Daemon(bin_dir, data_dir=tmp_path) as restarted:
        assert read(Native(restarted.address), "n") == answered


def test_a_new_daemon_takes_the_ports_of_one_that_drains(bin_dir, model, long_calls):
    with (
        Server(bin_dir, ENDLESS_GRACE, long_calls.flag) as old,
        draining(old, long_calls),
        Server(bin_dir, *model, f"--listen={old.address}", rest_port=old.rest_port) as new,
    ):
        assert new.factor("m") == Rest(old.rest_port).predict("m") == 3


def test_a_new_daemon_takes_over_a_unix_socket(bin_dir, model, tmp_path):
    path = tmp_path / "socket"
    other = serving(export_scaler(tmp_path / "other/1", 5).parent)

    def start(*flags):
        return Daemon(bin_dir, f"--grpc_socket_path={path}", *flags)

    def new_client():
        options = [("grpc.use_local_subchannel_pool", 1)]
        return predictor(grpc.insecure_channel(f"unix:{path}", options), "m")

    kill(start(*other))
    with start(*model) as old:
        client = new_client()
        assert client() == 3
        with pytest.raises(RuntimeError, match="it is taken"):
            start(*other, f"--listen={old.address}")
        assert new_client()() == 3
        with start(*other):
            assert (client(), new_client()()) == (3, 5)
            assert old.stop() == 0
            assert new_client()() == 5
    path.unlink()
    path.write_text("not a socket")
    with pytest.raises(RuntimeError, match="it is taken"):
        start(*model)
    assert path.read_text() == "not a socket"
