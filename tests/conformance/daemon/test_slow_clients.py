"""Clients that pause, or that take their time. The limits are real, so this takes minutes."""

import http.client
import json
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.raw_grpc import RawGrpc, frame
from tests.harness.serving import TIMEOUT, Server, export, predict_request

# Far more than the buffers of a connection hold.
SIZE = 5_000_000
# Within the minute that a client has, and beyond the minute and the kernel's limit.
PAUSE, TOO_LONG = 50, 95
BODY = json.dumps({"inputs": SIZE}).encode()
REQUEST = b"POST /v1/models/m:predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY)


def over_rest(server, sender_pause=0, reader_pause=0, slow_reads=0):
    """The length of the result."""
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        connection.settimeout(TIMEOUT)
        connection.connect(("127.0.0.1", server.rest_port))
        connection.sendall(REQUEST[:-3])
        time.sleep(sender_pause)
        connection.sendall(REQUEST[-3:])
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        time.sleep(reader_pause)
        start = b""
        for _ in range(slow_reads):
            start += reply.read(500)
            time.sleep(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        return len(json.loads(start + reply.read())["outputs"])


def over_grpc(server, sender_pause=0, reader_pause=0):
    request = predict_request("m", {"size": np.int32(SIZE)}).SerializeToString()
    with RawGrpc(server) as client:
        # So that it is TCP which holds the daemon back, and not HTTP/2.
        window = struct.pack(">I", 2**30)
        client.socket.sendall(frame(4, 0, 0, b"\0\4" + window) + frame(8, 0, 0, window))
        client.receive()
        client.open(1, "/tensorflow.serving.PredictionService/Predict")
        client.send(1, struct.pack(">BI", 0, len(request)))
        time.sleep(sender_pause)
        client.send(1, request, ends=True)
        time.sleep(reader_pause)
        received = 0
        while received < 4 * SIZE:
            kind, payload = client.receive()
            received += len(payload) if kind == 0 else 0
        return SIZE


@pytest.mark.slow
def test_a_client_may_pause_for_a_minute_and_go_slowly_for_longer(bin_dir, tmp_path):
    size = tf.TensorSpec([], tf.int32, name="size")
    export(tmp_path / "1", serving_default=(lambda size: {"y": tf.ones([size])}, size))
    flags = ["--model_name=m", f"--model_base_path={tmp_path}"]
    with Server(bin_dir, *flags) as server, ThreadPoolExecutor(7) as pool:
        served = [
            pool.submit(call, server, **{whose: PAUSE})
            for call in (over_rest, over_grpc)
            for whose in ("sender_pause", "reader_pause")
        ]
        served.append(pool.submit(over_rest, server, slow_reads=TOO_LONG))
        dropped = [
            pool.submit(over_rest, server, **{whose: TOO_LONG})
            for whose in ("sender_pause", "reader_pause")
        ]
        assert [call.exception() or call.result() for call in served] == [SIZE] * 5
        for call in dropped:
            assert isinstance(call.exception(), ConnectionError)
