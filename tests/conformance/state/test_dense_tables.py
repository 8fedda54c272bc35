"""Dense tables outlive the daemon, and their checkpoints suit TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.harness.daemon import Daemon

v1 = tf.compat.v1
KEYS = {
    "colliding": np.arange(1, 41) * 1024,
    "pairs": np.array([[1, i] for i in range(40)]),
    "words": np.array([b"w%d" % i for i in range(40)], object),
    "phrases": np.array([[b"w" * i, b"w" * (40 - i)] for i in range(40)], object),
}
VALUES = np.arange(40)


def dense_table(keys):
    markers = (b"empty", b"deleted") if keys.dtype == object else (-1, -2)
    empty, deleted = (np.full(keys.shape[1:], marker, keys.dtype) for marker in markers)
    return tf.lookup.experimental.DenseHashTable(
        tf.as_dtype(keys.dtype), tf.int64, -1, empty, deleted, initial_num_buckets=4, name="table"
    )


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_tensorflow_finds_the_keys_in_our_checkpoint(session, tmp_path, keys):
    table = dense_table(keys)
    session.run(table.insert(keys, VALUES))
    saver = v1.train.Saver()
    prefix = saver.save(session, str(tmp_path / "saved"))
    with v1.Session() as local:
        saver.restore(local, prefix)
        assert_array_equal(local.run(table.lookup(keys)), VALUES)


@pytest.mark.parametrize("kind", ["pairs", "phrases"])
def test_vector_keys_survive_a_restart_and_an_import(bin_dir, tmp_path, kind):
    keys = KEYS[kind]
    with tf.Graph().as_default() as graph:
        table = dense_table(keys)
        writes = [table.insert(keys, VALUES), table.remove(keys[:1])]
        found = table.lookup(keys)

    def start(data):
        return Daemon(bin_dir, f"--file_root={tmp_path}", data_dir=tmp_path / data)

    def check(daemon):
        with v1.Session(daemon.target, graph) as session:
            assert_array_equal(session.run(found), [-1, *VALUES[1:]])

    with start("first") as daemon, v1.Session(daemon.target, graph) as session:
        for write in writes:
            session.run(write)
    with start("first") as daemon:
        check(daemon)
        assert daemon.cli("export", "saved", "--sessions").stdout == "exported table\n"
    with start("second") as daemon:
        assert daemon.cli("import", "saved", "--sessions").stdout == "imported table\n"
        check(daemon)
