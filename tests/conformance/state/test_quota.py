"""The quota on stored state."""

import resource

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon, Native
from tests.harness.replicas import Cluster
from tests.harness.serving import Server, eventually
from tests.harness.traced import read, refused, register, run, set_up_counter, tensor

v1 = tf.compat.v1
MIB = 1 << 20


def zeros(mebibytes):
    return {"dtype": "UINT8", "shape": [int(mebibytes * MIB)], "values": [0]}


def over_quota():
    return refused("RESOURCE_EXHAUSTED", "--max_stored_mb", "Nothing was changed")


def stored(server):
    return server.metrics()["partita_stored_bytes"]


@pytest.fixture
def server(bin_dir):
    with Server(bin_dir, "--max_stored_mb=4") as running:
        yield running


@pytest.fixture
def api(server):
    return Native(server.address)


def handle(dtype):
    return tf.raw_ops.VarHandleOp(dtype=dtype, shape=None, shared_name="v")


def assign(value):
    tf.raw_ops.AssignVariableOp(resource=handle(value.dtype), value=value)


def shared_list(count):
    """Its items are one tensor, so it takes far more on disk than in memory."""
    items = tf.raw_ops.EmptyTensorList(
        element_shape=-1, max_num_elements=-1, element_dtype=tf.uint8
    )
    item = tf.zeros([1000], tf.uint8)

    def push(i, items):
        return i + 1, tf.raw_ops.TensorListPushBack(input_handle=items, tensor=item)

    return tf.while_loop(lambda i, _: i < count, push, (0, items))[1]


def fill_table(count):
    table = tf.raw_ops.MutableHashTableV2(
        key_dtype=tf.int32, value_dtype=tf.string, shared_name="v"
    )
    tf.raw_ops.LookupTableInsertV2(
        table_handle=table, keys=tf.range(count), values=tf.fill([count], "x" * 1000)
    )


WRITERS = {
    "numbers": lambda count: assign(tf.zeros([count, 1000], tf.uint8)),
    "strings": lambda count: assign(tf.fill([count], "x" * 1000)),
    "list": lambda count: assign(shared_list(count)),
    "table": fill_table,
}


def test_it_is_on_by_default(bin_dir):
    def nested():
        value = tf.raw_ops.OptionalFromValue(components=[tf.zeros([1000])])
        for _ in range(80):
            value = tf.raw_ops.OptionalFromValue(components=[value, value])
        assign(value)

    with Daemon(bin_dir) as daemon:
        # Without a quota, the write would have no end.
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (64 * MIB, 64 * MIB))
        api = Native(daemon.address)
        register(api, nested)
        with over_quota():
            run(api, "f")


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_of_value_counts(server, api, kind):
    register(api, WRITERS[kind], tf.TensorSpec([], tf.int32))
    empty = stored(server)
    run(api, "f", np.int32(1000))
    held = stored(server)
    assert 1_000_000 < held - empty < 1_250_000
    with over_quota():
        run(api, "f", np.int32(5000))
    assert (stored(server), server.metrics()["partita_quota_refusals_total"]) == (held, 1)
    api.DeleteVariable(name="v")
    assert stored(server) == empty


def test_changed_rows_of_strings_count(server, api):
    def put(row, length):
        text = tf.strings.reduce_join(tf.fill([length], "x" * 1000))
        tf.raw_ops.ResourceScatterUpdate(resource=handle(tf.string), indices=[row], updates=[text])

    register(api, put, *[tf.TensorSpec([], tf.int32)] * 2)
    api.CreateVariable(name="v", value={"dtype": "STRING", "shape": [9], "string_values": [""]})
    empty = stored(server)
    for row in range(3):
        run(api, "f", np.int32(row), np.int32(1000))
    with over_quota():
        run(api, "f", np.int32(3), np.int32(1000))
    for row in range(3):
        run(api, "f", np.int32(row), np.int32(0))
    assert stored(server) == empty


def test_functions_count(server, api):
    def library(count):
        return "".join(f'function {{ signature {{ name: "f{i}" }} }}' for i in range(count))

    with over_quota():
        api.RegisterFunctions(library_text=library(20_000))
    assert not api.ListFunctions()
    api.RegisterFunctions(library_text=library(100))
    assert stored(server) > 0
    api.DeleteFunctions(names=[f"f{i}" for i in range(100)])
    assert stored(server) == 0


def test_empty_variables_in_many_containers_count(api):
    with over_quota():
        for number in range(200):
            api.CreateVariable(container=f"{number}", name="v" * 10_000, value=tensor([]))


def test_a_large_container_leaves_room_for_small_ones(api):
    api.CreateVariable(name="large", value=zeros(3.5))
    with refused("RESOURCE_EXHAUSTED", "last tenth"):
        api.CreateVariable(name="more", value=zeros(0.2))
    api.CreateVariable(name="rest", value=zeros(0.09))
    with refused("RESOURCE_EXHAUSTED", "last tenth"):
        api.CreateVariable(container="default/part", name="more", value=zeros(0.03))
    api.CreateVariable(container="other", name="small", value=zeros(0.03))


def test_a_container_counts_only_while_it_is_stored(server, api):
    api.SetDurability(durability="DURABILITY_OFF")
    empty = stored(server)
    set_up_counter(api)
    api.CreateVariable(name="v", value=zeros(5))
    with over_quota():
        api.SetDurability(durability="DURABILITY_PERIODIC")
    assert api.ListContainers()["containers"][0]["durability"] == "DURABILITY_OFF"
    api.AssignVariable(name="v", value=zeros(1), reshape=True)
    api.SetDurability(durability="DURABILITY_SYNC")
    assert stored(server) > MIB
    api.SetDurability(durability="DURABILITY_OFF")
    assert stored(server) == empty


def test_a_directory_over_its_quota_opens_whole_and_may_shrink(bin_dir, tmp_path):
    with Server(bin_dir, data_dir=tmp_path) as server:
        api = Native(server.address)
        set_up_counter(api)
        api.CreateVariable(name="v", value=zeros(3))
        held = stored(server)
    with Server(bin_dir, "--max_stored_mb=1", data_dir=tmp_path) as server:
        api = Native(server.address)
        assert (stored(server), read(api, "v").size) == (held, 3 * MIB)
        assert run(api, "count", "n", 1, request_id="same size")[0] == 1
        api.AssignVariable(name="v", value=zeros(2), reshape=True)
        with over_quota():
            api.CreateVariable(name="w", value=tensor(0))
        api.DeleteVariable(name="v")
        api.CreateVariable(name="w", value=tensor(0))


def test_sessions_containers_count_on_a_replica_that_has_let_them_go(bin_dir, database):
    def create(container):
        with tf.Graph().as_default() as graph, graph.container(container):
            variable = tf.Variable(tf.zeros([2 * MIB], tf.uint8))
            with v1.Session(replica.target) as session:
                session.run(variable.initializer)

    with Cluster(bin_dir, database, "--max_stored_mb=4", "--lease_time=2s", size=1) as cluster:
        (replica,) = cluster.replicas
        create("first")
        eventually(lambda: replica.metrics()["partita_owned_groups"] == 0)
        with pytest.raises(tf.errors.ResourceExhaustedError, match="--max_stored_mb"):
            create("second")
