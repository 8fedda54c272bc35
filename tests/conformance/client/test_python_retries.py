"""The Python package's deadlines and retries, with replies lost on the way."""

import asyncio
import collections
import concurrent.futures
import time
from pathlib import Path

import grpc
import pytest
import tensorflow as tf

import partita
from tests.harness.daemon import Daemon


class LossyProxy(grpc.GenericRpcHandler):
    """Passes requests to the daemon, and loses the replies to as many as `losses` says."""

    def __init__(self, target):
        self.losses, self.requests = collections.Counter(), collections.Counter()
        self._channel = grpc.insecure_channel(target)
        self._server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def service(self, details):
        method = details.method.rpartition("/")[2]

        def forward(request, context):
            self.requests[method] += 1
            try:
                reply = self._channel.unary_unary(details.method)(request, timeout=60)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            if self.losses[method] > 0:
                self.losses[method] -= 1
                context.abort(grpc.StatusCode.UNAVAILABLE, "the reply was lost")
            return reply

        return grpc.unary_unary_rpc_method_handler(forward)

    def close(self):
        self._server.stop(None).wait()
        self._channel.close()


@pytest.fixture
def proxy(daemon):
    running = LossyProxy(daemon.address)
    yield running
    running.close()


@pytest.fixture
def lossy(proxy, container):
    with partita.Client(proxy.address, container=container, timeout=60) as connected:
        yield connected


def add_counter(client):
    client.register_library(Path("examples/counter.pbtxt").read_text())
    client.create_variable("n", 0, "int64")
    return client.function("count")


def add_spinner(client):
    """Changes a variable, and then takes as long as it is asked to."""
    calls = tf.Variable(0, name="calls")

    def spin(turns):
        x = tf.cast(calls.assign_add(1), tf.float32)
        while turns > 0:
            x, turns = tf.sin(x), turns - 1
        return x

    return client.register(spin, tf.TensorSpec([], tf.int64))


def test_a_call_whose_replies_are_lost_is_applied_once(lossy, proxy):
    count = add_counter(lossy)
    proxy.losses["Run"] = 3
    assert (count("n", 1), count("n", 1)) == (1, 2)
    assert proxy.requests["Run"] == 5


def test_asyncio_retries_too(client, proxy, container):
    add_counter(client)
    proxy.losses.update(Run=2, DescribeFunction=1)

    async def main():
        async with partita.AsyncClient(proxy.address, container=container) as lossy:
            return await (await lossy.function("count"))("n", 1)

    assert (asyncio.run(main()), proxy.requests["Run"]) == (1, 3)


def test_a_call_that_gave_up_can_be_sent_again_by_its_id(client, proxy, container):
    count = add_counter(client)
    proxy.losses["Run"] = 1
    impatient = partita.Client(proxy.address, container=container, retry_for=0)
    with impatient, pytest.raises(partita.UnavailableError) as error:
        impatient.function("count")("n", 1)
    assert count.with_request_id(error.value.request_id)("n", 1) == 1
    assert count("n", 1) == 2


@pytest.mark.parametrize(
    ("method", "request_it"),
    [
        ("AssignVariable", lambda client: client.assign_variable("n", 1)),
        ("CreateVariable", lambda client: client.create_variable("m", 1)),
        ("DeleteVariable", lambda client: client.delete_variable("n")),
        ("DeleteFunctions", lambda client: client.delete_functions("count")),
        ("SetDurability", lambda client: client.set_durability("off")),
    ],
)
def test_what_could_apply_twice_is_sent_once(client, lossy, proxy, method, request_it):
    add_counter(client)
    proxy.losses[method] = 1
    with pytest.raises(partita.UnavailableError):
        request_it(lossy)
    assert proxy.requests[method] == 1


def test_a_function_that_writes_files_is_sent_once(lossy, proxy, tmp_path):
    write = lossy.register(lambda path: tf.io.write_file(path, "x"), "", name="write")
    assert write(str(tmp_path / "first")) is None
    proxy.losses["Run"] = 1
    with pytest.raises(partita.UnavailableError):
        write(str(tmp_path / "second"))
    assert proxy.requests["Run"] == 2


def test_registering_survives_lost_replies(lossy, proxy):
    proxy.losses.update(Deploy=1, StageTensors=2, DescribeFunction=1)
    add_spinner(lossy)(0)
    assert lossy.read_variable("spin/calls") == 1


def test_retries_end_with_their_time_or_the_deadline(proxy):
    proxy.losses["ListDevices"] = 1000
    for options in ({"retry_for": 0.3}, {"retry_for": 60, "timeout": 0.3}):
        start = time.monotonic()
        failures = (partita.UnavailableError, partita.DeadlineExceededError)
        with partita.Client(proxy.address, **options) as client, pytest.raises(failures):
            client.list_devices()
        assert 0.1 < time.monotonic() - start < 10


def test_a_call_past_its_deadline_changes_nothing(client):
    spin = add_spinner(client)
    with pytest.raises(partita.DeadlineExceededError) as error:
        spin.with_timeout(0.2)(2**40)
    assert isinstance(error.value, TimeoutError)
    spin(1)
    assert client.read_variable("spin/calls") == 1


def test_cancelling_a_task_cancels_its_call(client, daemon, container):
    add_spinner(client)

    async def main():
        async with partita.AsyncClient(daemon.address, container=container, timeout=60) as other:
            spin = await other.function("spin")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(spin(2**40), 0.2)
            # The first call has the variable's lock until it ends.
            await spin.with_timeout(20)(1)

    asyncio.run(main())
    assert client.read_variable("spin/calls") == 1


def test_requests_wait_for_a_daemon_that_restarts(bin_dir, tmp_path):
    with Daemon(bin_dir, data_dir=tmp_path) as first:
        client = partita.Client(first.address, retry_for=60)
        count = add_counter(client)
        client.create_variable("spare", 0)
        count("n", 1)
    with client, concurrent.futures.ThreadPoolExecutor(2) as pool:
        total, deletion = pool.submit(count, "n", 1), pool.submit(client.delete_variable, "spare")
        time.sleep(0.2)
        with Daemon(bin_dir, f"--listen={first.address}", data_dir=tmp_path):
            assert (total.result(), deletion.result()) == (2, None)
