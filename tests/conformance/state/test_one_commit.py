"""Functions and their state change in one commit: for calls, on disk, and on replicas."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import partita
from tests.harness.daemon import Daemon, Native
from tests.harness.relay import Relay
from tests.harness.replicas import Api, Cluster, frozen
from tests.harness.serving import eventually
from tests.harness.traced import encoded, library_of, read, refused, register, run, tensor


def model(version, size=4):
    """Gives its version from its code, each variable and a table. The dtypes alternate."""
    dtype = tf.float32 if version % 2 else tf.int64
    value = tf.cast(version, dtype)
    weights = [tf.Variable(tf.fill([size + version], value), name=f"w{i}") for i in range(8)]
    table = tf.lookup.experimental.MutableHashTable(tf.string, dtype, -1, name="table")
    table.insert("key", value)
    calls = tf.Variable(0, dtype=dtype, name="calls")

    def versions():
        found = [value, table.lookup("key"), *(weight[-1] for weight in weights)]
        return tf.cast(tf.stack(found), tf.int32)

    def writing():
        calls.assign_add(1)
        return versions()

    return {"reads": versions, "writes": writing}


def deploy(client, version, kind="reads", **options):
    function = model(version, **options)[kind]
    return client.register(function, name="f", replace=True, overwrite=True)


def version_of(remote):
    (version,) = set(remote().tolist())
    return version


def watch_deployments(deployer, callers, kind, last=6):
    deploy(deployer, 1, kind)
    is_over = threading.Event()

    def watch(caller):
        remote, seen = caller.function("f"), []
        while not is_over.is_set():
            seen.append(version_of(remote))
        return [*seen, version_of(remote)]

    with ThreadPoolExecutor(len(callers)) as pool:
        watchers = [pool.submit(watch, caller) for caller in callers]
        try:
            for version in range(2, last + 1):
                deploy(deployer, version, kind)
        finally:
            is_over.set()
        for seen in (watcher.result() for watcher in watchers):
            assert seen == sorted(seen)
            assert seen[-1] == last


@pytest.mark.parametrize("kind", ["reads", "writes"])
def test_no_call_sees_a_mixture(client, kind):
    watch_deployments(client, [client] * 3, kind)


@pytest.mark.parametrize(("kind", "staleness"), [("reads", 0), ("writes", 0), ("reads", 60)])
def test_nor_on_replicas(bin_dir, database, kind, staleness):
    with Cluster(bin_dir, database, size=2) as cluster:
        clients = [partita.Client(replica.address, timeout=60) for replica in cluster.replicas]
        clients[0].set_max_staleness(staleness)
        for deployer in clients:
            watch_deployments(deployer, clients, kind, last=4)


def variable_handle(name):
    return tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=[], shared_name=name)


def reader(version):
    return lambda: (
        tf.constant(version, tf.int64)
        + tf.raw_ops.ReadVariableOp(resource=variable_handle("w"), dtype=tf.int64)
    )


def piece(name, value, **fields):
    return {"name": name, "shape": list(np.shape(value)), "elements": tensor(value), **fields}


def deploy_reader(api, version, **fields):
    api.StageTensors(upload="u", pieces=[piece("w", version)])
    library = encoded(library_of(reader(100 * version)).SerializeToString())
    resources = [{"name": "w", "dtype": "INT64"}]
    options = {"replace": True, "overwrite": True, "upload": "u", **fields}
    return api.Deploy(library_bytes=library, resources=resources, **options)


def test_a_call_that_waits_for_a_lock_moves_on_to_the_new_function(api):
    def hold():
        tf.raw_ops.AssignVariableOp(
            resource=variable_handle("gate"), value=tf.constant(0, tf.int64)
        )
        return tf.while_loop(lambda x: x < 2, lambda x: [tf.sin(x)], [1.0])

    def waiter(version):
        def call():
            value = reader(100 * version)()
            tf.raw_ops.AssignVariableOp(resource=variable_handle("gate"), value=value)
            return value

        return encoded(library_of(call).SerializeToString())

    api.RegisterFunctions(library_bytes=waiter(1))
    register(api, hold, name="hold")
    holder = api.start("Run", function="hold")
    api.CreateVariable(name="w", value=tensor(1))
    with ThreadPoolExecutor(2) as pool:
        # The pauses queue the old function behind the deployment. Any other order passes too.
        time.sleep(0.3)
        api.StageTensors(upload="u", pieces=[piece("w", 2), piece("gate", 0)])
        resources = [{"name": name, "dtype": "INT64"} for name in ("w", "gate")]
        options = {"replace": True, "overwrite": True, "upload": "u", "resources": resources}
        deployment = pool.submit(api.Deploy, library_bytes=waiter(2), **options)
        time.sleep(0.3)
        call = pool.submit(run, api, "f")
        time.sleep(0.3)
        holder.cancel()
        deployment.result()
        assert call.result()[0] in (101, 202)


def test_a_kill_leaves_all_old_or_all_new(site):
    def request(api, version):
        filled = {"dtype": "INT64", "shape": [1_000_000], "int_values": [version]}
        pieces = [{"name": name, "shape": [1_000_000], "elements": filled} for name in "ab"]
        api.StageTensors(upload="u", pieces=[*pieces, piece("w", version)])
        return {
            "library_bytes": encoded(library_of(reader(100 * version)).SerializeToString()),
            "resources": [{"name": name, "dtype": "INT64"} for name in "abw"],
            "upload": "u",
            "replace": True,
            "overwrite": True,
        }

    api, stored = site.start(), 1
    first, start = request(api, stored), time.monotonic()
    api.Deploy(**first)
    duration = time.monotonic() - start
    for version, share in enumerate([0, 0.3, 0.7, 1.1, None], 2):
        reply = api.start("Deploy", **request(api, version))
        reply.result() if share is None else time.sleep(share * duration)
        site.kill()
        allowed = {version} if reply.exception() is None else {stored, version}
        api = site.start()
        stored = int(read(api, "w"))
        assert stored in allowed
        assert (run(api, "f")[0], read(api, "a")[-1], read(api, "b")[0]) == (
            101 * stored,
            stored,
            stored,
        )


def test_a_commit_in_doubt_is_read_back_whole(bin_dir, postgres, database):
    with Relay(postgres) as relay, Cluster(bin_dir, relay.url(database), size=1) as cluster:
        (api,) = cluster.apis()
        deploy_reader(api, 1)
        relay.swallow_commit_after(b"native/default")
        with refused("UNAVAILABLE", "may or may not"):
            deploy_reader(api, 2)
        assert relay.swallowed == 1
        assert run(api, "f")[0] == 202


def test_a_value_may_be_larger_than_a_message(bin_dir):
    numbers = tf.Variable(tf.range(900_000), name="numbers")
    words = tf.Variable([b"\xff" * 1000 + str(i).encode() for i in range(3000)], name="words")
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, [-1, -1], [-2, -2])
    table.insert(np.stack([np.arange(100_000), np.full(100_000, -1)], 1), tf.range(100_000.0))
    nothing = tf.Variable(tf.zeros([0, 3]))

    def everything():
        return numbers, words, table.lookup([[99_999, -1]]), table.size(), nothing

    with Daemon(bin_dir, "--max_message_mb=1") as daemon, partita.Client(daemon.address) as client:
        for got, want in zip(client.register(everything)(), everything(), strict=True):
            assert_array_equal(got, want.numpy())


def test_a_refused_first_registration_leaves_nothing(bin_dir):
    small, large = tf.Variable(1.0), tf.Variable(tf.zeros(500_000))
    with Daemon(bin_dir, "--max_stored_mb=1") as daemon, partita.Client(daemon.address) as client:
        with pytest.raises(partita.ResourceExhaustedError, match="--max_stored_mb"):
            client.register(lambda: small + large, name="f")
        assert client.list_containers() == []
        assert Native(daemon.address).memory_in_use() == 0


def test_a_deployment_with_half_a_value_changes_nothing(api):
    deploy_reader(api, 1)
    api.StageTensors(upload="u", pieces=[piece("v", [1, 2], shape=[3])])
    library = encoded(library_of(reader(200)).SerializeToString())
    with refused("NOT_FOUND", "no value for 'v'"):
        api.Deploy(
            library_bytes=library,
            replace=True,
            upload="u",
            resources=[{"name": "v", "dtype": "INT64"}],
        )
    with refused("ALREADY_EXISTS"):
        deploy_reader(api, 3, replace=False)
    assert run(api, "f")[0] == 101
    assert [each["name"] for each in api.ListVariables()["variables"]] == ["w"]


@pytest.mark.parametrize(
    ("second", "code"),
    [
        (piece("v", [3], shape=[4], offset=3), "NOT_FOUND"),
        (piece("v", [3, 4, 5], shape=[4], offset=2), "INVALID_ARGUMENT"),
        (piece("v", [3], shape=[4], offset=-1), "INVALID_ARGUMENT"),
        (piece("v", [3], shape=[5], offset=2), "INVALID_ARGUMENT"),
        (piece("v", [3.0], shape=[4], offset=2), "INVALID_ARGUMENT"),
        (piece("other", [3], shape=[2**40]), "RESOURCE_EXHAUSTED"),
    ],
)
def test_a_piece_must_follow_those_before_it(api, second, code):
    first = piece("v", [1, 2], shape=[4])
    api.StageTensors(upload="u", pieces=[first])
    with refused(code):
        api.StageTensors(upload="u", pieces=[second])
    api.StageTensors(upload="u", pieces=[first, piece("v", [3, 4], shape=[4], offset=2)])
    api.Deploy(upload="u", resources=[{"name": "v", "dtype": "INT64"}])
    assert_array_equal(read(api, "v"), [1, 2, 3, 4])


def test_the_upload_of_a_client_that_has_gone_is_dropped(bin_dir):
    with Daemon(bin_dir) as daemon:
        api = Native(daemon.address)
        api.StageTensors(upload="u", pieces=[piece("v", [1], shape=[1_000_000])])
        assert api.memory_in_use() >= 8_000_000
        eventually(lambda: api.memory_in_use() == 0)


@pytest.mark.parametrize("missed", [3, 300], ids=["logged", "beyond_the_log"])
def test_a_replica_catches_up_on_the_functions_that_it_missed(bin_dir, database, missed):
    def named(name, description=""):
        return f'function {{ signature {{ name: "{name}" description: "{description}" }} }}'

    with Cluster(bin_dir, database, "--lease_time=1s", size=2) as cluster:
        first, second = (Api(replica.address) for replica in cluster.replicas)
        for api, name in [(first, "kept"), (first, "a"), (second, "b"), (second, "replaced")]:
            api.RegisterFunctions(library_text=named(name))
        with frozen(cluster.replicas[1]):
            first.DeleteFunctions(names=["a", "b"])
            for number in range(missed):
                first.RegisterFunctions(library_text=named("replaced", number), replace=True)
        wanted = first.ListFunctions()
        assert [each["name"] for each in wanted["functions"]] == ["kept", "replaced"]
        eventually(lambda: second.ListFunctions() == wanted)


@pytest.mark.parametrize(
    ("use", "result"),
    [
        (lambda v: v.assign_add([1.0, 1.0], read_value=False), [2, 3]),
        (lambda v: v.assign([5.0, 6.0], read_value=False), [5, 6]),
        (
            lambda v: tf.raw_ops.ResourceScatterUpdate(
                resource=v.handle, indices=[1], updates=[9.0]
            ),
            [1, 9],
        ),
        (lambda v: tf.raw_ops.VariableShape(input=v.handle), [1, 2]),
        (lambda v: v.is_initialized(), [1, 2]),
        (
            lambda v: tf.cond(
                tf.constant(True),
                lambda: tf.group(v.assign_sub([1.0, 1.0], read_value=False)),
                tf.no_op,
            ),
            [0, 1],
        ),
    ],
    ids=["add", "assign", "scatter", "shape", "is_initialized", "in_a_branch"],
)
def test_a_variable_need_not_be_read(client, use, result):
    v = tf.Variable([1.0, 2.0], name="v")
    client.register(lambda: use(v), name="f")()
    assert_array_equal(client.read_variable("f/v"), result)


def test_a_variable_of_which_only_the_handle_is_left(client):
    handle = tf.Variable(4).handle
    gc.collect()
    remote = client.register(
        lambda: tf.raw_ops.AssignAddVariableOp(resource=handle, value=1), name="f"
    )
    remote()
    assert client.read_variable(*remote.variables) == 5


def test_a_table_that_is_only_written(client):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, "", name="t")
    client.register(lambda key: table.insert(key, "x"), np.int64(0), name="put")(3)
    assert client.register(table.size, name="size")() == 1
