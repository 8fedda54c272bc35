"""The two programs as people run them: flags, signals, files and messages."""

import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon, Native
from tests.harness.traced import library_of, refused, register

COUNTER = "examples/counter.pbtxt"


def test_the_demo_learns(bin_dir):
    demo = subprocess.run(
        [sys.executable, "tools/demo.py", bin_dir], capture_output=True, text=True
    )
    assert "has learned XOR" in demo.stdout, demo.stderr


def test_the_counter_example(partita):
    assert partita("register", COUNTER) == "added count\n"
    assert partita("register", "-", stdin=Path(COUNTER).read_text()) == "unchanged count\n"
    assert partita("functions") == "count(counter: variable, by: int64) -> (total: int64)\n"
    assert (
        partita("variables", "create", "visits", 0, "--dtype", "int64")
        == "created visits: int64[]\n"
    )
    assert partita("run", "count", "by=5", "counter=visits") == "total = 5\n"
    assert partita("run", "count", "visits", -2) == "total = 3\n"
    assert "no argument 'step'" in partita("run", "count", "visits", "step=1", status=1)
    assert "'1.5' is not a value of int64" in partita("run", "count", "visits", 1.5, status=1)
    assert partita("variables", "read", "visits") == "3\n"
    assert "nodes: 2" in partita("functions", "describe", "count")
    partita("functions", "delete", "count")
    assert "no function 'count'" in partita("run", "count", status=1)


def test_variables(partita, tmp_path):
    partita("variables", "create", "w", 0.5, "--shape", "2,2")
    partita("variables", "create", "words\x1b", '["a b", "東京"]')
    assert partita("variables") == "w: float32[2,2]\nwords\\x1b: string[2]\n"
    assert partita("variables", "read", "words\x1b") == '["a b", "東京"]\n'
    (tmp_path / "w.json").write_text("[[1, 2e3],\r\n [NaN, -Infinity]]\r\n", "utf-16")
    partita("variables", "assign", "w", f"@{tmp_path}/w.json")
    assert partita("variables", "read", "w") == "[[1, 2000], [nan, -inf]]\n"
    assert "has 1 items" in partita("variables", "assign", "w", "[[1, 2], [3]]", status=1)
    assert "shape [2,2]" in partita("variables", "assign", "w", "[1]", status=1)
    partita("variables", "delete", "w")
    assert "no variable 'w'" in partita("variables", "read", "w", status=1)


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r"), ("binary", "")],
)
def test_libraries_as_people_save_them(partita, tmp_path, encoding, newline):
    library = library_of(lambda x, y: x + y, tf.TensorSpec(None), tf.TensorSpec(None))
    path = tmp_path / "library"
    if encoding == "binary":
        path.write_bytes(library.SerializeToString())
    else:
        path.write_text(f"# é 𝄞\n{library}", encoding, newline=newline)
    partita("register", path)
    assert partita("run", "f", "[1, 2]", "[[10], [20]]") == "identity = [[11, 12], [21, 22]]\n"


def test_the_daemons_help_lists_the_flags_of_every_file(bin_dir):
    page = subprocess.run([bin_dir / "partitad", "--help"], capture_output=True, text=True).stdout
    for flag in ("log_format", "shutdown_grace", "listen", "tokens_file", "store", "data_dir"):
        assert f"--{flag} (" in page


def test_exit_codes(partita, bin_dir):
    assert "No such file" in partita("register", "absent.pbtxt", status=1)
    assert "--help" in partita("run", status=2)
    with Daemon(bin_dir) as gone:
        pass
    result = gone.cli("devices")
    assert (result.returncode, gone.address in result.stderr) == (3, True)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--listen=8500", "HOST:PORT"),
        ("--threads=-1", "--threads is -1"),
        ("--file_root=/absent/folder", "not a folder"),
        ("--listen={taken}", "cannot listen"),
        ("stray", "not a flag"),
    ],
)
def test_the_daemon_explains_why_it_cannot_start(bin_dir, daemon, flag, cause):
    with pytest.raises(RuntimeError, match=f"(?s)exit 1: .*{cause}"):
        Daemon(bin_dir, flag.format(taken=daemon.address))


def test_no_library_is_taken_from_the_working_directory(bin_dir, tmp_path):
    for name in ("libm.so.6", "libstdc++.so.6"):
        (tmp_path / name).write_text("not a library")
    with Daemon(bin_dir, cwd=tmp_path):
        subprocess.run([bin_dir / "partita", "ops"], cwd=tmp_path, check=True, capture_output=True)


def test_files_stay_below_the_root(bin_dir, tmp_path):
    root = tmp_path / "root"
    (root / "inner").mkdir(parents=True)
    (root / "inner/open").write_text("open")
    (tmp_path / "root-secret").write_text("secret")
    (root / "out").symlink_to(tmp_path)
    (root / "in").symlink_to(root / "inner")

    def reader(daemon):
        api = Native(daemon.address)
        register(api, lambda path: tf.io.read_file(path), tf.TensorSpec((), tf.string))
        return lambda path: api.Run(function="f", args=[{"tensor": {"string_values": [str(path)]}}])

    with Daemon(bin_dir, f"--file_root={root}") as daemon:
        read = reader(daemon)
        for path in (root / "inner/open", "inner/open", "in/open", root / "inner/../in/open"):
            assert read(path)["results"][0]["tensor"]["string_values"] == ["open"]
        for path in (tmp_path / "root-secret", "../root-secret", "out/root-secret", "../absent"):
            with refused("PERMISSION_DENIED", "--file_root"):
                read(path)
    with Daemon(bin_dir) as daemon, refused("PERMISSION_DENIED", "without --file_root"):
        reader(daemon)(root / "inner/open")
