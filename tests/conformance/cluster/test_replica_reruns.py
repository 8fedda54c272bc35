"""A call whose commit is refused starts again, and answers with its last results alone."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

from tests.harness.replicas import Api, Cluster
from tests.harness.serving import eventually, export
from tests.harness.traced import read, register, run, tensor


class Gate:
    """Holds a call within its transaction while the replica loses its containers."""

    def __init__(self, folder, postgres, database):
        self.path, self.postgres, self.database = folder / "gate", postgres, database
        self.path.write_text("closed")

    def add_one_behind(self, total):
        """Also gives the length of the gate's text as the attempt began."""
        seen = tf.strings.length(tf.io.read_file(str(self.path)), unit="BYTE")
        size = seen * 0 + 2**24
        held = tf.fill([size], tf.constant(1, tf.int8))
        while tf.not_equal(tf.io.read_file(str(self.path)), "open"):
            size += 0  # a loop with no result would be pruned
        return tf.stack([total.assign_add(tf.cast(held[size - 1], tf.int32)), seen])

    def interrupt(self, replica, call):
        with ThreadPoolExecutor(1) as pool:
            outcome = pool.submit(call)
            try:
                api = Api(replica.address)
                eventually(lambda: outcome.done() or api.memory_in_use() >= 2**24)
                self.postgres.sql("DELETE FROM partita_replicas", self.database)
                eventually(lambda: "has lost its containers" in replica.log)
                eventually(lambda: replica.metrics()["partita_has_lease"] == 1)
            finally:
                self.path.with_name("next").write_text("open")
                self.path.with_name("next").replace(self.path)
            return outcome.result()


ONCE_WITH_THE_GATE_OPEN = [1, len("open")]


@pytest.fixture
def gate(tmp_path, postgres, database):
    return Gate(tmp_path, postgres, database)


@pytest.fixture
def cluster(bin_dir, database, tmp_path):
    flags = ["--durability=sync", f"--file_root={tmp_path}"]
    with Cluster(bin_dir, database, *flags, size=0) as running:
        yield running


@pytest.fixture
def api(cluster, gate):
    api, total = Api(cluster.start().address), tf.Variable(0)
    api.CreateVariable(name="n", value=tensor(0, "int32"))
    register(api, lambda: gate.add_one_behind(total))
    return api


def test_a_native_call(cluster, gate, api):
    (result,) = gate.interrupt(cluster.replicas[0], lambda: run(api, "f", "n"))
    assert result.tolist() == ONCE_WITH_THE_GATE_OPEN
    assert read(api, "n") == 1


def test_tensorflows_rpc_client(cluster, gate, api):
    (replica,) = cluster.replicas
    client = tf.distribute.experimental.rpc.Client.create(
        "grpc", replica.address, timeout_in_ms=60_000
    )

    def call():
        return client.call("f", [tf.constant("n")], tf.TensorSpec([2], tf.int32)).get_value()

    assert gate.interrupt(replica, call).numpy().tolist() == ONCE_WITH_THE_GATE_OPEN
    assert read(api, "n") == 1


def test_a_sessions_step(cluster, gate):
    replica = cluster.start()
    with tf.Graph().as_default(), tf.compat.v1.Session(replica.target) as session:
        total = tf.Variable(0)
        step = tf.function(lambda: gate.add_one_behind(total))()
        session.run(total.initializer)
        result = gate.interrupt(replica, lambda: session.run(step))
        assert result.tolist() == ONCE_WITH_THE_GATE_OPEN
        assert session.run(total) == 1


def test_a_durable_model(cluster, gate, tmp_path):
    total, spec = tf.Variable(0), tf.TensorSpec([], tf.int32)
    signature = (lambda x: {"y": gate.add_one_behind(total) + x}, spec)
    export(tmp_path / "m/1", [total], serving_default=signature)
    flags = ["--model_name=m", f"--model_base_path={tmp_path}/m", "--durable_models=m"]
    replica = cluster.start(*flags)
    reply = gate.interrupt(replica, lambda: replica.post("m:predict", {"inputs": 0}))
    assert reply == {"outputs": ONCE_WITH_THE_GATE_OPEN}
