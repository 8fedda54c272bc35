"""Calls that run until they are cancelled, to keep a daemon busy."""

import contextlib

import tensorflow as tf

from .serving import eventually
from .traced import register, set_up_counter, tensor


def spin(start):
    while start >= 0:
        start = start * 1
    return start


def prepared(api):
    set_up_counter(api)
    register(api, spin, tf.TensorSpec((), tf.int64), name="spin")
    return api


def await_calls(server, running, queued=0, headers=None):
    def counts():
        metrics = server.metrics(headers)
        # One of them exports the metrics.
        return metrics["partita_running_calls"] - 1, metrics["partita_queued_calls"]

    eventually(lambda: counts() == (running, queued))


@contextlib.contextmanager
def endless(api, count):
    stub, request = api.prepare("Run", function="spin", args=[{"tensor": tensor(0)}])
    calls = [stub.future(request, 120, api.metadata) for _ in range(count)]
    try:
        yield calls
    finally:
        for call in calls:
            call.cancel()
