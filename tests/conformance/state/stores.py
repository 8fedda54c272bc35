"""Daemons on SQLite and on PostgreSQL that a test can kill and start again."""

import signal

import grpc
import numpy as np
import pytest
import tensorflow as tf

from tests.harness.daemon import UNLIMITED, Daemon, Native
from tests.harness.traced import run

KEYS, COUNTS = tf.TensorSpec([None], tf.int64), tf.TensorSpec([None], tf.float32)

# Where SQLite keeps these in its file's header.
USER_VERSION, APPLICATION_ID = 60, 68


class Site:
    """One data directory or database, and the daemon that is on it now."""

    def __init__(self, bin_dir, root, postgres=None):
        self.bin_dir, self.root, self.data, self.daemon = bin_dir, root, root / "data", None
        self.postgres = postgres
        self.store = postgres.new_database() if postgres else "sqlite"

    def start(self, *flags):
        """Kills the daemon before, if it is still there."""
        self.kill()
        flags = [f"--file_root={self.root}", f"--store={self.store}", *flags]
        self.daemon = Daemon(self.bin_dir, *flags, data_dir=self.data)
        # If it has a dead one's port, gRPC remembers that as refused until it has tried again.
        with grpc.insecure_channel(self.daemon.address, UNLIMITED) as channel:
            grpc.channel_ready_future(channel).result(60)
        return Native(self.daemon.address)

    def kill(self):
        if not self.daemon:
            return
        self.daemon.process.kill()
        assert self.daemon.process.wait() in (0, -signal.SIGKILL), self.daemon.log
        if self.postgres:
            # It is known to be dead, so the next need not wait for its lease.
            self.postgres.sql("UPDATE partita_replicas SET expires = now()", self.store)

    def partita(self, *words, status=0):
        result = self.daemon.cli(*words)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    def containers(self):
        return [line.partition(", on ")[0] for line in self.partita("containers").splitlines()]


# These reach into the directory. test_postgres_store.py has their counterparts.
on_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


def count(api, by=1, **options):
    return int(run(api, "count", "n", by, **options)[0])


def floats(*values):
    return np.array(values, np.float32)
