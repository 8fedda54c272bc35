"""Replicas find the server of their URL that takes writes, and follow it through a failover."""

import contextlib
import os
import re
import socket
import threading

import pytest

from tests.harness.daemon import Daemon, Native
from tests.harness.postgres import Postgres
from tests.harness.relay import Relay
from tests.harness.replicas import Cluster, Nginx, count, frozen, retried
from tests.harness.serving import eventually
from tests.harness.traced import set_up_counter, tensor
from tests.harness.workload import Workload

CUT_CONNECTIONS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'partita'"
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'partita'"


def on_ports(url, *ports):
    return re.sub(r"@.*/", f"@{','.join(f'127.0.0.1:{port}' for port in ports)}/", url)


@contextlib.contextmanager
def primary_and_standby():
    with Postgres() as primary, Postgres(primary) as standby:
        yield primary, standby, primary.new_database()


@pytest.fixture
def pair():
    with primary_and_standby() as servers:
        yield servers


@pytest.fixture(scope="module")
def steady_pair():
    """For the tests that promote nothing."""
    with primary_and_standby() as servers:
        yield servers


def check_writes(bin_dir, url, **options):
    with Daemon(bin_dir, f"--store={url}", **options) as daemon:
        api = Native(daemon.address, os.urandom(8).hex())
        set_up_counter(api)
        assert count(api) == 1


def test_a_failover_and_a_switch_back_keep_every_increment(bin_dir, pair):
    first, second, database = pair
    url = on_ports(database, first.port, second.port)
    with Cluster(bin_dir, url, "--lease_time=2s") as cluster, Nginx(cluster.replicas) as proxy:
        workload = Workload(cluster, proxy)
        with workload.running():
            first.stop(crash=True)
            second.promote()
            workload.await_progress()

            # The first host of the URL now answers, as a standby.
            first.follow(second)
            second.sql(CUT_CONNECTIONS)
            workload.await_progress()
            leaver = cluster.replicas[0]
            assert leaver.stop() == 0, leaver.log
            cluster.restart(leaver)
            workload.await_progress()
            assert first.sql(CONNECTIONS) == ["0"]

            second.stop()
            first.promote()
            first.configure(synchronous_standby_names="")
        workload.check()


def test_a_primary_that_goes_silent_is_left_by_every_connection(bin_dir, pair):
    first, second, database = pair
    url = on_ports(database, first.port, second.port)
    with Cluster(bin_dir, url, "--lease_time=2s", size=1) as cluster:
        (api,) = cluster.apis()
        set_up_counter(api)
        assert count(api) == 1
        assert cluster.owners()["default"]
        with first.frozen():
            second.promote()
            eventually(lambda: "PostgreSQL answers again" in cluster.replicas[0].log)
            # These connections were idle, and so have not noticed the silence themselves.
            assert retried(lambda: count(api, request_id="after")) == 2
            assert retried(cluster.owners)["default"]
            check_writes(bin_dir, url + "?connect_timeout=1")


def test_abandoned_heartbeats_do_not_fill_a_server_whose_standby_is_away(bin_dir, pair):
    first, second, database = pair
    waiting = (
        "SELECT pid FROM pg_stat_activity WHERE usename = 'partita' AND wait_event_type = 'Lock'"
    )
    with Cluster(bin_dir, database, "--lease_time=1s", size=1), second.stopped():
        abandoned = set(eventually(lambda: first.sql(waiting)))
        eventually(lambda: abandoned.isdisjoint(first.sql(waiting)))


def test_a_replica_that_starts_after_a_promotion_waits_for_the_others(bin_dir, pair):
    first, second, database = pair
    url = on_ports(database, first.port, second.port)
    expired = "SELECT 1 FROM partita_replicas WHERE expires < clock_timestamp()"
    with Cluster(bin_dir, url, "--lease_time=4s", size=1) as cluster:
        (old,), (api,) = cluster.replicas, cluster.apis()
        api.SetDurability(durability="DURABILITY_OFF")
        set_up_counter(api)
        assert count(api) == 1
        first.stop()
        eventually(lambda: second.sql(expired, on_ports(database, second.port)))
        with frozen(old):
            second.promote()
            cluster.start()
        assert retried(lambda: count(api)) == 2


class Proxy(Relay):
    def turn_to(self, postgres):
        """Only for new connections, as with a name in the DNS."""
        self._port = postgres.port


def failure_of_read(api):
    return api.start("ReadVariable", name="n").exception().details()


def test_one_address_that_turns_to_a_standby_which_is_then_promoted(bin_dir, pair):
    first, second, database = pair
    with (
        Proxy(first) as proxy,
        Cluster(bin_dir, proxy.url(database), "--lease_time=2s", size=1) as cluster,
    ):
        (api,), (replica,) = cluster.apis(), cluster.replicas
        set_up_counter(api)
        assert count(api) == 1
        proxy.turn_to(second)
        with first.frozen():
            eventually(lambda: replica.metrics()["partita_has_lease"] == 0)
            eventually(lambda: "is a standby" in failure_of_read(api))
            second.promote()
            assert retried(lambda: count(api, request_id="after")) == 2


def test_a_switchover_that_leaves_the_old_primary_read_only(bin_dir, pair):
    first, second, database = pair
    url = on_ports(database, first.port, second.port)
    with Cluster(bin_dir, url, "--lease_time=2s", size=2) as cluster:
        apis = cluster.apis()
        set_up_counter(apis[0])
        assert [count(api) for api in apis] == [1, 2]
        first.configure(default_transaction_read_only="on")
        for replica in cluster.replicas:
            eventually(lambda replica=replica: replica.metrics()["partita_has_lease"] == 0)
        eventually(lambda: "default_transaction_read_only" in failure_of_read(apis[0]))
        second.promote()
        assert retried(lambda: count(apis[0], request_id="after")) == 3
        # Listing only reads, so the old server would go on answering it.
        fresh = cluster.apis("fresh")[0]
        retried(lambda: fresh.CreateVariable(name="v", value=tensor(0)))
        for replica in cluster.replicas:
            assert "fresh" in retried(lambda replica=replica: cluster.owners(replica))


def test_a_start_against_only_a_standby_says_so(bin_dir, steady_pair):
    _, standby, database = steady_pair
    with pytest.raises(RuntimeError, match=rf"exit 1: .*:{standby.port}: the server is a standby"):
        Daemon(bin_dir, f"--store={on_ports(database, standby.port)}")


@pytest.mark.parametrize("kind", ["any", "primary", "read-write", "prefer-standby"])
def test_a_standby_is_passed_over_whatever_the_url_prefers(bin_dir, steady_pair, kind):
    primary, standby, database = steady_pair
    url = on_ports(database, standby.port, primary.port)
    check_writes(bin_dir, f"{url}?target_session_attrs={kind}")


@pytest.mark.parametrize("kind", ["standby", "read-only", "misspelt"])
def test_a_url_that_rules_out_writing_is_refused(bin_dir, kind):
    with pytest.raises(RuntimeError, match=r"exit 1: .*must allow a server that takes writes"):
        Daemon(bin_dir, f"--store=postgresql://127.0.0.1:1/d?target_session_attrs={kind}")


def test_hosts_from_the_environment_or_a_service_file(bin_dir, steady_pair, tmp_path):
    primary, standby, database = steady_pair
    url = re.sub(r"@.*/", "@/", database)
    hosts, ports = "127.0.0.1,127.0.0.1", f"{standby.port},{primary.port}"
    variables = {"PGHOST": hosts, "PGPORT": ports, "PGTARGETSESSIONATTRS": "prefer-standby"}
    check_writes(bin_dir, url, env=os.environ | variables)

    (tmp_path / "services").write_text(f"[state]\nhostaddr={hosts}\nport={ports}\n")
    environment = os.environ | {"PGSERVICEFILE": str(tmp_path / "services")}
    check_writes(bin_dir, f"{url}?service=state", env=environment)
    with pytest.raises(RuntimeError, match=r'exit 1: .*service "absent" not found'):
        Daemon(bin_dir, f"--store={database}?service=absent", env=environment)


def test_a_first_host_that_hangs_up_is_tried_only_once(bin_dir, postgres, database):
    callers = []

    def hang_up():
        with contextlib.suppress(OSError):
            while True:
                with broken.accept()[0] as caller:
                    callers.append(caller.recv(1024))

    with socket.create_server(("127.0.0.1", 0)) as broken:
        threading.Thread(target=hang_up, daemon=True).start()
        url = on_ports(database, broken.getsockname()[1], postgres.port)
        check_writes(bin_dir, f"{url}?sslmode=disable")
        broken.shutdown(socket.SHUT_RDWR)
    assert len(callers) == 1
