"""Concurrent retried increments and reads, and the check of their history."""

import bisect
import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import tensorflow as tf

from .replicas import Api, count, is_passing, kill, retried
from .serving import eventually
from .traced import read, register, set_up_counter

CONTAINERS = ["a", "b", "c", "d"]


def make_counter_linger(api):
    """So that many faults fall within a transaction."""

    def linger(total, step):
        end = tf.timestamp() + 0.002
        while tf.timestamp() < end:
            step += 0  # a loop with no result would be pruned
        tf.raw_ops.AssignAddVariableOp(resource=total, value=step)
        return tf.raw_ops.ReadVariableOp(resource=total, dtype=tf.int64)

    specs = [tf.TensorSpec((), dtype) for dtype in (tf.resource, tf.int64)]
    register(api, linger, *specs, name="count", replace=True)


class Workload:
    """Each increment is sent until it is answered, and every call's start and end are noted."""

    def __init__(self, cluster, proxy):
        self.cluster, self.proxy = cluster, proxy
        self.increments = {name: [] for name in CONTAINERS}
        self.reads = {name: [] for name in CONTAINERS}
        self._stop = threading.Event()
        for name in CONTAINERS:
            api = Api(proxy.address, name)
            set_up_counter(api)
            make_counter_linger(api)

    def _increment(self, api, caller):
        for number in itertools.takewhile(lambda _: not self._stop.is_set(), itertools.count()):
            start = time.monotonic()
            total = retried(lambda n=number: count(api, request_id=f"{caller}-{n}", timeout=2))
            self.increments[api.container].append((start, time.monotonic(), total))

    def _read(self, apis):
        """Straight from one replica, so that reads are waiting for it when it thaws."""
        for api in itertools.takewhile(lambda _: not self._stop.wait(0.01), itertools.cycle(apis)):
            start = time.monotonic()
            try:
                value = api.ReadVariable(name="n", timeout=30)["value"]["int_values"][0]
                self.reads[api.container].append((start, time.monotonic(), int(value)))
            except grpc.RpcError as error:
                assert is_passing(error), error

    @contextlib.contextmanager
    def running(self):
        writers = [Api(self.proxy.address, name) for name in CONTAINERS * 2]
        readers = [[Api(r.address, name) for name in CONTAINERS] for r in self.cluster.replicas]
        with ThreadPoolExecutor(len(writers) + len(readers)) as pool:
            self._tasks = [pool.submit(self._increment, api, n) for n, api in enumerate(writers)]
            self._tasks += [pool.submit(self._read, apis) for apis in readers]
            try:
                self.await_progress()
                yield self
                self.await_progress()
            finally:
                self._stop.set()
        for task in self._tasks:
            task.result()

    def await_progress(self):
        goals = {name: len(done) + 20 for name, done in self.increments.items()}

        def has_progressed():
            for task in self._tasks:
                if task.done():
                    task.result()
            return all(len(self.increments[name]) >= goal for name, goal in goals.items())

        eventually(has_progressed, 120)

    def check(self):
        """Against a new replica too, which knows only what PostgreSQL has."""
        for replica in self.cluster.running:
            kill(replica)
        fresh = self.cluster.restart(self.cluster.replicas[0])
        for name in CONTAINERS:
            increments, api = self.increments[name], Api(fresh.address, name)
            stored = retried(lambda api=api: read(api, "n"))
            assert sorted(total for _, _, total in increments) == list(range(1, stored + 1))
            # No call gives less than one that had ended before it began.
            assert self.reads[name]
            calls = sorted(increments + self.reads[name], key=lambda call: call[1])
            ends = [end for _, end, _ in calls]
            highest = [0, *itertools.accumulate((value for _, _, value in calls), max)]
            for start, _, value in calls:
                assert value >= highest[bisect.bisect_left(ends, start)]
