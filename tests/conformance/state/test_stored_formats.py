"""What is in tests/data must never be made again: it stands for what users have stored."""

import gzip
import shutil
from pathlib import Path

import pytest

from tests.harness.daemon import Daemon, Native
from tests.harness.replicas import move
from tests.harness.serving import write_config
from tests.harness.traced import read

from .stored_contents import check_contents
from .stores import USER_VERSION

# Stored paths are absolute, and this one is right in any checkout.
MODEL = "/proc/self/cwd/examples/models/classifier"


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
