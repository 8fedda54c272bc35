"""Three replicas behind nginx keep every acknowledged increment through each kind of fault."""

import signal
import time

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.relay import Relay
from tests.harness.replicas import (
    Api,
    Cluster,
    Nginx,
    count,
    frozen,
    is_open,
    kill,
    retried,
    start_slow_commit,
)
from tests.harness.serving import CLASSIFIER, Server, eventually
from tests.harness.traced import read, refused, register, run, set_up_counter, tensor
from tests.harness.workload import CONTAINERS, Workload


@pytest.fixture
def cluster(bin_dir, database):
    with Cluster(bin_dir, database, "--lease_time=2s", *CLASSIFIER) as running:
        yield running


@pytest.fixture
def workload(cluster):
    with Nginx(cluster.replicas) as proxy:
        yield Workload(cluster, proxy)


def test_owners_are_killed(cluster, workload):
    with workload.running():
        for name in CONTAINERS[:3]:
            owner = cluster.owner(name)
            kill(owner)
            workload.await_progress()
            assert cluster.owner(name) is not owner
            cluster.restart(owner)
            workload.await_progress()
    workload.check()


def test_owners_freeze_past_their_leases_and_thaw(cluster, workload):
    with workload.running():
        for name in CONTAINERS[:3]:
            owner = cluster.owner(name)
            witness = cluster.others(owner)[0]
            with frozen(owner):
                eventually(
                    lambda n=name, o=owner, w=witness: cluster.owners(w)[n] not in (None, o.address)
                )
                workload.await_progress()
            eventually(lambda owner=owner: "has lost its containers" in owner.log)
            cluster.await_agreement()
            workload.await_progress()
    workload.check()


def test_postgresql_restarts(postgres, cluster, workload):
    with workload.running():
        for crash, pause in [(False, 0), (True, 0), (True, 3), (True, 0)]:
            with postgres.stopped(crash):
                time.sleep(pause)
            workload.await_progress()
    workload.check()


def test_a_rolling_restart(cluster, workload):
    with workload.running():
        for replica in list(cluster.replicas):
            owned = replica.metrics()["partita_owned_groups"]
            assert replica.stop() == 0, replica.log
            assert not owned or "handed over" in replica.log.partition("stopping")[2]
            workload.await_progress()
            cluster.restart(replica)
            workload.await_progress()
    workload.check()


def test_commits_whose_answers_are_lost(bin_dir, postgres, database):
    with (
        Relay(postgres) as relay,
        Cluster(bin_dir, relay.url(database), "--lease_time=2s") as cluster,
        Nginx(cluster.replicas) as proxy,
    ):
        workload = Workload(cluster, proxy)
        with workload.running():
            for swallowed in range(1, 7):
                relay.swallow_commit_after(b"requests/native/")
                eventually(lambda goal=swallowed: relay.swallowed == goal)
                workload.await_progress()
        workload.check()


def test_a_commit_in_doubt_is_read_back(bin_dir, postgres, database):
    with Relay(postgres) as relay, Cluster(bin_dir, relay.url(database), size=1) as cluster:
        (api,) = cluster.apis()
        set_up_counter(api)
        relay.swallow_commit_after(b"doubtful")
        with refused("UNAVAILABLE", "may or may not be stored"):
            count(api, request_id="doubtful")
        assert retried(lambda: count(api, request_id="next")) == 2
        assert count(api, request_id="doubtful") == 1

        relay.swallow_commit_after(b"doubtful")
        with refused("UNAVAILABLE", "may or may not be stored"):
            register(api, lambda: 7, name="doubtful")
        eventually(lambda: len(api.ListFunctions()["functions"]) == 2)
        assert run(api, "doubtful") == [7]


def test_an_owner_that_is_cut_off_stops_before_another_starts(bin_dir, postgres, database):
    with Relay(postgres) as relay, Cluster(bin_dir, database, "--lease_time=2s", size=2) as cluster:
        lonely = cluster.add(f"--store={relay.url(database)}")
        name = cluster.name_placed_on(lonely)
        stale, other = Api(lonely.address, name), Api(cluster.replicas[0].address, name)
        set_up_counter(stale)
        with relay.cut():
            eventually(lambda: cluster.owners()[name] not in (None, lonely.address))
            assert count(other) == 1
            with refused("UNAVAILABLE"):
                read(stale, "n")
        assert retried(lambda: read(stale, "n")) == 1
        eventually(lambda: cluster.owners()[name] == lonely.address)
        assert retried(lambda: count(stale, request_id="home")) == 2


def test_a_thawed_owner_serves_nothing_old_and_commits_nothing(cluster):
    set_up_counter(cluster.apis()[0])
    owner = cluster.owner("default")
    stale, other = Api(owner.address), Api(cluster.others(owner)[0].address)
    assert count(stale) == 1
    arguments = [{"variable": "n"}, {"tensor": tensor(100)}]
    with frozen(owner):
        assert retried(lambda: count(other, request_id="second")) == 2
        # These are in its socket before it can learn anything.
        reading = stale.start("ReadVariable", name="n")
        adding = stale.start("Run", function="count", args=arguments)
        time.sleep(0.2)
    assert reading.result().value.int_values[0] in (2, 102)
    assert adding.result().results[0].tensor.int_values == [102]
    assert [read(api, "n") for api in cluster.apis()] == [102] * 3


def test_a_thawed_replica_runs_no_replaced_function_on_state(cluster):
    total, sleeper = tf.Variable(0, dtype=tf.int64), cluster.replicas[0]
    names = [cluster.name_placed_on(sleeper) for _ in range(4)]
    others = [Api(cluster.replicas[1].address, name) for name in names]
    for api in others:
        register(api, lambda: total.assign(1))
    stale = Api(sleeper.address)
    stale.ListDevices()
    with frozen(sleeper):
        for api in others:
            register(api, lambda: total.assign(2), replace=True)
        arguments = [{"variable": "ballast"}]
        calls = [stale.start("Run", container=n, function="f", args=arguments) for n in names]
        time.sleep(0.2)
    assert [call.result().results[0].tensor.int_values[0] for call in calls] == [2] * 4


def test_a_new_replica_does_not_reap_those_that_an_outage_has_silenced(postgres, cluster):
    scratch = cluster.apis()[0]
    scratch.SetDurability(durability="DURABILITY_OFF")
    scratch.CreateVariable(name="n", value=tensor(7))
    with frozen(cluster.owner("default")):
        with postgres.stopped():
            time.sleep(2)
        cluster.start("--lease_time=1m")
    assert retried(lambda: read(scratch, "n")) == 7


def test_the_fence_refuses_an_owner_that_believes_in_its_lease(postgres, database, cluster):
    """As if its clock had stood still."""
    set_up_counter(cluster.apis()[0])
    api = Api(cluster.owner("default").address)
    assert count(api) == 1
    parts = "SELECT bytes FROM partita_parts WHERE kind = 1 ORDER BY name, number"
    before = postgres.sql(parts, database)
    postgres.sql("UPDATE partita_leases SET token = DEFAULT", database)
    with refused("UNAVAILABLE", "has lost its lease", "nothing was changed"):
        count(api)
    assert postgres.sql(parts, database) == before
    assert retried(lambda: count(api, request_id="again")) == 2


def test_an_owner_that_freezes_within_a_commit_does_not_block_its_heir(postgres, database, cluster):
    set_up_counter(cluster.apis()[0])
    owner = cluster.owner("default")
    stale, other = Api(owner.address), Api(cluster.others(owner)[0].address)
    doomed = start_slow_commit(postgres, database, stale, seconds=1)
    with frozen(owner):
        assert retried(lambda: count(other, request_id="heir")) == 1
    assert doomed.exception().code().name == "UNAVAILABLE"
    assert [retried(lambda api=api: read(api, "n")) for api in cluster.apis()] == [1] * 3


@pytest.mark.parametrize("how", ["stopped", "frozen"])
def test_while_postgresql_is_away(postgres, cluster, how):
    apis = cluster.apis()
    set_up_counter(apis[0])
    register(apis[0], lambda x: x + 1, tf.TensorSpec((), tf.int64), name="pure")
    scratch = cluster.apis("scratch")[0]
    set_up_counter(scratch)
    scratch.SetDurability(durability="DURABILITY_OFF")
    assert [count(api) for api in [*apis, scratch]] == [1, 2, 3, 1]
    owner = Api(cluster.owner("default").address)

    with postgres.frozen() if how == "frozen" else postgres.stopped():
        # A call that is forwarded before the lease ends would be in doubt, and might be applied.
        for api in [owner, *apis]:
            with refused("UNAVAILABLE", "PostgreSQL"):
                count(api)
        for replica, api in zip(cluster.replicas, apis, strict=True):
            eventually(lambda replica=replica: replica.metrics()["partita_has_lease"] == 0)
            with refused("UNAVAILABLE", "PostgreSQL"):
                read(api, "n")
            with refused("UNAVAILABLE", "PostgreSQL"):
                api.DeleteFunctions(names=["pure"])
            assert run(api, "pure", 1) == [2]
            assert replica.predict("classifier", {"x": np.zeros((1, 4), np.float32)})
            assert replica.http("/readyz")[0] == 200

    # Nobody has taken the others for dead, so even what is only in memory is still there.
    assert retried(lambda: read(scratch, "n")) == 1
    assert [retried(lambda api=api: read(api, "n")) for api in apis] == [3] * 3
    assert retried(lambda: count(apis[1], request_id="back")) == 4


def test_sigterm_hands_over_before_it_drains(bin_dir, database, tmp_path):
    """The lease is far longer than the test, so only a handover can move the container."""
    flags = ["--lease_time=10m", "--durability=periodic", "--shutdown_grace=60s"]
    with Cluster(bin_dir, database, *flags, f"--file_root={tmp_path}") as cluster:
        gate = tmp_path / "gate"
        gate.write_text("closed")

        def wait(size):
            held = tf.fill([size], tf.constant(1, tf.int8))
            while tf.io.read_file(str(gate)) != "open":
                size += 0  # a loop with no result would be pruned
            return held[size - 1]

        set_up_counter(cluster.apis()[0])
        owner = cluster.owner("default")
        leaving, other = Api(owner.address), Api(cluster.others(owner)[0].address)
        register(leaving, wait, tf.TensorSpec((), tf.int32))
        call = leaving.start("Run", function="f", args=[{"tensor": tensor(2**24, np.int32)}])
        eventually(lambda: leaving.memory_in_use() >= 2**24)
        assert [count(other) for _ in range(3)] == [1, 2, 3]
        owner.process.send_signal(signal.SIGTERM)
        eventually(lambda: "handed over" in owner.log)
        assert count(other) == 4
        eventually(lambda: not is_open(owner.rest_port))
        assert not call.done()
        (tmp_path / "next").write_text("open")
        (tmp_path / "next").replace(gate)
        assert call.exception() is None
        assert owner.process.wait(60) == 0


@pytest.mark.parametrize(("mode", "status"), [("SYNC", 0), ("PERIODIC", 1)])
def test_sigterm_in_an_outage_fails_only_if_it_loses_something(
    bin_dir, postgres, database, mode, status
):
    replica = Server(bin_dir, f"--store={database}", "--lease_time=10m")
    api = Api(replica.address)
    try:
        set_up_counter(api)
        api.SetDurability(durability=f"DURABILITY_{mode}")
        with postgres.stopped():
            with refused("UNAVAILABLE", "PostgreSQL"):
                eventually(lambda: count(api) < 0)
            assert replica.stop() == status, replica.log
    finally:
        kill(replica)
    assert ("may be lost" in replica.log) == bool(status)
