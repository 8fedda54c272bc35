"""Replicas behind PgBouncer, which must be installed from the system's packages."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.harness.daemon import Daemon
from tests.harness.postgres import Postgres, free_ports, unprivileged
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
from tests.harness.serving import eventually
from tests.harness.traced import read, refused, register, run, set_up_counter
from tests.harness.workload import CONTAINERS, Workload

PROGRAM = shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
pytestmark = pytest.mark.skipif(not PROGRAM, reason="PgBouncer is not installed")


class PgBouncer:
    """With its defaults, but for the settings that are given."""

    def __init__(self, postgres, database, **settings):
        (port,) = free_ports(1)
        self.url = database.replace(f":{postgres.port}/", f":{port}/")
        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        self._config, self._log = folder / "pgbouncer.ini", folder / "log"
        (folder / "users").write_text('"partita" ""\n')
        self._settings = settings | {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "trust",
            "auth_file": folder / "users",
        }
        self._write_config(postgres)
        with self._log.open("w") as log:
            user = unprivileged(folder)
            self.process = subprocess.Popen([PROGRAM, self._config], stderr=log, **user)
        eventually(lambda: self.process.poll() is not None or is_open(port))
        assert self.process.poll() is None, self._log.read_text()

    def _write_config(self, postgres):
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in self._settings.items()]
        self._config.write_text("\n".join(lines) + "\n")

    def turn_to(self, postgres):
        self._write_config(postgres)
        self.process.send_signal(signal.SIGHUP)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()


@pytest.fixture(params=["session", "transaction"])
def pooler(request, postgres, database):
    # In transaction mode, far fewer than the replicas' connections, so that they share sessions.
    size = {"default_pool_size": 5} if request.param == "transaction" else {}
    settings = {"pool_mode": request.param, "server_login_retry": 1}
    with PgBouncer(postgres, database, **settings, **size) as running:
        yield running


def test_every_increment_counts_once_through_faults(bin_dir, postgres, pooler):
    with (
        Cluster(bin_dir, pooler.url, "--lease_time=2s") as cluster,
        Nginx(cluster.replicas) as proxy,
    ):
        workload = Workload(cluster, proxy)
        with workload.running():
            owner = cluster.owner(CONTAINERS[0])
            kill(owner)
            workload.await_progress()
            cluster.restart(owner)
            workload.await_progress()

            owner = cluster.owner(CONTAINERS[1])
            assert owner.stop() == 0, owner.log
            cluster.restart(owner)
            workload.await_progress()

            postgres.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'partita'"
            )
            workload.await_progress()
            postgres.stop(crash=True)
            postgres.start()
        workload.check()


def test_functions_reach_every_replica(bin_dir, pooler):
    with Cluster(bin_dir, pooler.url, "--lease_time=2s") as cluster:
        apis = cluster.apis()
        for number, api in enumerate(apis):
            register(api, lambda number=number: number, replace=True)
            assert [run(each, "f") for each in apis] == [[number]] * 3


def test_four_replicas_fit_in_the_default_pool(bin_dir, postgres, database):
    with PgBouncer(postgres, database) as pooler, Cluster(bin_dir, pooler.url, size=4) as cluster:
        names = {cluster.name_placed_on(replica) for replica in cluster.replicas * 2}
        for replica in cluster.replicas:
            register(Api(replica.address), lambda: 1, replace=True)
            assert names <= set(cluster.owners(replica))


def test_session_mode_delivers_notifications(bin_dir, postgres, database):
    """Heartbeats are two minutes apart, and a change waits until every replica has it."""
    with (
        PgBouncer(postgres, database) as pooler,
        Cluster(bin_dir, pooler.url, "--lease_time=10m", size=2) as cluster,
    ):
        first, second = cluster.apis()
        register(first, lambda: 7)
        assert run(second, "f") == [7]


def test_an_owner_that_freezes_within_a_commit_is_disconnected(bin_dir, postgres, database, pooler):
    with Cluster(bin_dir, pooler.url, "--lease_time=2s", size=2) as cluster:
        set_up_counter(cluster.apis()[0])
        owner = cluster.owner("default")
        stale, other = Api(owner.address), Api(cluster.others(owner)[0].address)
        doomed = start_slow_commit(postgres, database, stale, seconds=600)
        with frozen(owner):
            assert retried(lambda: count(other, request_id="heir")) == 1
        assert doomed.exception().code().name == "UNAVAILABLE"
        assert retried(lambda: read(stale, "n")) == 1


def test_commits_are_synced_and_other_clients_inherit_no_setting(bin_dir, postgres, database):
    name = database.rpartition("/")[2]
    postgres.sql(f"ALTER DATABASE {name} SET synchronous_commit = off")
    with (
        PgBouncer(postgres, database, pool_mode="transaction", default_pool_size=1) as pooler,
        Cluster(bin_dir, pooler.url, size=1) as cluster,
    ):
        postgres.sql(
            """ALTER TABLE partita_parts ADD sync text;
               ALTER TABLE partita_parts ALTER sync
                 SET DEFAULT current_setting('synchronous_commit')""",
            database,
        )
        (api,) = cluster.apis()
        set_up_counter(api)
        assert count(api) == 1
        assert postgres.sql("SELECT DISTINCT sync FROM partita_parts", database) == ["on"]
        shown = postgres.sql("SHOW synchronous_commit; SHOW enable_seqscan", pooler.url)
        assert shown == ["off", "on"]


def test_a_pooler_that_turns_to_a_standby_which_is_then_promoted(bin_dir):
    with (
        Postgres() as first,
        Postgres(first) as second,
        PgBouncer(first, first.new_database(), pool_mode="transaction") as pooler,
        Cluster(bin_dir, pooler.url, "--lease_time=2s", size=1) as cluster,
    ):
        (api,) = cluster.apis()
        set_up_counter(api)
        assert count(api) == 1
        pooler.turn_to(second)
        eventually(lambda: cluster.replicas[0].metrics()["partita_has_lease"] == 0)
        with refused("UNAVAILABLE", "is a standby"):
            count(api)
        first.stop()
        second.promote()
        assert retried(lambda: count(api, request_id="after")) == 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pool_mode": "statement"}, "not allowed in statement pooling mode"),
        ({"default_pool_size": 1}, "its pool may be too small"),
    ],
    ids=["statement mode", "small pool"],
)
def test_what_cannot_work_stops_the_start(bin_dir, postgres, database, settings, cause):
    with (
        PgBouncer(postgres, database, **settings) as pooler,
        pytest.raises(RuntimeError, match=f"(?s)exit 1: .*{cause}"),
    ):
        Daemon(bin_dir, f"--store={pooler.url}")
