"""Large records that change often, across kills."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.harness.serving import eventually
from tests.harness.traced import read, register, run, tensor

from .stores import KEYS, on_sqlite


def test_rows_and_keys_survive_kills_while_their_records_are_compacted(site):
    rows, width, changed = 2000, 100, 20
    matrix = tf.Variable(tf.zeros((rows, width), tf.int64))
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, [0] * width)

    def put(keys, value):
        values = tf.fill([tf.size(keys), width], value)
        matrix.scatter_update(tf.IndexedSlices(values, keys))
        table.insert(keys, values)
        return value

    def get(keys):
        return tf.raw_ops.LookupTableFindV2(
            table_handle=table.resource_handle, keys=keys, default_value=tf.zeros(width, tf.int64)
        )

    api, rng = site.start(), np.random.default_rng(0)
    register(api, put, KEYS, tf.TensorSpec((), tf.int64), name="put")
    register(api, get, KEYS, name="get")
    expected = np.zeros((rows, width), np.int64)
    api.CreateVariable(name="matrix", value=tensor(expected))
    run(api, "put", np.arange(rows), 0, "matrix", "table")
    # A compaction starts after about 95 steps, and takes about 25.
    for step in range(1, 261):
        keys = rng.choice(rows, changed, replace=False)
        run(api, "put", keys, step, "matrix", "table")
        expected[keys] = step
        if step in (100, 115, 180, 260):
            api = site.start()
            assert_array_equal(read(api, "matrix"), expected)
            assert_array_equal(run(api, "get", np.arange(rows), "table")[0], expected)
    assert "damaged" not in site.daemon.log


@on_sqlite
def test_training_steps_are_whole_after_a_kill(site):
    sizes = [1, 1000, 100_000, 1_000_000]
    names = [f"w{size}" for size in sizes]
    weights = [tf.Variable(tf.zeros(size, tf.int32)) for size in sizes]
    api = site.start()
    register(api, lambda: next(iter([w.assign_add(tf.ones_like(w))[0] for w in weights])))
    for name, weight in zip(names, weights, strict=True):
        api.CreateVariable(name=name, value=tensor(weight.numpy()))
    answered = []

    def train(api):
        with contextlib.suppress(grpc.RpcError):
            while True:
                answered.append(run(api, "f", *names)[0])

    # Before a checkpoint, around one, and after the log has started over.
    for steps in (3, 11, 30):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(train, api)
            try:
                eventually(lambda steps=steps: len(answered) >= steps)
            finally:
                site.kill()
        api = site.start()
        (stored,) = np.unique(np.concatenate([read(api, name) for name in names]))
        assert stored - answered[-1] in (0, 1)
