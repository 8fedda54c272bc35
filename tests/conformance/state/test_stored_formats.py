"""What is in tests/data must never be made again: it stands for what users have stored."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.conformance.ops.cases.case import NUMBERS
from tests.harness.daemon import Daemon, Native
from tests.harness.replicas import move
from tests.harness.serving import write_config
from tests.harness.traced import read, run

from .test_durability import USER_VERSION, count, floats

v1 = tf.compat.v1
# Stored paths are absolute, and this one is right in any checkout.
MODEL = "/proc/self/cwd/examples/models/classifier"


def check_contents(daemon):
    api, listed = Native(daemon.address), daemon.cli("containers").stdout.splitlines()
    assert [line.partition(", on ")[0] for line in listed] == [
        "default: sync, 5 functions, 20 resources",
        "lazy: periodic, 0 functions, 1 resources",
        "scratch: off, 0 functions, 0 resources",
        "localhost (sessions): sync, 0 functions, 3 resources",
    ]
    for dtype in [*NUMBERS, bool]:
        assert_array_equal(
            read(api, np.dtype(dtype).name),
            np.arange(6).reshape(2, 3).astype(dtype),
            strict=True,
        )
    assert api.ReadVariable(name="words")["value"]["string_values"] == ["é", ""]
    assert_array_equal(read(api, "long"), np.arange(70_000, dtype=np.int32))
    assert_array_equal(read(api, "patched"), [[0, 0], [3, 3], [0, 0], [1, 1]])
    assert count(api, 41, request_id="first") == 41
    assert read(api, "n") == 42
    assert_array_equal(run(api, "tally", [1, 2, 3], floats(0), "table")[0], [0, 21, 1])
    assert read(Native(daemon.address, "lazy"), "v") == 7
    with tf.Graph().as_default(), v1.Session(daemon.target) as session:

        def stored(name, dtype):
            handle = tf.raw_ops.VarHandleOp(dtype=dtype, shape=None, shared_name=name)
            return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)

        items = tf.raw_ops.TensorListStack(
            input_handle=stored("list", tf.variant), element_shape=-1, element_dtype=tf.float32
        )
        assert_array_equal(session.run(items), [0, 2.5])
        words = tf.raw_ops.HashTableV2(
            key_dtype=tf.string, value_dtype=tf.int32, shared_name="vocabulary"
        )
        found = tf.raw_ops.LookupTableFindV2(table_handle=words, keys=["b", "z"], default_value=-1)
        assert_array_equal(session.run(found), [1, -1])
        assert_array_equal(session.run(stored("pointer", tf.resource)).tobytes().count(b"list"), 1)
    assert "damaged" not in daemon.log


def listed_models(folder):
    """The flag for the file under which the models of format 2 were changed."""
    return write_config(folder / "config", pinned=[MODEL], dropped=[MODEL], unchanged=[MODEL])


def check_models(daemon):
    available = "  1: available; {}signatures serving_default"
    assert daemon.cli("models").stdout.splitlines() == [
        f"added: {MODEL}, durable",
        available.format(""),
        f"pinned: {MODEL}, pinned to 1",
        available.format("labels stable; "),
        f"reloaded: {MODEL}",
        available.format(""),
        f"unchanged: {MODEL}",
        available.format(""),
    ]


class Store:
    """A copy of what some release has stored."""

    def __init__(self, request, number, folder):
        self.folder, self.postgres = folder, None
        if request.param == "sqlite":
            shutil.copytree(f"tests/data/format-{number}", folder / "data")
            self.flag = f"--data_dir={folder / 'data'}"
        else:
            self.postgres, self.url = map(request.getfixturevalue, ("postgres", "database"))
            dump = Path(f"tests/data/postgresql-format-{number}.sql.gz").read_bytes()
            self.postgres.sql(gzip.decompress(dump).decode(), self.url)
            self.flag = f"--store={self.url}"

    def format(self):
        if self.postgres:
            return int(*self.postgres.sql("SELECT format FROM partita_store", self.url))
        header = (self.folder / "data/partita.db").read_bytes()
        return int.from_bytes(header[USER_VERSION : USER_VERSION + 4], "big")


@pytest.fixture(params=["sqlite", "postgresql"])
def stored(request, tmp_path):
    return lambda number: Store(request, number, tmp_path)


def test_format_1_opens_whole_and_stays_format_1(bin_dir, stored, tmp_path):
    store = stored(1)
    with Daemon(bin_dir, store.flag, listed_models(tmp_path)) as daemon:
        check_contents(daemon)
    assert store.format() == 1


def test_storing_a_model_makes_it_format_2_and_loses_nothing(bin_dir, stored):
    store = stored(1)
    with Daemon(bin_dir, store.flag) as daemon:
        assert daemon.cli("models", "add", "m", MODEL).returncode == 0
    assert store.format() == 2
    with Daemon(bin_dir, store.flag) as daemon:
        check_contents(daemon)
        assert "1: available" in daemon.cli("models").stdout


def test_format_2_opens_whole(bin_dir, stored, tmp_path):
    with Daemon(bin_dir, stored(2).flag, listed_models(tmp_path)) as daemon:
        check_models(daemon)
        assert read(Native(daemon.address), "n") == 42


def test_a_directory_moves_into_postgresql_and_back_whole(bin_dir, database, tmp_path):
    shutil.copytree("tests/data/format-1", tmp_path / "data")
    assert "moved 5 functions and 24 resources" in move(bin_dir, tmp_path / "data", database)
    with Daemon(bin_dir, f"--store={database}", f"--file_root={tmp_path}") as daemon:
        assert daemon.cli("backup", "back").returncode == 0
        check_contents(daemon)
    for folder in ("data", "back"):
        with Daemon(bin_dir, data_dir=tmp_path / folder) as daemon:
            check_contents(daemon)
