"""Nothing shows that a call has started again, or has been interrupted."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon
from tests.harness.handles import kept, next_of, ops, specs, started
from tests.harness.reference import ISOLATED

v1 = tf.compat.v1
Dataset = tf.data.Dataset
CALLS = 40


@contextlib.contextmanager
def conflicts(session):
    """Gives a function for a zero, which comes from a variable that other calls keep locked.

    Its handle is in another variable, so the call learns of it only when it gets there.
    """
    busy = tf.Variable(tf.zeros([200, 200]))
    session.run(busy.initializer)
    holder = kept(session, "busy", busy.handle).op.inputs[0]
    write = busy.assign(busy @ busy @ busy).op
    is_over = threading.Event()

    def keep_writing():
        while not is_over.is_set():
            session.run(write)

    def zero():
        handle = ops.ReadVariableOp(resource=holder, dtype=tf.resource)
        return tf.cast(ops.ReadVariableOp(resource=handle, dtype=tf.float32)[0, 0], tf.int64)

    def run(tensor):
        session.run(write)
        with ThreadPoolExecutor(2) as pool:
            writers = [pool.submit(keep_writing) for _ in range(2)]
            try:
                return [session.run(tensor) for _ in range(CALLS)]
            finally:
                is_over.set()
                for writer in writers:
                    writer.result()

    yield zero, run


def then(first, second):
    with tf.control_dependencies([first]):
        return first + second()


def locally(make):
    with tf.Graph().as_default(), v1.Session() as session:
        tensor = make()
        return [session.run(tensor) for _ in range(CALLS)]


def as_list(dataset):
    with tf.Graph().as_default(), v1.Session() as session:
        return session.run(dataset().batch(CALLS).take(1).get_single_element()).tolist()


def cached(dataset):
    """In a graph, `cache` makes an older op."""
    variant = ops.CacheDatasetV2(
        input_dataset=tf.data.experimental.to_variant(dataset),
        filename="",
        cache=ops.DummyMemoryCache(),
        **specs(tf.int64),
    )
    return tf.data.experimental.from_variant(variant, dataset.element_spec)


PIPELINES = {
    "range": lambda: Dataset.range(999),
    "shuffle": lambda: Dataset.range(25).shuffle(10, seed=4).repeat(),
    "batches": lambda: Dataset.range(999).batch(3).unbatch().skip(2),
    "scan": lambda: Dataset.range(999).scan(tf.constant(0, tf.int64), lambda s, x: (s + x, s)),
    "flat_map": lambda: Dataset.range(99).flat_map(Dataset.range),
    "cache": lambda: cached(Dataset.range(7)).repeat(),
    "random": lambda: Dataset.range(999).map(
        lambda _: tf.random.uniform([], 0, 10**9, tf.int64, seed=5)
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_an_iterator_skips_nothing(session, name):
    with conflicts(session) as (zero, run):
        iterator = kept(session, "iterator", started(PIPELINES[name]()))
        assert run(then(next_of(iterator), zero)) == as_list(PIPELINES[name])


def test_a_seeded_op_skips_nothing(session):
    def draw():
        return ops.RandomUniformInt(
            shape=tf.zeros([0], tf.int32),
            minval=tf.constant(0, tf.int64),
            maxval=tf.constant(10**9, tf.int64),
            seed=1,
            seed2=2,
        )

    with conflicts(session) as (zero, run):
        assert run(then(draw(), zero)) == locally(draw)


def test_a_stack_is_pushed_once(session):
    with conflicts(session) as (zero, run):
        stack = kept(session, "stack", ops.StackV2(max_size=CALLS, elem_type=tf.int64))
        one = tf.constant(1, tf.int64)
        assert run(then(ops.StackPushV2(handle=stack, elem=one), zero)) == [1] * CALLS
        with pytest.raises(tf.errors.InvalidArgumentError, match="full"):
            session.run(ops.StackPushV2(handle=stack, elem=one))


def test_a_line_is_printed_once(bin_dir):
    with (
        Daemon(bin_dir) as daemon,
        tf.Graph().as_default(),
        v1.Session(daemon.target, config=ISOLATED) as session,
        conflicts(session) as (zero, run),
    ):
        with tf.control_dependencies([tf.print("a line")]):
            run(zero())
        assert daemon.log.count("a line") == CALLS


def test_concurrent_calls_share_the_elements_out(session):
    element = next_of(kept(session, "iterator", started(Dataset.range(999).shuffle(999).take(200))))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: session.run(element), range(200)))) == 200
    with pytest.raises(tf.errors.OutOfRangeError):
        session.run(element)


def test_a_call_past_its_deadline_puts_its_element_back(session):
    element = next_of(kept(session, "iterator", started(Dataset.range(9))))
    endless = tf.while_loop(lambda x: x >= 0, lambda x: [x], [element])
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(endless, options=v1.RunOptions(timeout_in_ms=300))
    assert session.run(element) == 0


def test_a_bad_element_can_be_skipped(session):
    count = tf.Variable(0)
    session.run(count.initializer)
    element = next_of(kept(session, "iterator", started(Dataset.range(3).map(lambda x: 6 // x))))
    with tf.control_dependencies([count.assign_add(1)]):
        counted = next_of(element.op.inputs[0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="zero"):
        session.run(counted)
    assert [session.run(counted), session.run(element), session.run(count)] == [6, 3, 1]
