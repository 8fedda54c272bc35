"""Restarts replicas in turn, under load from clients that never send a call twice."""

import contextlib
import http.client
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_service_pb2_grpc

from partita.v1 import partita_pb2

from .replicas import Api, Cluster, Nginx, count
from .serving import (
    TIMEOUT,
    eventually,
    export_counter,
    export_scaler,
    predict_request,
    write_config,
)
from .traced import register, set_up_counter, tensor

BALLAST = 2**24


class LongCalls:
    """Calls that last until they are let go."""

    def __init__(self, folder):
        self.flag = f"--file_root={folder}"
        self._gate = folder / "gate"

    def register(self, api, counter=None):
        """They touch no state, unless there is a `counter` to add one to."""

        def wait(size):
            if counter is not None:
                counter.assign_add(1)
            held = tf.fill([size], tf.constant(1, tf.int8))
            while tf.io.read_file(str(self._gate)) != "open":
                size += 0  # a loop with no result would be pruned
            return held[size - 1]

        register(api, wait, tf.TensorSpec((), tf.int32), name="wait")

    def _set(self, state):
        draft = self._gate.with_suffix(".draft")
        draft.write_text(state)
        draft.replace(self._gate)

    @contextlib.contextmanager
    def held(self, api, *variables, runner=None):
        """One runs throughout, and must then succeed. `runner` is where it is forwarded to."""
        self._set("closed")
        args = [{"tensor": tensor(BALLAST, np.int32)}, *({"variable": name} for name in variables)]
        call = api.start("Run", 600, function="wait", args=args)
        try:
            eventually(lambda: (runner or api).memory_in_use() >= BALLAST)
            yield
            assert not call.done(), call.exception()
        finally:
            self._set("open")
        call.result()


class ApiOn(Api):
    """Takes a channel in place of an address."""

    def _connect(self, channel):
        return channel, partita_pb2.DESCRIPTOR.pool


class Rest:
    """Keeps its connection for as long as it may. It turns to the next port only when one refuses
    a connection, and so has been sent nothing."""

    def __init__(self, *ports, connect=http.client.HTTPConnection):
        self._ports, self._tries = itertools.cycle(ports), 2 * len(ports)
        self._connect, self._connection = connect, None

    def _open(self):
        for port in itertools.islice(self._ports, self._tries):
            self._connection = self._connect("127.0.0.1", port, timeout=TIMEOUT)
            with contextlib.suppress(ConnectionRefusedError):
                return self._connection.connect()
        raise ConnectionRefusedError

    def predict(self, model):
        if self._connection is None or self._connection.sock is None:
            self._open()
        try:
            self._connection.request("POST", f"/v1/models/{model}:predict", '{"inputs": [1]}')
            reply = self._connection.getresponse()
            text = reply.read()
        except Exception:
            self._connection.close()
            raise
        assert reply.status == 200, text
        return json.loads(text)["outputs"][0]


def predictor(channel, model):
    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
    request = predict_request(model, {"x": np.float32([1])})
    return lambda: stub.Predict(request, TIMEOUT).outputs["y"].float_val[0]


class Load:
    """Each caller is a name and a function, and has a thread. Keeps the results by name."""

    def __init__(self, callers, pause):
        self.results = {name: [] for name, _ in callers}
        self.failures = []
        self._callers, self._pause = callers, pause
        self._made = [0] * len(callers)
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(len(callers))

    def _work(self, index, name, call):
        while not self._stop.is_set():
            try:
                self.results[name].append(call())
            except Exception as error:
                self.failures.append(f"caller {index} of {name}: {error!r}")
            self._made[index] += 1
            time.sleep(self._pause)

    def await_calls(self, number):
        """Until every caller has made that many more."""
        goals = [made + number for made in self._made]
        eventually(lambda: all(m >= g for m, g in zip(self._made, goals, strict=True)), 300)

    def __enter__(self):
        for index, caller in enumerate(self._callers):
            self._pool.submit(self._work, index, *caller)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()


def round_robin(replicas):
    """gRPC itself moves a call that no replica has seen, which is all that this channel repeats."""
    options = [(f"grpc.{which}_reconnect_backoff_ms", 100) for which in ("initial", "max")]
    options += [("grpc.lb_policy_name", "round_robin"), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel("ipv4:" + ",".join(r.address for r in replicas), options)


def roll(bin_dir, database, folder, holds, pause=0.005):
    """Restarts all three replicas once for each of `holds`, which says whether each has a long call
    as it stops. Checks that every call was applied once, and gives how many there were."""
    export_scaler(folder / "plain/1", 3)
    export_counter(folder / "kept/1")
    config = write_config(folder / "models", plain=[folder / "plain"], kept=[folder / "kept"])
    long_calls = LongCalls(folder)
    # So long that only a hand-over can move a container, and only a drain can end a replica.
    patience = ["--lease_time=10m", "--shutdown_grace=10m"]
    flags = [config, "--durable_models=kept", long_calls.flag, *patience]
    with Cluster(bin_dir, database, *flags) as cluster, Nginx(cluster.replicas) as proxy:
        long_calls.register(cluster.apis()[0])
        containers = [cluster.name_placed_on(replica) for replica in cluster.replicas]
        for container in containers:
            set_up_counter(Api(proxy.address, container))
        proxied = grpc.insecure_channel(proxy.address, [("grpc.enable_retries", 0)])
        direct = round_robin(cluster.replicas)
        rest_ports = [replica.rest_port for replica in cluster.replicas]
        callers = []
        for model in ("plain", "kept"):
            callers += [(model, predictor(channel, model)) for channel in (proxied, direct)]
            for rest in (Rest(proxy.rest_port), Rest(*rest_ports)):
                callers.append((model, lambda rest=rest, model=model: rest.predict(model)))
        for container, channel in itertools.product(containers, (proxied, direct)):
            api = ApiOn(channel, container)
            callers.append((container, lambda api=api: count(api)))

        with Load(callers, pause) as load:
            for holds_call, index in itertools.product(holds, range(3)):
                load.await_calls(20)
                old = cluster.replicas[index]
                with long_calls.held(Api(old.address)) if holds_call else contextlib.nullcontext():
                    old.process.terminate()
                    eventually(lambda old=old: "stopping" in old.log)
                    load.await_calls(30)
                assert old.process.wait(60) == 0, old.log
                cluster.restart(old)
            load.await_calls(20)
        for channel in (proxied, direct):
            channel.close()

    made = sum(map(len, load.results.values())) + len(load.failures)
    assert not load.failures, f"{len(load.failures)} of {made} failed: {load.failures[:5]}"
    assert set(load.results.pop("plain")) == {3}
    for totals in load.results.values():
        assert sorted(totals) == list(range(1, len(totals) + 1))
    return made
