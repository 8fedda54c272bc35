"""tf.compat.v1.Session against the daemon."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.core.protobuf import config_pb2

from tests.conformance.ops.cases.case import sample

v1 = tf.compat.v1
CPU = "/job:localhost/replica:0/task:0/device:CPU:"


def endless_loop():
    return tf.while_loop(lambda x: x > 0, lambda x: [x * 1.0], [tf.constant(1.0)])


def test_the_graph_and_its_library_grow(session):
    x = tf.constant(1)
    for step in range(1, 5):
        x = tf.function(lambda t: t * 2)(x)
        assert session.run(x) == 2**step


def test_only_what_is_reached_must_run(session):
    python = v1.py_func(lambda: 1.0, [], tf.float32, name="python")
    queue = v1.FIFOQueue(1, tf.float32, name="queue").dequeue(name="take")
    with tf.device("/GPU:3"):
        on_gpu = tf.negative(1.0, name="on_gpu")
    total = python + queue
    assert session.run(total, {python: 2, queue: 3}) == 5
    with pytest.raises(tf.errors.UnimplementedError) as error:
        session.run(total)
    for missing in (
        "PyFunc (node 'python'; it needs the client's Python)",
        "FIFOQueueV2 (node 'queue'; queues are not supported",
        "QueueDequeueV2 (node 'take'; queues are not supported",
    ):
        assert missing in error.value.message
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"on_gpu.*GPU:3"):
        session.run(on_gpu)


def test_several_cpu_devices_and_soft_placement(daemon):
    config = v1.ConfigProto(device_count={"CPU": 3}, allow_soft_placement=True)
    with tf.Graph().as_default(), v1.Session(daemon.target, config=config) as session:
        assert [device.name for device in session.list_devices()] == [f"{CPU}{i}" for i in range(3)]
        x = v1.placeholder(tf.float32)
        with tf.device("/cpu:2"):
            y = tf.function(lambda t: tf.square(t, name="inner"))(x)
        with tf.device("/gpu:0"):
            z = tf.negative(y, name="outer")
        metadata, options = v1.RunMetadata(), v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE)
        assert session.run(z, {x: 3}, options, metadata) == -9
    ran = {(d.device, n.node_name) for d in metadata.step_stats.dev_stats for n in d.node_stats}
    assert ran == {(f"{CPU}2", "PartitionedCall/inner"), (f"{CPU}0", "outer")}


def test_callables(session):
    x, y = v1.placeholder(tf.int32, name="x"), v1.placeholder(tf.int32, name="y")
    doubled, total = tf.multiply(x, 2, name="doubled"), tf.add(x, y, name="total")
    options = config_pb2.CallableOptions(feed=["x:0"], fetch=[total.name, doubled.name, total.name])
    options.tensor_connection.add(from_tensor="doubled:0", to_tensor="y:0")
    call = session._make_callable_from_options(options)
    for value in (1, 5, 5):
        assert call(np.int32(value)) == [3 * value, 2 * value, 3 * value]
    with pytest.raises(tf.errors.InvalidArgumentError, match="fed float32"):
        call(np.float32(1))
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        session._make_callable_from_options(config_pb2.CallableOptions(fetch=["absent:0"]))


def test_errors_point_at_the_python_op(session):
    x = v1.placeholder(tf.float32)
    y = tf.function(lambda t: tf.reshape(t, [7], name="squeeze_in"))(x)
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"PartitionedCall/squeeze_in' \(Reshape\)"
    ) as error:
        session.run(y, {x: [1, 2]})
    assert error.value.op == y.op


def test_a_failure_in_a_branch_that_is_not_taken_is_none(session):
    taken = v1.placeholder(tf.bool, ())
    result = tf.cond(taken, lambda: tf.constant(1) // 0, lambda: tf.constant(5))
    assert [session.run(result, {taken: False}) for _ in range(3)] == [5] * 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="zero"):
        session.run(result, {taken: True})


@pytest.mark.parametrize("where", ["run", "config"])
def test_timeouts(daemon, where):
    config = v1.ConfigProto(operation_timeout_in_ms=2000 if where == "config" else 0)
    options = v1.RunOptions(timeout_in_ms=200) if where == "run" else None
    with tf.Graph().as_default(), v1.Session(daemon.target, config=config) as session:
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(endless_loop(), options=options)
        assert session.run(tf.constant(1) + 1) == 2


def test_reset_cancels_calls_and_closes_sessions(daemon):
    with tf.Graph().as_default():
        session, loop = v1.Session(daemon.target), endless_loop()
        session.run(tf.no_op())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, loop)
        time.sleep(0.3)
        v1.Session.reset(daemon.target, ["none"])
        assert isinstance(running.exception(30), tf.errors.CancelledError | tf.errors.AbortedError)
    with pytest.raises(tf.errors.AbortedError):
        session.run(loop)


def test_who_shares_variables(daemon):
    kept, cleared = (f"c{uuid.uuid4().hex}" for _ in range(2))
    with tf.Graph().as_default() as graph:
        variables = []
        for container, use_resource in ((kept, False), (cleared, True)):
            with graph.container(container):
                variables.append(v1.Variable(1, use_resource=use_resource))
        known = [v1.is_variable_initialized(variable) for variable in variables]
        with v1.Session(daemon.target) as session:
            session.run(v1.global_variables_initializer())
        with v1.Session(
            daemon.target, config=v1.ConfigProto(isolate_session_state=True)
        ) as session:
            assert session.run(known) == [False, False]
        with v1.Session(daemon.target) as session:
            assert session.run(known) == [True, True]
        v1.Session.reset(daemon.target, [cleared])
        with v1.Session(daemon.target) as session:
            assert session.run(known) == [True, False]


def test_closing_an_isolated_session_frees_its_memory(daemon, api):
    before = api.memory_in_use()
    with (
        tf.Graph().as_default(),
        v1.Session(daemon.target, config=v1.ConfigProto(isolate_session_state=True)) as session,
    ):
        session.run(tf.Variable(tf.ones(2**22)).initializer)
        assert api.memory_in_use() >= before + 2**24
    assert api.memory_in_use() <= before


def test_a_fetched_value_is_not_changed_by_a_later_update(session):
    variable = tf.Variable(tf.zeros(1000))

    @tf.function
    def step():
        first = variable.assign_add(tf.ones(1000)).read_value()
        variable.assign_add(tf.ones(1000))
        second = variable.read_value()
        variable.scatter_add(tf.IndexedSlices([1.0], [0]))
        return first, second, variable.read_value()

    results = step()
    session.run(variable.initializer)
    for start in (0, 3, 6):
        assert [value[0] for value in session.run(results)] == [start + 1, start + 2, start + 3]


def test_a_seeded_stream_goes_on_across_plans(session):
    size = v1.placeholder(tf.int32, (1,))
    draw = tf.random.uniform(size, seed=5)
    steps = [([draw], 4), ([draw], 4), ([draw, size], 9), ([draw], 4), ([draw, -draw], 4)]
    with v1.Session() as local:
        for fetches, count in steps:
            assert_array_equal(
                session.run(fetches, {size: [count]})[0], local.run(draw, {size: [count]})
            )


def test_a_saved_model_loads_and_runs(daemon, tmp_path):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    stack = [
        layers.Conv2D(8, 3, strides=2, padding="same"),
        layers.BatchNormalization(),
        layers.ReLU(6),
    ]
    stack += [layers.DepthwiseConv2D(3), layers.MaxPool2D(), layers.GlobalAveragePooling2D()]
    model = keras.Sequential([keras.Input((24, 24, 3)), *stack, layers.Dense(4, "softmax")])
    model.export(tmp_path, verbose=False)
    images = [sample((count, 24, 24, 3)) for count in (1, 3, 1, 1)]
    answers = [model(batch).numpy() for batch in images]
    with (
        tf.Graph().as_default(),
        v1.Session(daemon.target, config=v1.ConfigProto(isolate_session_state=True)) as session,
    ):
        signature = v1.saved_model.load(session, ["serve"], str(tmp_path)).signature_def["serve"]
        (x,), (y,) = signature.inputs.values(), signature.outputs.values()
        for batch, answer in zip(images, answers, strict=True):
            assert_allclose(session.run(y.name, {x.name: batch}), answer, rtol=1e-4)


def test_a_damaged_checkpoint_is_refused(session, tmp_path):
    variable = tf.Variable(sample((100,)), name="weights")
    saver, prefix = v1.train.Saver([variable]), str(tmp_path / "model")
    with v1.Session() as local:
        local.run(variable.initializer)
        saver.save(local, prefix, write_meta_graph=False, write_state=False)
    restore = saver.saver_def.restore_op_name, {saver.saver_def.filename_tensor_name: prefix}
    for path in sorted(tmp_path.iterdir()):
        whole = path.read_bytes()
        for damaged in (whole[:-9], whole[:20] + bytes([whole[20] ^ 1]) + whole[21:]):
            path.write_bytes(damaged)
            with pytest.raises(tf.errors.DataLossError, match="model"):
                session.run(*restore)
        path.write_bytes(whole)
    session.run(*restore)
    assert_array_equal(session.run(variable), sample((100,)))


def test_large_and_compressed_messages(daemon):
    config = v1.ConfigProto(rpc_options={"compression_algorithm": "gzip"})
    data = np.arange(3_000_000, dtype=np.int32)
    with tf.Graph().as_default(), v1.Session(daemon.target, config=config) as session:
        x = v1.placeholder(tf.int32)
        assert_array_equal(session.run(x + 1, {x: data}), data + 1)


def test_a_table_with_no_name_belongs_to_its_session(daemon):
    def open_with(word):
        with tf.Graph().as_default():
            words = tf.lookup.KeyValueTensorInitializer([word], [1])
            found = tf.lookup.StaticHashTable(words, 0).lookup(tf.constant(["a", "b"]))
            session = v1.Session(daemon.target)
            session.run(v1.tables_initializer())
            return session, found

    (first, in_first), (second, in_second) = open_with("a"), open_with("b")
    with first, second:
        assert_array_equal([first.run(in_first), second.run(in_second)], [[1, 0], [0, 1]])
