"""Replicas in good health: functions, placement, forwarding, copies and sessions."""

import hashlib
import itertools
import socket
import ssl
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import partita
from tests.harness.credentials import client_of, flags_for, tokens_flag
from tests.harness.daemon import Native, fetch, is_sanitized
from tests.harness.relay import Relay
from tests.harness.replicas import Api, Cluster, Nginx, count, frozen, kill, retried
from tests.harness.serving import CLASSIFIER, eventually, export_counter, traffic, write_config
from tests.harness.streams import counting, open_stream, total_of
from tests.harness.traced import read, refused, register, run, set_up_counter, tensor

v1 = tf.compat.v1
INTEGER = tf.TensorSpec((), tf.int64)


@pytest.fixture(scope="module")
def cluster(bin_dir, postgres, tmp_path_factory):
    root = tmp_path_factory.mktemp("files")
    flags = ["--lease_time=3s", f"--file_root={root}", *CLASSIFIER]
    with Cluster(bin_dir, postgres.new_database(), *flags) as running:
        yield running


@pytest.fixture
def apis(cluster, container):
    return cluster.apis(container)


def forwarded(replica):
    return replica.metrics()["partita_forwarded_calls_total"]


def stranger_to(cluster, container):
    """A replica that does not own it, and its API."""
    replica = cluster.others(cluster.owner(container))[0]
    return replica, Api(replica.address, container)


def test_every_replica_has_a_change_of_functions_at_once(cluster, apis, container):
    before = [forwarded(replica) for replica in cluster.replicas]
    for step, through in zip(range(9), itertools.cycle(apis)):
        register(through, lambda x, step=step: x + step, INTEGER, replace=True)
        assert [run(api, "f", 10) for api in apis] == [[10 + step]] * 3
    with refused("ALREADY_EXISTS"):
        register(apis[0], lambda x: -x, INTEGER)
    assert cluster.owners()[container] is None
    assert [forwarded(replica) for replica in cluster.replicas] == before
    apis[1].DeleteFunctions(names=["f"])
    for api in apis:
        with refused("NOT_FOUND"):
            run(api, "f", 10)


def test_of_rival_registrations_one_wins_everywhere(apis):
    def attempt(number):
        try:
            return register(apis[number % 3], lambda: number) and number + 1
        except grpc.RpcError as error:
            assert error.code().name == "ALREADY_EXISTS"

    with ThreadPoolExecutor(6) as pool:
        (winner,) = filter(None, pool.map(attempt, range(6)))
    assert [run(api, "f") for api in apis] == [[winner - 1]] * 3


def test_any_replica_takes_every_native_call(cluster, apis, container):
    set_up_counter(apis[0])
    assert [count(api) for api in apis] == [1, 2, 3]
    assert [count(api, request_id="once") for api in apis] == [4] * 3
    replica, api = stranger_to(cluster, container)
    before = forwarded(replica)

    large = np.random.default_rng(0).integers(0, 255, 12_000_000, np.uint8)
    api.CreateVariable(name="large", value=tensor(large))
    assert_array_equal(read(api, "large"), large)
    api.AssignVariable(name="n", value=tensor(10))
    api.ExportContainer(prefix=container)
    api.DeleteVariable(name="large")
    assert [entry["name"] for entry in api.ListVariables()["variables"]] == ["n"]
    api.ImportContainer(prefix=container, replace=True)
    api.SetDurability(durability="DURABILITY_PERIODIC")
    with refused("NOT_FOUND", "no variable 'absent'"):
        read(api, "absent")
    assert forwarded(replica) == before + 9
    assert Api(replica.address).memory_in_use() < large.size

    requests = [counting(api, 1), counting(api, [1, 2]), counting(api, 5)]
    first, failed, last = open_stream(replica.address, iter(requests))
    assert (total_of(first), failed.failure.code, total_of(last)) == (11, 3, 16)
    client = tf.distribute.experimental.rpc.Client.create(
        "grpc", replica.address, timeout_in_ms=60_000
    )
    arguments = [tf.constant("n"), tf.constant(4, tf.int64)]
    assert client.call(f"{container}/count", arguments, INTEGER).get_value() == 20
    assert api.DescribeFunction(name="count")["statistics"] == {}
    line = f"{container}: periodic, 1 functions, 2 resources, on {cluster.owner(container).address}"
    assert line in replica.cli("containers").stdout


def test_a_call_that_spans_owners_is_refused(cluster):
    here, there = (cluster.name_placed_on(replica) for replica in cluster.replicas[:2])

    def add_to_both(first, second):
        def add():
            for name in (first, second):
                handle = tf.raw_ops.VarHandleOp(
                    dtype=tf.int64, shape=(), container=name, shared_name="ballast"
                )
                tf.raw_ops.AssignAddVariableOp(resource=handle, value=tf.constant(1, tf.int64))

        register(Api(cluster.replicas[0].address, first), add, replace=True)

    add_to_both(here, there)
    for api in cluster.apis(here):
        with refused("FAILED_PRECONDITION", "cannot span owners", here, there):
            run(api, "f")
    assert [read(cluster.apis(name)[2], "ballast") for name in (here, there)] == [0, 0]

    cluster.apis(f"{here}/sister")[1].CreateVariable(name="ballast", value=tensor(0))
    add_to_both(here, f"{here}/sister")
    for api in cluster.apis(here):
        run(api, "f", request_id=uuid.uuid4().hex)
    assert [read(api, "ballast") for api in cluster.apis(f"{here}/sister")] == [3] * 3


def test_a_forwarded_call_ends_with_its_deadline_or_its_caller(cluster, apis, container):
    total = tf.Variable(0, dtype=tf.int64)

    def endless():
        while total.assign_add(1) > 0:
            pass

    set_up_counter(apis[0])
    register(apis[0], endless)
    owner, (_, api) = cluster.owner(container), stranger_to(cluster, container)
    with refused("DEADLINE_EXCEEDED"):
        run(api, "f", "n", timeout=0.3)
    assert count(api) == 1
    call = api.start("Run", function="f", args=[{"variable": "n"}])
    # One of them is the request for the metrics.
    eventually(lambda: owner.metrics()["partita_running_calls"] == 2)
    call.cancel()
    assert count(api) == 2


def test_containers_spread_and_follow_the_replicas(bin_dir, database):
    names = [f"tenant-{number}" for number in range(60)]
    with Cluster(bin_dir, database, "--lease_time=3s", size=2) as cluster:
        api = cluster.apis()[0]
        for name in names:
            api.container = name
            set_up_counter(api)
        scratches = [f"scratch-{number}" for number in range(20)]
        for name in scratches:
            api.SetDurability(container=name, durability="DURABILITY_OFF")
            api.CreateVariable(container=name, name="n", value=tensor(7))
        before = cluster.owners()
        apis, calls = [Api(cluster.replicas[0].address, name) for name in names], []

        def call():
            calls.append(None)
            return count(apis[len(calls) % len(apis)])

        # No call fails, and none needs an id.
        with traffic(call):
            third = cluster.add()
            eventually(lambda: list(cluster.owners().values()).count(third.address) >= 5)
        after = eventually(lambda: all((owners := cluster.owners()).values()) and owners)
        assert set(after.values()) == {replica.address for replica in cluster.replicas}
        assert all(after[name] in (before[name], third.address) for name in names)
        assert sum(read(api, "n") for api in apis) == len(calls)
        # Moving these would lose them.
        assert all(read(Api(third.address, name), "n") == 7 for name in scratches)


def test_asking_after_a_container_leaves_no_lease(postgres, cluster, apis, container):
    with refused("NOT_FOUND"):
        read(apis[0], "n")
    leases = f"SELECT 1 FROM partita_leases WHERE name = 'native/{container}'"
    eventually(lambda: not postgres.sql(leases, cluster.url))


def test_a_long_first_call_keeps_its_empty_container(apis):
    total = tf.Variable(0, dtype=tf.int64)

    def slow():
        total.assign(1)
        start = tf.timestamp()
        while tf.timestamp() < start + 2:
            start += 0  # a loop with no result would be pruned
        return start

    register(apis[0], slow)
    run(apis[0], "f", "n", timeout=30)
    assert read(apis[1], "n") == 1


def test_a_forwarded_call_has_its_callers_rights(bin_dir, database, tmp_path):
    tokens = {name: f"{name}-{uuid.uuid4().hex}" for name in ("root", "anna")}
    lines = f"root admin * {tokens['root']}\nanna call shop/anna {tokens['anna']}"
    with Cluster(bin_dir, database, tokens_flag(tmp_path, lines), size=0) as cluster:
        replicas = [cluster.start() for _ in range(2)]
        root, anna = (
            [Api(r.address, "shop/anna", token=t) for r in replicas] for t in tokens.values()
        )
        set_up_counter(root[0])
        root[0].CreateVariable(container="shop/secret", name="n", value=tensor(42))

        def peek(name):
            # Which variable it reads is known only once it runs, and so on the owner.
            handles = [
                tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=(), container=c, shared_name="n")
                for c in ("shop/anna", "shop/secret")
            ]
            own = tf.raw_ops.ReadVariableOp(resource=handles[0], dtype=tf.int64)
            chosen = tf.gather(tf.stack(handles), own * 0 + name)
            return tf.raw_ops.ReadVariableOp(resource=chosen, dtype=tf.int64)

        register(root[0], peek, INTEGER)
        for api in root:
            assert run(api, "f", 1) == [42]
        for api in anna:
            assert count(api, request_id="same") == 1
            with refused("PERMISSION_DENIED", "shop/secret", "anna"):
                run(api, "f", 1)
        assert [count(api, request_id="same") for api in root] == [2, 2]


def test_any_header_that_one_replica_takes_can_be_forwarded(bin_dir, database, tmp_path):
    export_counter(tmp_path / "m/1")
    token = "é" * 16
    line = f"a call * sha256:{hashlib.sha256(token.encode('latin-1')).hexdigest()}"
    flags = [tokens_flag(tmp_path, line), "--model_name=m", f"--model_base_path={tmp_path}/m"]
    with Cluster(bin_dir, database, *flags, size=0) as cluster:
        replicas = [cluster.start(), cluster.start()]
        headers = {"Authorization": f"Bearer \t{token}"}
        replies = [r.http("/v1/models/m:predict", {"inputs": [1]}, headers) for r in replicas]
        assert replies == [(200, {"outputs": [total]}) for total in (1, 2)]


def test_a_function_that_did_not_fit_arrives_once_it_does(bin_dir, database):
    if is_sanitized(bin_dir):
        pytest.skip("a sanitizer has its own operator new")
    weights = np.random.default_rng(0).random(10_000_000, np.float32)
    with Cluster(bin_dir, database, "--lease_time=2s", size=1) as cluster:
        small = cluster.add("--resident_limit_mb=400")
        roomy, tight = cluster.apis(cluster.name_placed_on(small))
        tight.SetDurability(durability="DURABILITY_OFF")
        large = tf.Variable([0.0], shape=[None])
        register(tight, lambda size: large.assign(tf.ones([size]))[0], INTEGER, name="grow")
        run(tight, "grow", 80_000_000, "large")
        register(roomy, lambda row: tf.gather(tf.constant(weights), row), INTEGER)
        with refused("RESOURCE_EXHAUSTED"):
            run(tight, "f", 7)
        with refused("RESOURCE_EXHAUSTED", "too little memory"):
            register(tight, lambda row: row, INTEGER)
        tight.DeleteVariable(name="large")
        eventually(lambda: "problem" not in tight.DescribeFunction(name="f"))
        assert run(tight, "f", 7) == [weights[7]]


def test_replicas_with_mutual_tls_forward_to_one_another(bin_dir, database, keys):
    flags = [*flags_for(keys), f"--tls_client_ca={keys}/ca.crt"]
    with Cluster(bin_dir, database, *flags, size=0) as cluster:
        clients = [client_of(cluster.start(), keys, "client") for _ in range(2)]
        clients[0].create_variable("v", 5)
        assert [client.read_variable("v") for client in clients] == [5, 5]


def test_the_peers_port_takes_no_stranger(postgres, cluster):
    (address, *_) = postgres.sql("SELECT peer_address FROM partita_replicas", cluster.url)
    with refused("UNAVAILABLE"):
        grpc.insecure_channel(address).unary_unary("/partita.v1.Partita/ListDevices")(b"", 10)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(address.split(":"), 10) as plain, pytest.raises(ssl.SSLError):
        context.wrap_socket(plain)


def test_a_replica_with_another_key_is_not_trusted(bin_dir, postgres, database):
    with Cluster(bin_dir, database, "--lease_time=2s", size=1) as cluster:
        postgres.sql("UPDATE partita_replicas SET peer_key = sha256(peer_key)", database)
        owner, other = cluster.replicas[0], cluster.add()
        with refused("UNAVAILABLE", "has not taken the call", "cannot connect"):
            read(Api(other.address, cluster.name_placed_on(owner)), "ballast")


def test_copies_answer_reads_within_their_bound(bin_dir, postgres, database):
    with Relay(postgres) as relay, Cluster(bin_dir, database, size=2) as cluster:
        reader = cluster.add(f"--store={relay.url(database)}")
        owner = cluster.replicas[0]
        name = cluster.name_placed_on(owner)
        writing, reading = Api(owner.address, name), Api(reader.address, name)
        set_up_counter(writing)
        for bound in (50, -1, 10**12):
            with refused("INVALID_ARGUMENT", "from 100 ms to a day"):
                reading.SetMaxStaleness(max_staleness_ms=bound)
        assert reader.cli("-c", name, "staleness", "0.5s").returncode == 0
        assert "read everywhere up to 500 ms late" in owner.cli("containers").stdout

        def read_here():
            before = forwarded(reader)
            value = read(reading, "n")
            return forwarded(reader) == before and [value]

        assert eventually(read_here) == [0]
        # A write still goes to the owner, and sees all that is committed.
        assert [count(writing), count(reading)] == [1, 2]
        eventually(lambda: read_here() == [2])
        writing.DeleteVariable(name="ballast")
        with refused("NOT_FOUND"):
            eventually(lambda: read(reading, "ballast") != 0)

        def check_bound(seconds):
            stored, end = [(0, 0)], time.monotonic() + seconds
            while time.monotonic() < end:
                stored.append((count(writing), time.monotonic()))
                start = time.monotonic()
                assert read(reading, "n") >= max(n for n, at in stored if at < start - 0.5)

        check_bound(1)
        # A copy that cannot be refreshed ends, and the owner answers.
        with relay.cut():
            check_bound(1.5)
            assert not read_here()
        eventually(read_here)

        with partita.Client(owner.address, container=name) as client:
            client.set_max_staleness(0)
        assert all(count(writing) == read(reading, "n") for _ in range(5))


def test_copies_outlast_their_owner_and_postgresql(bin_dir, postgres, database):
    with Cluster(bin_dir, database, "--lease_time=2s") as cluster:
        apis = cluster.apis()
        set_up_counter(apis[0])
        count(apis[0])
        apis[0].SetMaxStaleness(max_staleness_ms=600_000)
        owner = cluster.owner("default")
        for replica in cluster.others(owner):
            eventually(lambda r=replica: "int64[]" in r.http("/")[1])
        with postgres.frozen():
            eventually(lambda: owner.metrics()["partita_has_lease"] == 0)
            assert [read(api, "n") for api in apis] == [1] * 3
        with frozen(owner):
            assert [read(Api(r.address), "n") for r in cluster.others(owner)] == [1] * 2


def test_a_container_that_is_off_has_no_copies(cluster, apis, container):
    set_up_counter(apis[0])
    apis[0].SetDurability(durability="DURABILITY_OFF")
    apis[0].SetMaxStaleness(max_staleness_ms=100)
    _, api = stranger_to(cluster, container)
    assert all(count(apis[0]) == read(api, "n") for _ in range(50))


def test_a_lone_daemon_has_no_copies(daemon):
    assert "has no --store" in daemon.cli("staleness", "1s").stderr
    assert "such as 500ms" in daemon.cli("staleness", "2").stderr


def test_a_model_that_changes_nothing_is_served_where_it_is_asked(cluster):
    before = [forwarded(replica) for replica in cluster.replicas]
    for replica in cluster.replicas:
        assert replica.predict("classifier", {"x": np.zeros((1, 4), np.float32)})
    assert [forwarded(replica) for replica in cluster.replicas] == before


def test_a_model_that_learns_has_one_owner(bin_dir, postgres, database, tmp_path):
    export_counter(tmp_path / "m/1")
    config = write_config(tmp_path / "config", kept=[tmp_path / "m"], lost=[tmp_path / "m"])
    flags = [config, "--durable_models=kept", "--lease_time=2s", "--enable_batching"]

    def owner_of(group):
        (address,) = postgres.sql(
            "SELECT replica.name FROM partita_replicas AS replica JOIN partita_leases AS lease "
            f"ON holder = id WHERE lease.name = '{group}'",
            database,
        )
        return next(replica for replica in cluster.replicas if replica.address == address)

    with Cluster(bin_dir, database, *flags) as cluster:
        for model in ("kept", "lost"):
            assert [replica.factor(model) for replica in cluster.replicas] == [1, 2, 3]
            replies = [r.post(f"{model}:predict", {"inputs": [1]}) for r in cluster.replicas]
            assert replies == [{"outputs": [total]} for total in (4, 5, 6)]
        for replica in cluster.replicas:
            status, reply = replica.http("/v1/models/kept:predict", {"inputs": [[1], [2, 3]]})
            assert (status, list(reply)) == (400, ["error"])

        dead = owner_of("memory/lost")
        kill(dead)
        assert [retried(lambda r=r: r.factor("lost")) for r in cluster.running] == [1, 2]
        cluster.restart(dead)
        cluster.await_agreement()
        kill(owner_of("model/kept"))
        assert [retried(lambda r=r: r.factor("kept")) for r in cluster.running] == [7, 8]

        for replica in cluster.running:
            assert replica.cli("models", "remove", "kept", "--forget").returncode == 0
        stored = "SELECT count(*) FROM partita_parts WHERE position('model/' IN container) = 1"
        assert postgres.sql(stored, database) == ["0"]


def test_sessions_share_a_container_on_one_replica_at_a_time(cluster, container):
    first, second, _ = cluster.replicas
    with tf.Graph().as_default(), tf.compat.v1.container(container):
        total = tf.Variable(0, name="total")
        step = total.assign_add(1)
        with v1.Session(first.target) as session, v1.Session(second.target) as elsewhere:
            session.run(total.initializer)
            assert session.run(step) == 1
            with pytest.raises(tf.errors.FailedPreconditionError, match=f"replica {first.address}"):
                elsewhere.run(step)
            session.close()
            assert elsewhere.run(step) == 2
        isolated = v1.ConfigProto(isolate_session_state=True)
        with v1.Session(first.target, config=isolated) as own:
            own.run(total.initializer)
            assert own.run(step) == 1


def test_without_affinity_sessions_and_contexts_say_so(cluster):
    first, second, _ = (
        Native(replica.address, service="tensorflow.MasterService") for replica in cluster.replicas
    )
    handle, address = first.CreateSession()["session_handle"], cluster.replicas[0].address
    with refused("FAILED_PRECONDITION", address, "connection affinity"):
        second.RunStep(session_handle=handle)
    first.CloseSession(session_handle=handle)
    with refused("ABORTED", "no session"):
        first.RunStep(session_handle=handle)
    with refused("ABORTED", "another replica", "connection affinity"):
        Native(address, service="tensorflow.eager.EagerService").KeepAlive(context_id=1)


def test_nginx_spreads_calls_and_keeps_sessions_together(cluster, container):
    def answered(method):
        series = f'partita_requests_total{{method="{method}",status="OK"}}'
        return np.array([replica.metrics().get(series, 0) for replica in cluster.replicas])

    with Nginx(cluster.replicas) as proxy:
        runs, steps = "partita.v1.Partita/Run", "tensorflow.MasterService/RunStep"
        before = answered(runs), answered(steps)
        api = Api(proxy.address, container)
        set_up_counter(api)
        assert [count(api) for _ in range(30)] == list(range(1, 31))
        assert all(answered(runs) > before[0])
        requests = (counting(api, 1) for _ in range(300))
        assert [total_of(reply) for reply in open_stream(proxy.address, requests)][-1] == 330
        with refused("NOT_FOUND", "[...]"):
            run(api, "x" * 20_000)
        with tf.Graph().as_default(), v1.Session(proxy.target) as session:
            assert [session.run(tf.constant(n) + 1) for n in range(6)] == [1, 2, 3, 4, 5, 6]
        assert sorted(answered(steps) - before[1]) == [0, 0, 6]
        reply = fetch(proxy.rest_port, "/v1/models/classifier:predict", b'{"inputs": [[0,0,0,0]]}')
        assert reply["outputs"] == [pytest.approx([1 / 3] * 3)]
