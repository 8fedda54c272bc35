"""PostgreSQL as the store: its URL, its faults, and moving a data directory into it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon, Native
from tests.harness.postgres import free_ports
from tests.harness.replicas import count, move, retried
from tests.harness.serving import eventually
from tests.harness.traced import read, refused, register, set_up_counter, tensor


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--store=", "must start with postgresql://"),
        ("--store=mysql://u:hunter2@h/d", "must start with postgresql://"),
        ("--store=postgresql://u:hunter2@[/d", "not a URL that libpq reads"),
        ("--store=postgresql://u:hunter2@127.0.0.1:{closed}/d?colour=red", "its parameters"),
        ("--store=postgresql://u:hunter2@127.0.0.1:{closed}/d", "Connection refused"),
        ("--store={url}_absent", "does not exist"),
        ("--store={url}?options=-csearch_path%3Dabsent", "no schema has been selected"),
        ("--store={url} --lease_time=10ms", "--lease_time is 10ms"),
        ("--store={url} --peer_listen=8502", "--peer_listen is '8502'"),
        ("--move_from=data", "needs --store"),
    ],
)
def test_what_cannot_be_used_is_named_without_its_password(bin_dir, database, flags, cause):
    flags = flags.format(url=database, closed=free_ports(1)[0])
    with pytest.raises(RuntimeError, match="exit 1") as error:
        Daemon(bin_dir, *flags.split())
    assert cause in str(error.value)
    assert "hunter2" not in str(error.value)


def test_replicas_that_start_together_make_the_tables_once(bin_dir, postgres, database):
    with ThreadPoolExecutor(4) as pool:
        daemons = list(pool.map(lambda _: Daemon(bin_dir, f"--store={database}"), range(4)))
    assert [daemon.stop() for daemon in daemons] == [0] * 4
    rows = "SELECT count(*) FROM partita_store; SELECT count(*) FROM partita_replicas"
    assert postgres.sql(rows, database) == ["1", "0"]


def test_schemas_keep_clusters_apart(bin_dir, postgres, database):
    postgres.sql("CREATE SCHEMA other", database)
    with (
        Daemon(bin_dir, f"--store={database}") as first,
        Daemon(bin_dir, f"--store={database}?options=-csearch_path%3Dother") as second,
    ):
        for daemon in (first, second):
            set_up_counter(Native(daemon.address))
            assert count(Native(daemon.address)) == 1


def test_a_newer_format_is_refused(bin_dir, postgres, database):
    assert Daemon(bin_dir, f"--store={database}").stop() == 0
    postgres.sql("UPDATE partita_store SET format = 3", database)
    with pytest.raises(RuntimeError, match=r"exit 1: .*has format 3"):
        Daemon(bin_dir, f"--store={database}")
    assert postgres.sql("SELECT format FROM partita_store", database) == ["3"]


def test_a_refused_write_loses_nothing(bin_dir, postgres, database):
    with Daemon(bin_dir, f"--store={database}") as daemon:
        api = Native(daemon.address)
        set_up_counter(api)
        assert count(api) == 1
        postgres.sql(
            "ALTER TABLE partita_parts ADD CONSTRAINT no CHECK (false) NOT VALID", database
        )
        with refused("UNAVAILABLE", "cannot write to PostgreSQL", "nothing was changed"):
            count(api)
        assert read(api, "n") == 1
        postgres.sql("ALTER TABLE partita_parts DROP CONSTRAINT no", database)
        assert retried(lambda: count(api)) == 2


def test_damage_is_named_and_never_served(bin_dir, postgres, database):
    with Daemon(bin_dir, f"--store={database}") as daemon:
        set_up_counter(Native(daemon.address))
        Native(daemon.address).CreateVariable(name="weights", value=tensor(np.arange(1000)))
    postgres.sql(
        "UPDATE partita_parts SET bytes = set_byte(bytes, 20, get_byte(bytes, 20) # 1) "
        "WHERE name IN ('weights', 'count') AND number = 1",
        database,
    )
    with Daemon(bin_dir, f"--store={database}") as daemon:
        api = Native(daemon.address)
        with refused("DATA_LOSS", "'weights'", "checksum"):
            read(api, "weights")
        with refused("DATA_LOSS", "'count'", "register it again"):
            count(api)
        api.DeleteVariable(name="n")
        set_up_counter(api)
        assert count(api) == 1


def test_names_stay_text_and_a_long_one_harms_nobody(bin_dir, database):
    odd = "x'); DROP TABLE partita_parts; --\\ é%_\0/"
    long = np.random.default_rng(0).bytes(3000).hex()
    with Daemon(bin_dir, f"--store={database}") as daemon:
        api = Native(daemon.address, odd)
        api.CreateVariable(name=odd, value=tensor(5))
        with refused("INVALID_ARGUMENT", "at most 2000 bytes"):
            api.CreateVariable(name=long, value=tensor(5))
        with refused("INVALID_ARGUMENT", "at most 2000 bytes"):
            api.ListVariables(container=long)
        with refused("INVALID_ARGUMENT", "exceeds"):
            register(api, lambda: 1, name=f"f{long}")
        api.CreateVariable(name=long[:1900], value=tensor(6))
        assert "cannot write" not in daemon.log
    with Daemon(bin_dir, f"--store={database}") as daemon:
        api = Native(daemon.address, odd)
        assert (read(api, odd), read(api, long[:1900])) == (5, 6)


def test_session_variables_are_stored_without_being_asked(bin_dir, postgres, database):
    stored = "SELECT 1 FROM partita_parts WHERE position('needle' IN bytes) > 0"
    with tf.Graph().as_default():
        variable = tf.Variable([b"needle"], name="v")
        first = Daemon(bin_dir, f"--store={database}", "--lease_time=2s")
        with tf.compat.v1.Session(first.target) as session:
            session.run(variable.initializer)
            eventually(lambda: postgres.sql(stored, database))
        first.process.kill()
        first.process.wait()
        with (
            Daemon(bin_dir, f"--store={database}") as second,
            tf.compat.v1.Session(second.target) as session,
        ):
            assert session.run(variable) == [b"needle"]


def test_a_move_is_all_or_nothing(bin_dir, postgres, database, tmp_path):
    folders = {name: tmp_path / name for name in ("first", "second")}
    for name, folder in folders.items():
        with Daemon(bin_dir, data_dir=folder) as daemon:
            set_up_counter(Native(daemon.address, name))
            assert "another daemon is using it" in move(bin_dir, folder, database, 1)
    assert "has no partita.db" in move(bin_dir, tmp_path / "absent", database, 1)
    assert not (tmp_path / "absent").exists()
    with Daemon(bin_dir, f"--store={database}", data_dir=folders["first"]) as daemon:
        assert "is not used; --move_from" in daemon.log
        assert "stop all of them" in move(bin_dir, folders["first"], database, 1)

    postgres.sql("ALTER TABLE partita_parts ADD CONSTRAINT no CHECK (kind <> 2)", database)
    assert "nothing was moved" in move(bin_dir, folders["first"], database, 1)
    assert postgres.sql("SELECT count(*) FROM partita_parts", database) == ["0"]
    postgres.sql("ALTER TABLE partita_parts DROP CONSTRAINT no", database)

    for folder in folders.values():
        move(bin_dir, folder, database)
    assert "'native/first' already" in move(bin_dir, folders["first"], database, 1)
    with Daemon(bin_dir, f"--store={database}") as daemon:
        assert [count(Native(daemon.address, name)) for name in folders] == [1, 1]
