"""Resources that hold each other: chains of any length, and cycles."""

import time

import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon, Native
from tests.harness.handles import anonymous, kept, ops, specs
from tests.harness.processes import cpu_seconds, memory_bytes
from tests.harness.reference import ISOLATED
from tests.harness.serving import eventually

v1 = tf.compat.v1
Dataset = tf.data.Dataset
MEGABYTE = 1 << 20


@pytest.fixture(scope="module")
def daemon(bin_dir):
    with Daemon(bin_dir, "--specialize_after=1") as running:
        yield running


# Each gives a new resource, and a function that makes it hold a variant.


def variable():
    handle = anonymous(tf.variant)
    return handle, lambda value: ops.AssignVariableOp(resource=handle, value=value)


def iterator():
    handle = ops.AnonymousIteratorV3(**specs(tf.variant))

    def hold(value):
        dataset = ops.TensorDataset(components=[value], output_shapes=[[]])
        return ops.MakeIterator(dataset=dataset, iterator=handle)

    return handle, hold


def stack():
    handle = ops.StackV2(max_size=-1, elem_type=tf.variant)
    return handle, lambda value: ops.StackPushV2(handle=handle, elem=value).op


def tensor_array():
    handle, flow = ops.TensorArrayV3(size=1, dtype=tf.variant)
    return (
        handle,
        lambda value: ops.TensorArrayWriteV3(handle=handle, index=0, value=value, flow_in=flow).op,
    )


def list_in_a_variable():
    handle, hold = variable()
    items = ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.variant)
    return handle, lambda value: hold(ops.TensorListPushBack(input_handle=items, tensor=value))


HOLDERS = [variable, iterator, stack, tensor_array, list_in_a_variable]


def cycle(holder):
    """A resource that holds itself and a megabyte."""
    handle, hold = holder()
    large = tf.random.uniform([MEGABYTE // 4])
    with tf.control_dependencies([hold(ops.OptionalFromValue(components=[handle, large]))]):
        return tf.identity(handle)


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_long_chain_is_freed(session, api, holder):
    def link(i, chain):
        handle, hold = holder()
        with tf.control_dependencies([hold(chain)]):
            return i + 1, ops.OptionalFromValue(components=[handle])

    @tf.function(autograph=False)
    def build():
        first = ops.OptionalFromValue(components=[tf.random.uniform([MEGABYTE // 4])])
        return tf.while_loop(lambda i, _: i < 100_000, link, (0, first))[0]

    before = api.memory_in_use()
    assert session.run(build()) == 100_000
    eventually(lambda: api.memory_in_use() < before + MEGABYTE // 2)


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_cycle_is_freed_while_its_session_is_open(session, api, holder):
    before = api.memory_in_use()
    tie = cycle(holder).op
    for _ in range(5):
        session.run(tie)
    eventually(lambda: api.memory_in_use() < before + MEGABYTE // 2)


def test_the_cycle_of_a_call_that_fails_is_freed(session, api):
    before = api.memory_in_use()
    with tf.control_dependencies([cycle(stack)]):
        failure = tf.debugging.Assert(False, ["declined"])
    with pytest.raises(tf.errors.InvalidArgumentError, match="declined"):
        session.run(failure)
    eventually(lambda: api.memory_in_use() < before + MEGABYTE // 2)


@pytest.mark.parametrize("ending", ["overwritten", "closed"])
def test_a_cycle_lives_as_long_as_something_else_holds_it(daemon, ending):
    api = Native(daemon.address)
    before = api.memory_in_use()
    with tf.Graph().as_default(), v1.Session(daemon.target, config=ISOLATED) as session:
        handle = kept(session, "root", cycle(variable))
        root = handle.op.inputs[0]
        for _ in range(3):
            held = ops.ReadVariableOp(resource=handle, dtype=tf.variant)
            handle, large = ops.OptionalGetValue(
                optional=held, output_types=[tf.resource, tf.float32], output_shapes=[[], [None]]
            )
        for _ in range(10):
            assert session.run(large).nbytes == MEGABYTE
            time.sleep(0.05)
        if ending == "overwritten":
            session.run(ops.AssignVariableOp(resource=root, value=anonymous(tf.int32)))
        else:
            session.close()
        eventually(lambda: api.memory_in_use() < before + MEGABYTE // 2)


def test_nested_reductions_that_run_themselves_are_stopped(session):
    home = ops.VarHandleOp(dtype=tf.variant, shape=(), shared_name="home")

    def nested(depth):
        if depth > 0:
            return Dataset.range(1).reduce(0, lambda *_: nested(depth - 1))
        variant = ops.ReadVariableOp(resource=home, dtype=tf.variant)
        dataset = tf.data.experimental.from_variant(variant, tf.TensorSpec((), tf.int32))
        return dataset.get_single_element()

    dataset = tf.data.experimental.to_variant(Dataset.range(1).map(lambda _: nested(14)))
    session.run(ops.AssignVariableOp(resource=home, value=dataset))
    with pytest.raises(tf.errors.ResourceExhaustedError, match="500 deep"):
        session.run(nested(0))


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("op", [lambda x: ops.ZerosLike(x=x), lambda x: ops.AddN(inputs=[x, x])])
def test_work_on_a_variant_that_shares_its_items_stops_at_the_deadline(bin_dir, op, is_constant):
    """It would go on until memory ran out. On constants, it is the compiler that does it."""
    with (
        Daemon(bin_dir) as daemon,
        tf.Graph().as_default(),
        v1.Session(daemon.target, config=ISOLATED) as session,
    ):
        value = ops.OptionalFromValue(components=[1.0 if is_constant else tf.random.uniform([])])
        for _ in range(60):
            value = ops.OptionalFromValue(components=[value, value])
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(op(value).op, options=v1.RunOptions(timeout_in_ms=200))

        def is_idle():
            assert memory_bytes(daemon.process, "VmHWM") < 2048 * MEGABYTE
            before = cpu_seconds(daemon.process)
            time.sleep(0.3)
            return cpu_seconds(daemon.process) == before

        eventually(is_idle)


def test_a_stored_variable_refuses_a_dataset(daemon):
    with tf.Graph().as_default(), v1.Session(daemon.target) as session:
        home = ops.VarHandleOp(dtype=tf.variant, shape=(), shared_name="stored")
        dataset = tf.data.experimental.to_variant(Dataset.range(3))
        for value in (dataset, ops.OptionalFromValue(components=[dataset])):
            with pytest.raises(tf.errors.FailedPreconditionError, match="a dataset cannot be"):
                session.run(ops.AssignVariableOp(resource=home, value=value))
        assert not session.run(ops.VarIsInitializedOp(resource=home))
