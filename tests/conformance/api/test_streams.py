"""RunStream, and the connections that all calls share."""

import asyncio
import os
import queue
import socket
import time
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf

import partita
from tests.harness.daemon import Daemon, Native
from tests.harness.streams import counting, open_stream, total_of
from tests.harness.traced import read, register, run, set_up_counter


def test_calls_take_effect_and_are_answered_in_order(daemon, api):
    set_up_counter(api)
    steps = range(1, 1001)
    replies = open_stream(daemon.address, (counting(api, by) for by in steps))
    assert [total_of(reply) for reply in replies] == np.cumsum(steps).tolist()


def test_a_call_that_fails_does_not_end_the_stream(daemon, api):
    set_up_counter(api)
    requests = [counting(api, 1), counting(api, 1.5), b"\xff", counting(api, 2)]
    first, wrong, malformed, last = open_stream(daemon.address, iter(requests))
    assert (total_of(first), total_of(last)) == (1, 3)
    assert wrong.failure.code == malformed.failure.code == grpc.StatusCode.INVALID_ARGUMENT.value[0]
    assert "int64" in wrong.failure.message
    assert "not a partita.v1.RunRequest" in malformed.failure.message


def test_a_request_id_is_honoured_in_a_stream(daemon, api):
    set_up_counter(api)
    requests = [counting(api, 1, request_id=name) for name in ("a", "b", "a")]
    assert [total_of(reply) for reply in open_stream(daemon.address, iter(requests))] == [1, 2, 1]
    assert read(api, "n") == 2


def test_an_empty_stream_ends_well(daemon):
    assert list(open_stream(daemon.address, iter([]))) == []


def test_what_a_stream_has_answered_survives_a_crash(bin_dir, tmp_path):
    crashing = Daemon(bin_dir, data_dir=tmp_path)
    api = Native(crashing.address)
    set_up_counter(api)
    replies = open_stream(crashing.address, (counting(api, 1) for _ in range(100_000)))
    answered = [total_of(next(replies)) for _ in range(300)][-1]
    crashing.process.kill()
    crashing.process.wait()
    with Daemon(bin_dir, data_dir=tmp_path) as restarted:
        assert read(Native(restarted.address), "n") >= answered == 300


def test_cancelling_a_stream_undoes_the_call_that_is_running(daemon, api):
    def endless(counter):
        tf.raw_ops.AssignAddVariableOp(resource=counter, value=tf.constant(1, tf.int64))
        return tf.while_loop(lambda x: x >= 0, lambda x: [x * x], [tf.constant(1.0)])

    set_up_counter(api)
    register(api, endless, tf.TensorSpec([], tf.resource))
    _, forever = api.prepare("Run", function="f", args=[{"variable": "n"}])
    replies = open_stream(daemon.address, iter([counting(api, 5), forever.SerializeToString()]))
    assert total_of(next(replies)) == 5
    time.sleep(0.2)
    replies.cancel()
    # This waits for the lock that the endless call holds.
    assert run(api, "count", "n", 1) == [6]


def test_a_client_that_reads_nothing_is_held_back(daemon, api):
    def large(counter):
        tf.raw_ops.AssignAddVariableOp(resource=counter, value=tf.constant(1, tf.int64))
        return tf.random.uniform([1 << 20])

    set_up_counter(api)
    register(api, large, tf.TensorSpec([], tf.resource))
    _, request = api.prepare("Run", function="f", args=[{"variable": "n"}], encoding="ENCODING_RAW")
    replies = open_stream(daemon.address, iter([request.SerializeToString()] * 200))
    before, count = -1, 0
    deadline = time.monotonic() + 120
    while count == 0 or count != before:
        assert time.monotonic() < deadline, "the stream never came to rest"
        time.sleep(0.5)
        before, count = count, read(api, "n")
    assert count < 100
    assert sum(reply.HasField("response") for reply in replies) == 200


def test_an_open_stream_does_not_keep_the_daemon_from_stopping(bin_dir):
    requests = queue.Queue()
    with Daemon(bin_dir) as daemon:
        api = Native(daemon.address)
        set_up_counter(api)
        replies = open_stream(daemon.address, iter(requests.get, None))
        requests.put(counting(api, 1))
        assert total_of(next(replies)) == 1
    with pytest.raises(grpc.RpcError):
        next(replies)
    requests.put(None)


def test_connections_that_say_nothing_or_nonsense_harm_no_other(bin_dir):
    with Daemon(bin_dir) as daemon:
        api, address = Native(daemon.address), tuple(daemon.address.split(":"))
        set_up_counter(api)
        descriptors = Path(f"/proc/{daemon.process.pid}/fd")
        open_before = len(os.listdir(descriptors))
        connections = [socket.create_connection(address) for _ in range(60)]
        for connection in connections[::2]:
            connection.sendall(b"GET / HTTP/1.1\r\n\r\n" * 3)
        assert run(api, "count", "n", 1) == [1]
        for connection in connections:
            connection.close()
        deadline = time.monotonic() + 30
        while len(os.listdir(descriptors)) > open_before and time.monotonic() < deadline:
            time.sleep(0.05)
        assert len(os.listdir(descriptors)) <= open_before


def test_the_python_client_maps_a_function_over_a_stream(daemon, client, container):
    divide = client.register(lambda x, y: x // y, (1, 1), name="divide")
    assert divide.map([8, 9], [2, 3]) == [4, 3]
    assert divide.map([], []) == []
    first, failure, last = divide.map([8, 1, 6], [2, 0, 3], return_exceptions=True)
    assert (first, type(failure), last) == (4, partita.InvalidArgumentError, 2)
    with pytest.raises(partita.InvalidArgumentError, match="zero") as error:
        divide.map([8, 1], [2, 0])
    assert "in call 1 " in error.value.__notes__[0]

    async def in_a_task():
        async with partita.AsyncClient(daemon.address, container=container) as other:
            return await (await other.function("divide")).map([8, 9], [2, 3])

    assert asyncio.run(in_a_task()) == [4, 3]
