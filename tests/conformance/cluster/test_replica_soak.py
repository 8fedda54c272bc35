"""Faults of replicas and of PostgreSQL, in random order and on top of one another."""

import contextlib
import random
import signal
import time

import pytest

from tests.harness.replicas import Cluster, Nginx, frozen, kill
from tests.harness.workload import Workload

ROUNDS = 20
MOST_AT_ONCE = 3
CUT_CONNECTIONS = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                     WHERE application_name LIKE 'partita%' AND random() < 0.6"""


def strike_replica(replica, random_source, faults):
    kind = random_source.choice(["kill", "freeze", "stop"])
    if kind == "kill":
        kill(replica)
    elif kind == "freeze":
        faults.enter_context(frozen(replica))
    else:
        assert replica.stop() == 0, replica.log


def strike_postgres(postgres, random_source, faults):
    kind = random_source.choice(["crash", "freeze", "cut"])
    if kind == "crash":
        faults.enter_context(postgres.stopped(crash=True))
    elif kind == "freeze":
        faults.enter_context(postgres.frozen())
    else:
        postgres.sql(CUT_CONNECTIONS)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_overlapping_faults(bin_dir, postgres, database, seed):
    random_source = random.Random(seed)
    with Cluster(bin_dir, database, "--lease_time=1s") as cluster, Nginx(cluster.replicas) as proxy:
        workload = Workload(cluster, proxy)
        with workload.running():
            for _ in range(ROUNDS):
                count = random_source.randint(1, MOST_AT_ONCE)
                with contextlib.ExitStack() as faults:
                    for victim in random_source.sample([postgres, *cluster.replicas], count):
                        strike = strike_postgres if victim is postgres else strike_replica
                        strike(victim, random_source, faults)
                        time.sleep(random_source.uniform(0, 2))
                for replica in set(cluster.replicas) - set(cluster.running):
                    assert replica.process.returncode in (0, -signal.SIGKILL), replica.log
                    cluster.restart(replica)
                if random_source.random() < 0.5:
                    workload.await_progress()
        workload.check()
