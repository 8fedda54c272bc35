"""A data directory shrinks with what it holds, and a change writes about what it changes."""

import contextlib
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.harness.daemon import Daemon, Native
from tests.harness.serving import eventually
from tests.harness.traced import read, register, run, tensor

from .stored_contents import check_contents

MIB = 1 << 20
COUNT = tf.TensorSpec((), tf.int64)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("partita.db*"))


def bytes_written(daemon):
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{daemon.process.pid}/io").read_text())[1])


def kill(daemon):
    daemon.process.kill()
    daemon.process.wait()


@contextlib.contextmanager
def killed_at_the_end(bin_dir, folder):
    daemon = Daemon(bin_dir, data_dir=folder)
    try:
        yield daemon, Native(daemon.address, "large")
    finally:
        kill(daemon)


def fill(api, name, mebibytes):
    variable = tf.Variable([0], dtype=tf.int64, shape=[None])
    register(api, lambda n: (variable.assign(tf.range(n)), n)[1], COUNT, name="fill", replace=True)
    run(api, "fill", mebibytes * MIB // 8, name)


@pytest.mark.parametrize("how", ["shrink", "delete", "off"])
def test_space_is_given_back(bin_dir, tmp_path, how):
    with killed_at_the_end(bin_dir, tmp_path) as (daemon, api):
        fill(api, "big", 90)
        # It lies behind the space, and so has to move.
        fill(Native(daemon.address), "kept", 10)
        assert size_of(tmp_path) > 100 * MIB
        if how == "shrink":
            fill(api, "big", 0)
        elif how == "delete":
            api.DeleteVariable(name="big")
        else:
            api.SetDurability(durability="DURABILITY_OFF")
        eventually(lambda: size_of(tmp_path) < 12 * MIB)
    with Daemon(bin_dir, data_dir=tmp_path) as daemon:
        assert_array_equal(read(Native(daemon.address), "kept"), np.arange(10 * MIB // 8))


def test_space_is_given_back_while_calls_go_on(bin_dir, tmp_path):
    with killed_at_the_end(bin_dir, tmp_path) as (_, api):
        fill(api, "big", 90)
        api.DeleteVariable(name="big")
        names = []

        def writes_and_has_shrunk():
            names.append(f"v{len(names)}")
            api.CreateVariable(name=names[-1], value=tensor(len(names)))
            return (tmp_path / "partita.db").stat().st_size in range(1, 20 * MIB) and (
                size_of(tmp_path) < 40 * MIB
            )

        eventually(writes_and_has_shrunk)
    with killed_at_the_end(bin_dir, tmp_path) as (_, api):
        assert [read(api, name) for name in names] == list(range(1, len(names) + 1))


def test_the_next_daemon_gives_back_what_a_killed_one_has_left(bin_dir, tmp_path):
    with killed_at_the_end(bin_dir, tmp_path) as (_, api):
        fill(api, "big", 40)
        api.DeleteVariable(name="big")
    with Daemon(bin_dir, data_dir=tmp_path):
        eventually(lambda: size_of(tmp_path) < MIB)


def test_a_directory_without_incremental_vacuum_shrinks_too(bin_dir, tmp_path):
    folder = tmp_path / "data"
    shutil.copytree("tests/data/format-1", folder)
    (folder / "partita.db").chmod(0o640)
    (folder / "partita.db-rebuilt/in the way").mkdir(parents=True)
    with Daemon(bin_dir, data_dir=folder) as daemon:
        assert "cannot rebuild" in daemon.log
        api = Native(daemon.address)
        fill(api, "big", 30)
        api.DeleteVariable(name="big")
        api.DeleteFunctions(names=["fill"])
    shutil.rmtree(folder / "partita.db-rebuilt")
    assert size_of(folder) > 30 * MIB
    # As after a crash in the middle of rebuilding.
    (folder / "partita.db-rebuilt").write_text("half")
    with Daemon(bin_dir, data_dir=folder) as daemon:
        eventually(lambda: size_of(folder) < 2 * MIB)
        check_contents(daemon)
        api = Native(daemon.address)
        fill(api, "big", 30)
        api.DeleteVariable(name="big")
        eventually(lambda: size_of(folder) < 2 * MIB)
    assert [path.name for path in folder.iterdir()] == ["partita.db"]
    assert (folder / "partita.db").stat().st_mode & 0o777 == 0o640


def test_an_insert_into_a_newly_filled_table_writes_little(bin_dir, tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def insert(start, stop):
        keys = tf.range(start, stop)
        table.insert(keys, -keys)
        return table.size()

    def cost(start, stop):
        before = bytes_written(daemon)
        assert run(api, "f", start, stop, "table") == [stop]
        return bytes_written(daemon) - before

    with killed_at_the_end(bin_dir, tmp_path) as (daemon, api):
        register(api, insert, COUNT, COUNT)
        cost(0, 20_000)
        cost(20_000, 70_000)
        assert cost(70_000, 70_001) < MIB / 4
        cost(70_001, 200_000)
    with killed_at_the_end(bin_dir, tmp_path) as (daemon, api):
        assert cost(200_000, 200_001) < MIB / 4
