"""Queues, shedding, and calls that nobody waits for."""

import socket

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.harness.daemon import Native
from tests.harness.endless_calls import await_calls, endless, prepared, spin
from tests.harness.serving import Server, export
from tests.harness.traced import read, refused, register, run, tensor

COUNT = {"function": "count", "args": [{"variable": "n"}, {"tensor": tensor(1)}]}


def test_a_full_queue_sheds_while_health_checks_are_answered_and_then_recovers(bin_dir):
    with Server(bin_dir, "--max_queued_calls=3", "--max_queue_time=10m") as server:
        api = prepared(Native(server.address))
        limit = max(16, 4 * api.ListDevices()["devices"][0]["threads"])
        with endless(api, limit):
            await_calls(server, limit)
            waiting = [api.start("Run", **COUNT) for _ in range(3)]
            await_calls(server, limit, 3)
            with refused("RESOURCE_EXHAUSTED", "--max_queued_calls", "did not start"):
                api.Run(**COUNT)
            assert api.RunStream(**COUNT)["failure"]["code"] == 8
            assert server.http("/v1/models/m:predict", "{}")[0] == 429
            health = health_pb2_grpc.HealthStub(api.channel)
            assert health.Check(health_pb2.HealthCheckRequest(), 30).status == 1
            assert [server.http(path)[0] for path in ("/healthz", "/readyz", "/")] == [200] * 3
        assert [call.code() for call in waiting] == [grpc.StatusCode.OK] * 3
        assert (read(api, "n"), server.metrics()["partita_shed_calls_total"]) == (3, 3)


def test_a_call_that_has_waited_too_long_is_shed(bin_dir):
    with Server(bin_dir, "--max_running_calls=1", "--max_queue_time=200ms") as server:
        api = prepared(Native(server.address))
        with endless(api, 1):
            await_calls(server, 1)
            with refused("RESOURCE_EXHAUSTED", "--max_queue_time"):
                api.Run(**COUNT)
        await_calls(server, 0)
        assert read(api, "n") == 0


def test_a_queued_call_that_nobody_waits_for_never_starts(bin_dir):
    with Server(bin_dir, "--max_running_calls=1", "--max_queue_time=10m") as server:
        api = prepared(Native(server.address))
        with endless(api, 1):
            await_calls(server, 1)
            cancelled = api.start("Run", **COUNT)
            await_calls(server, 1, 1)
            cancelled.cancel()
            with refused("DEADLINE_EXCEEDED"):
                api.Run(timeout=0.2, **COUNT)
            await_calls(server, 1, 0)
        assert "calls" not in api.DescribeFunction(name="count")["statistics"]


def test_one_callers_flood_does_not_hold_up_another(bin_dir, tmp_path):
    (tmp_path / "tokens").write_text(f"a admin * {'a' * 16}\nb admin * {'b' * 16}")
    with Server(
        bin_dir, f"--tokens_file={tmp_path}/tokens", "--max_running_calls=4", "--max_queue_time=10m"
    ) as server:
        flooder, other = (Native(server.address, token=letter * 16) for letter in "ab")
        with endless(prepared(flooder), 600):
            await_calls(server, 4, 596, {"Authorization": f"Bearer {'a' * 16}"})
            assert run(other, "count", "n", 5) == [5]


def test_writers_that_wait_for_a_lock_do_not_hold_up_a_reader(bin_dir):
    counter = tf.Variable(0, dtype=tf.int64)
    with Server(bin_dir, "--max_running_calls=2", "--max_queue_time=10m") as server:
        api = prepared(Native(server.address))
        register(api, lambda: counter.assign(spin(counter.read_value())))
        holder = api.start("Run", function="f", args=[{"variable": "n"}])
        await_calls(server, 1)
        writers = [api.start("Run", **COUNT) for _ in range(10)]
        await_calls(server, 11)
        assert read(api, "n") == 0
        holder.cancel()
        assert [call.code() for call in writers] == [grpc.StatusCode.OK] * 10


def test_a_call_with_no_deadline_can_be_given_one(bin_dir):
    with Server(bin_dir, "--max_call_time=2s") as server:
        api = prepared(Native(server.address))
        with refused("DEADLINE_EXCEEDED", "node"):
            run(api, "spin", 0, timeout=120)


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_a_call_stops_when_its_connection_closes(bin_dir, tmp_path, protocol):
    export(tmp_path / "1", serving_default=(spin, tf.TensorSpec((), tf.int64, name="x")))
    flags = ["--model_name=m", f"--model_base_path={tmp_path}", "--rest_api_timeout_in_ms=0"]
    with Server(bin_dir, *flags) as server:
        api = prepared(Native(server.address))
        if protocol == "grpc":
            call = api.start("Run", 600, function="spin", args=[{"tensor": tensor(np.int64(0))}])
            connection = api.channel
        else:
            connection = call = socket.create_connection(("127.0.0.1", server.rest_port))
            call.sendall(
                b'POST /v1/models/m:predict HTTP/1.1\r\nContent-Length: 13\r\n\r\n{"inputs": 0}'
            )
        await_calls(server, 1)
        connection.close()
        await_calls(server, 0)
