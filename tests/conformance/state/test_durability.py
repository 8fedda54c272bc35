"""State across restarts, retries and faults, on the real daemon, SQLite and PostgreSQL."""

import contextlib
import os
import resource
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc_health.v1 import health_pb2, health_pb2_grpc
from numpy.testing import assert_array_equal

from tests.conformance.ops.cases.case import NUMBERS, sample
from tests.harness.daemon import Daemon, Native
from tests.harness.traced import read, refused, register, run, tensor

from .stores import (
    APPLICATION_ID,
    COUNTS,
    KEYS,
    USER_VERSION,
    count,
    floats,
    on_sqlite,
)

v1 = tf.compat.v1
COUNTER = Path("examples/counter.pbtxt").read_text()


def with_counter(api):
    api.RegisterFunctions(library_text=COUNTER)
    api.CreateVariable(name="n", value=tensor(0))
    return api


def register_tally(api):
    """tally(keys, counts, table) adds to a table's entries, and gives their sums."""
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)

    def tally(keys, counts):
        table.insert(
            keys,
            tf.raw_ops.LookupTableFindV2(
                table_handle=table.resource_handle, keys=keys, default_value=0.0
            )
            + counts,
        )
        return tf.raw_ops.LookupTableFindV2(
            table_handle=table.resource_handle, keys=keys, default_value=0.0
        )

    # A table that is known by name alone exists from its first write.
    register(
        api, lambda keys, counts: (table.insert(keys, counts), 0)[1], KEYS, COUNTS, name="seed"
    )
    register(api, tally, KEYS, COUNTS, name="tally")


def test_functions_variables_tables_and_generators_survive_a_kill(site):
    api = with_counter(site.start())
    values = {np.dtype(dtype).name: sample((3, 2), dtype) for dtype in [*NUMBERS, bool]}
    values |= {"empty": np.zeros((0, 4)), "several parts": sample((200_000,))}
    for name, value in values.items():
        api.CreateVariable(name=name, value=tensor(value))
    register_tally(api)
    run(api, "seed", [1, 2], floats(10, 20), "table")
    run(api, "tally", [2, 3], floats(1, 1), "table")
    generator = tf.random.Generator.from_seed(5, "philox")
    register(api, lambda: generator.normal([4]), name="draw")
    api.CreateVariable(name="generator", value=tensor(generator.state.numpy()))
    assert_array_equal(run(api, "draw", "generator")[0], generator.normal([4]))
    api.DeleteVariable(name="n")
    api.DeleteFunctions(names=["count"])

    api = site.start()
    for name, value in values.items():
        assert_array_equal(read(api, name), value, strict=True)
    assert_array_equal(run(api, "tally", [1, 2, 3, 4], floats(0), "table")[0], [10, 21, 1, 0])
    assert_array_equal(run(api, "draw", "generator")[0], generator.normal([4]))
    with refused("NOT_FOUND", "'n'"):
        read(api, "n")
    with refused("NOT_FOUND", "'count'"):
        count(api)


def test_a_failed_call_leaves_tables_and_generators_alone(api):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)
    generator = tf.random.Generator.from_seed(5, "philox")

    def step(key):
        table.insert([key], generator.normal([1]))
        with tf.control_dependencies([size := table.size()]):
            tf.debugging.Assert(key > 0, ["declined"])
        return size

    register(api, step, tf.TensorSpec((), tf.int64))
    api.CreateVariable(name="generator", value=tensor(generator.state.numpy()))
    assert run(api, "f", 1, "generator", "table") == [1]
    state = read(api, "generator")
    with refused("INVALID_ARGUMENT", "declined"):
        run(api, "f", -1, "generator", "table")
    assert_array_equal(read(api, "generator"), state)
    assert run(api, "f", 2, "generator", "table") == [2]


def test_retries_under_kills_are_applied_once(site):
    """Every increment is retried until it is answered, so the total is exact."""
    current = [with_counter(site.start())]
    stop = threading.Event()

    def caller(name):
        totals = []
        while not stop.is_set():
            for _ in range(2000):
                with contextlib.suppress(grpc.RpcError):
                    totals.append(count(current[0], request_id=f"{name}-{len(totals)}"))
                    break
                time.sleep(0.01)
        return totals

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(caller, range(4))
        try:
            for _ in range(6):
                time.sleep(0.2)
                current[0] = site.start()
        finally:
            stop.set()
    totals = sorted(total for result in results for total in result)
    assert len(totals) > 20
    assert totals == list(range(1, read(current[0], "n") + 1))


def test_request_ids(site):
    api = with_counter(site.start())
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: count(api, request_id="a"), range(40))) == {1}
    assert count(api) == 2
    with refused("INVALID_ARGUMENT", "other arguments"):
        count(api, 5, request_id="a")
    with refused("FAILED_PRECONDITION"):
        run(api, "count", "absent", 1, request_id="b")
    assert count(api, request_id="b") == 3

    big = tf.Variable(tf.zeros(100_000))
    register(api, lambda: big.assign_add(tf.ones(100_000)).read_value())
    api.CreateVariable(name="big", value=tensor(big.numpy()))
    run(api, "f", "big", request_id="c")

    api = site.start()
    assert site.partita("run", "count", "n", 1, "--id", "a") == "total = 1\n"
    with refused("ALREADY_EXISTS", "has been applied"):
        run(api, "f", "big", request_id="c")
    assert (read(api, "n"), read(api, "big")[0]) == (3, 1)


def test_a_retried_step_of_a_session_is_applied_once(daemon):

    master = Native(daemon.address, service="tensorflow.MasterService")
    with tf.Graph().as_default() as graph:
        steps = tf.Variable(0, name="steps")
        tf.identity(steps.assign_add(1), "step")
    create, request = master.prepare("CreateSession", config={"isolate_session_state": True})
    request.graph_def.ParseFromString(graph.as_graph_def().SerializeToString())
    session = create(request).session_handle
    master.RunStep(session_handle=session, target=[steps.initializer.name])

    def step(request_id):
        stub, request = master.prepare(
            "RunStep", session_handle=session, fetch=["step"], request_id=request_id
        )
        return stub(request).tensor[0].tensor.tensor_content[0]

    assert [step(request_id) for request_id in (-7, -7, 8, -7, 0, 0)] == [1, 1, 2, 1, 3, 4]
    master.CloseSession(session_handle=session)


def test_modes_per_container(site):
    site.start()
    for container, mode in [("kept", "sync"), ("lazy", "periodic"), ("lost", "off")]:
        with_counter(Native(site.daemon.address, container))
        site.partita("-c", container, "durability", mode)
        site.partita("-c", container, "run", "count", "n", 5)
    assert site.daemon.stop() == 0
    site.start("--durability=off")
    with_counter(Native(site.daemon.address))
    assert site.partita("-c", "kept", "run", "count", "n", 1) == "total = 6\n"
    site.start()
    # Replicas share functions through the database, so it keeps them whatever the mode.
    assert site.containers() == [
        *(["default: sync, 1 functions, 0 resources"] if site.postgres else []),
        "kept: sync, 1 functions, 1 resources",
        "lazy: periodic, 1 functions, 1 resources",
        f"lost: off, {1 if site.postgres else 0} functions, 0 resources",
    ]
    assert [site.partita("-c", name, "variables", "read", "n") for name in ("kept", "lazy")] == [
        "6\n",
        "5\n",
    ]


def test_a_sessions_steps_and_resets_survive_a_kill(site):
    site.start()
    with tf.Graph().as_default():
        variable = tf.Variable(0, name="v")
        step = variable.assign_add(1)
        with v1.Session(site.daemon.target) as session:
            session.run(variable.initializer)
            for _ in range(20):
                session.run(step)
        site.start()
        with v1.Session(site.daemon.target) as session:
            assert session.run(variable) == 20
        v1.Session.reset(site.daemon.target)
        site.start()
        with v1.Session(site.daemon.target) as session:
            assert not session.run(variable.is_initialized())


@on_sqlite
def test_periodic_changes_are_stored_without_being_asked(site):
    api = site.start("--durability=periodic")
    api.CreateVariable(name="v", value={"dtype": "STRING", "string_values": ["needle-in-the-log"]})
    deadline = time.monotonic() + 30
    while b"needle-in-the-log" not in (site.data / "partita.db-wal").read_bytes():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    site.partita("register", "examples/counter.pbtxt")  # returns after that write has ended
    assert site.start().ReadVariable(name="v")["value"]["string_values"] == ["needle-in-the-log"]


@pytest.mark.parametrize("finishes", [True, False])
def test_sigterm_drains_calls_and_saves(site, finishes):
    api = site.start("--durability=periodic", f"--shutdown_grace={'60s' if finishes else '1s'}")
    gate, ballast, total = site.root / "gate", 2**26, tf.Variable(0, dtype=tf.int64)
    gate.write_text("closed")

    def slow(size):
        held = tf.fill([size], tf.constant(1, tf.int8))
        total.assign_add(10)
        while tf.io.read_file(str(gate)) != "open":
            size += 0  # a loop with no result would be pruned
        return held[size - 1]

    register(with_counter(api), slow, tf.TensorSpec((), tf.int32))
    count(api)
    watch = health_pb2_grpc.HealthStub(api.channel).Watch(
        health_pb2.HealthCheckRequest(), timeout=60
    )
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(run, api, "f", np.int32(ballast), "n")
        while api.memory_in_use() < ballast and not call.done():
            time.sleep(0.01)
        assert not call.done()
        site.daemon.process.terminate()
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        if finishes:
            (site.root / "next").write_text("open")
            (site.root / "next").replace(gate)
        assert (call.exception(60) is None) == finishes
    assert site.daemon.process.wait(60) == 0
    assert read(site.start(), "n") == (11 if finishes else 1)


@on_sqlite
def test_a_full_disk_refuses_writes_and_loses_nothing(site):
    api = with_counter(site.start())
    assert count(api) == 1

    def allow_files_of(size):
        resource.prlimit(
            site.daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY)
        )

    allow_files_of(4096)
    with refused("UNAVAILABLE", "cannot write to the data directory"):
        count(api)
    with refused("UNAVAILABLE", "cannot write to the data directory"):
        api.DeleteFunctions(names=["count"])
    assert read(api, "n") == 1
    allow_files_of(resource.RLIM_INFINITY)
    deadline = time.monotonic() + 30
    while "can be written again" not in site.daemon.log:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert count(api) == 2
    assert count(site.start()) == 3


@on_sqlite
def test_a_second_daemon_is_turned_away(site):
    api = with_counter(site.start())
    with pytest.raises(RuntimeError, match=r"exit 1: .*another daemon is using it"):
        Daemon(site.bin_dir, data_dir=site.data)
    assert count(api) == 1


@pytest.mark.parametrize(
    ("offset", "cause"),
    [(USER_VERSION, "has format 3"), (APPLICATION_ID, "not a Partita database")],
)
@on_sqlite
def test_a_foreign_directory_is_refused_untouched(site, offset, cause):
    with_counter(site.start())
    assert site.daemon.stop() == 0
    before = bytearray((site.data / "partita.db").read_bytes())
    before[offset : offset + 4] = (3).to_bytes(4, "big")
    (site.data / "partita.db").write_bytes(before)
    with pytest.raises(RuntimeError, match=f"exit 1: .*{cause}"):
        site.start()
    assert (site.data / "partita.db").read_bytes() == before


@on_sqlite
def test_damage_is_named_and_never_served(site):
    api = with_counter(site.start())
    api.CreateVariable(name="weights", value=tensor(np.full(1000, 0x1122334455667788)))
    assert site.daemon.stop() == 0
    database = site.data / "partita.db"
    content = database.read_bytes().replace(b"\x88\x77\x66", b"\x88\x77\x67")
    database.write_bytes(content.replace(b"AssignAdd", b"AssignSub"))

    api = site.start()
    assert "'weights' in container 'native/default' is damaged" in site.daemon.log
    with refused("DATA_LOSS", "'weights'", "checksum"):
        read(api, "weights")
    with refused("DATA_LOSS", "'count'", "register it again"):
        count(api)
    assert "'weights'" in site.partita("export", "partial", status=1)
    assert site.partita("variables") == "n: int64[]\nweights: damaged resource\n"
    api.RegisterFunctions(library_text=COUNTER)
    api.DeleteVariable(name="weights")
    assert count(site.start()) == 1
    assert "damaged" not in site.daemon.log


def test_a_value_past_sqlites_limit_on_blobs(site):
    size = 1_100_000_000 // 8
    api, big = site.start(), tf.Variable([0], dtype=tf.int64, shape=[None])
    register(
        api, lambda n: (big.assign(tf.range(n)), n)[1], tf.TensorSpec((), tf.int64), name="fill"
    )
    register(api, lambda rows: tf.gather(big, rows), KEYS, name="pick")
    run(api, "fill", size, "big", timeout=300)
    rows = [*range(0, size, 1_000_003), size - 1]
    assert_array_equal(run(site.start(), "pick", rows, "big")[0], rows)
    site.kill()
    if site.postgres:
        site.postgres.sql("TRUNCATE partita_parts", site.store)
    else:
        shutil.rmtree(site.data)


def test_the_default_directory_is_logged(bin_dir, tmp_path):
    environment = {**os.environ, "HOME": str(tmp_path), "XDG_STATE_HOME": ""}
    with Daemon(bin_dir, "--data_dir=", env=environment) as daemon:
        assert f"stored in {tmp_path}/.local/state/partita" in daemon.log
    assert (tmp_path / ".local/state/partita/partita.db").exists()


def test_export_and_import(site):
    api = with_counter(site.start())
    site.partita("variables", "create", "words", '["é", ""]')
    register_tally(api)
    run(api, "seed", [4], floats(2.5), "table")
    assert site.partita("export", "out/model") == "exported n\nexported table\nexported words\n"
    saved = tf.train.load_checkpoint(str(site.root / "out/model"))
    assert saved.get_tensor("words").tolist() == ["é".encode(), b""]
    assert (
        saved.get_tensor("n"),
        saved.get_tensor("table-keys"),
        saved.get_tensor("table-values"),
    ) == (0, [4], [2.5])

    count(api)
    assert "ask to replace" in site.partita("import", "out/model", status=1)
    assert read(api, "n") == 1
    site.partita("import", "out/model", "--replace")
    tf.train.Checkpoint(weights=tf.Variable([1.5])).write(str(site.root / "theirs"))
    assert site.partita("import", "theirs") == "imported weights/.ATTRIBUTES/VARIABLE_VALUE\n"
    site.partita("import", "out/model", "--sessions")

    api = site.start()
    assert (read(api, "n"), read(api, "weights/.ATTRIBUTES/VARIABLE_VALUE")) == (0, [1.5])
    assert run(api, "tally", [4], floats(1), "table") == [3.5]
    assert "--file_root" in site.partita("export", "../elsewhere", status=1)
    assert "end in a name" in site.partita("export", "out/", status=1)
    if not site.postgres:
        assert "own database" in site.partita("backup", "data", status=1)
    assert "No such file" in site.partita("import", "absent", status=1)


def test_a_backup_under_load_is_one_whole_state(site):
    api = with_counter(site.start())
    pair = [tf.Variable(tf.zeros(50_000, tf.int32)) for _ in range(2)]
    register(api, lambda: [half.assign_add(tf.ones(50_000, tf.int32))[0] for half in pair])
    for name in "ab":
        api.CreateVariable(name=name, value=tensor(pair[0].numpy()))
    before = run(api, "f", "a", "b")[0]
    with ThreadPoolExecutor(3) as pool:
        backup = pool.submit(site.partita, "backup", "copy")
        while not backup.done():
            run(api, "f", "a", "b")
        backup.result()
    assert "already holds" in site.partita("backup", "copy", status=1)
    assert [path.name for path in (site.root / "copy").iterdir()] == ["partita.db"]
    with Daemon(site.bin_dir, data_dir=site.root / "copy") as restored:
        copy = Native(restored.address)
        assert_array_equal(read(copy, "a"), read(copy, "b"))
        assert read(copy, "a")[0] >= before
        assert count(copy) == 1


@pytest.mark.parametrize("sharded", [False, True])
def test_tensorflow_reads_what_a_saver_writes(daemon, tmp_path, sharded):
    config = v1.ConfigProto(device_count={"CPU": 2}, isolate_session_state=True)
    values = {np.dtype(dtype).name: sample((3, 2), dtype) for dtype in [*NUMBERS, bool, object]}
    with tf.Graph().as_default(), v1.Session(daemon.target, config=config) as session:
        for index, (name, value) in enumerate(values.items()):
            with tf.device(f"/cpu:{index % 2}"):
                tf.Variable(value, name=name)
        values["parted"] = sample((300, 2))
        v1.get_variable(
            "parted",
            initializer=tf.constant(values["parted"]),
            partitioner=v1.fixed_size_partitioner(3),
        )
        session.run(v1.global_variables_initializer())
        prefix = v1.train.Saver(sharded=sharded).save(
            session, f"{tmp_path}/model", write_meta_graph=False, write_state=False
        )
    for name, value in values.items():
        assert_array_equal(tf.train.load_variable(prefix, name), value)
    # The index and a shard for each device string, with no staging files left.
    assert len(list(tmp_path.iterdir())) == (4 if sharded else 2)
