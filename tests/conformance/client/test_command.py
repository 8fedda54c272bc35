"""`partita`: calls, JSON, help, exit codes, progress, timelines and drawings."""

import contextlib
import itertools
import os
import pty
import re
import shlex
import socket
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.command import strict_json
from tests.harness.daemon import Daemon
from tests.harness.traced import encoded, library_of, register

COUNTER = "examples/counter.pbtxt"
VECTOR = tf.TensorSpec([None])


def store(api, library):
    api.RegisterFunctions(library_bytes=encoded(library.SerializeToString()))


@pytest.fixture
def scale(partita, api):
    """f(x, w) = x * x * w, where w has the default variable `weights`."""
    weights = tf.Variable([2.0, 3.0])
    square = tf.function(lambda x: tf.multiply(x, x, name="square"))
    library = library_of(lambda x: square(x) * weights, VECTOR)
    library.function[-1].arg_attr[1].attr["_partita_variable"].s = b"weights"
    store(api, library)
    partita("variables", "create", "weights", "[2.0, 3.0]")


@pytest.fixture
def counter(partita):
    partita("register", COUNTER)
    partita("variables", "create", "n", 0, "--dtype", "int64")


def help_pages(partita, *path):
    """Each command, with its help."""
    page = partita(*path, "--help")
    yield path, page
    listing = page.partition("SUBCOMMANDS:")[2].partition("Example:")[0]
    for name in re.findall(r"^  ([a-z]+) ", listing, re.MULTILINE):
        yield from help_pages(partita, *path, name)


def test_every_command_has_an_example_that_parses(partita, bin_dir, tmp_path):
    pages = dict(help_pages(partita))
    assert {("run",), ("graph",), ("variables", "assign")} < set(pages)
    examples = []
    for path, page in pages.items():
        found = re.findall(r"^  partita ([^|\n]*)", page.partition("Example:")[2], re.MULTILINE)
        assert found[0].startswith(" ".join(path))
        examples += found
    with Daemon(bin_dir) as scratch, contextlib.chdir(tmp_path):
        for example in examples:
            assert scratch.cli(*shlex.split(example)).returncode in (0, 1), example


def test_a_default_variable_may_be_left_out(partita, scale):
    assert "= weights) ->" in partita("functions")
    assert partita("run", "f", "[1, 2]") == "identity = [2, 12]\n"
    partita("variables", "create", "other", "[1.0, 1.0]")
    assert partita("run", "f", "[1, 2]", "other") == "identity = [1, 4]\n"
    assert "follows one with a name" in partita("run", "f", "x=[1, 2]", "other", status=1)


def test_differentiating(partita, scale):
    names = [line.partition("(")[0] for line in partita("differentiate", "f").splitlines()]
    assert names == ["f_forward", "f_backward", "f_gradient"]
    results = partita.json("run", "f_gradient", "[1, 2]", "weights", 1)["results"]
    assert [result["tensor"]["values"] for result in results] == [[2, 12], [4, 12], [1, 4]]
    narrow = ["differentiate", "f", "--inputs", "x", "--outputs", "identity"]
    assert "'f_" in partita(*narrow, status=1)
    assert partita.json(*narrow, "--prefix", "g")["gradient"]["name"] == "g_gradient"
    partita(*narrow, "--replace")
    printed = partita("run", "f_gradient", "[1, 2]", "d_identity=1")
    assert printed == "identity = [2, 12]\nd_x = [4, 12]\n"
    assert "'y'" in partita("differentiate", "f", "--inputs", "y", status=1)


def test_describing(partita, scale):
    for _ in range(3):
        partita("run", "f", "[1, 2]")
    partita("run", "f", "[1, 2]", "absent", status=1)
    text = partita("functions", "describe", "f")
    for part in ("stateful ops: ReadVariableOp x1", "runs: 4, 1 failed", "\n  ([2], []): "):
        assert part in text
    described = partita.json("functions", "describe", "f")
    assert (described["statistics"]["calls"], described["problem"]) == (4, "")
    assert f"specialisations: {described['specialization_count']}\n" in text


@pytest.mark.parametrize("name", ["f.pb", "f.pbtxt"])
def test_a_definition_can_be_registered_again(partita, scale, tmp_path, name):
    before = partita.json("functions")["functions"]
    assert len(partita.json("functions", "definition", "f")["function"]) == len(before) == 2
    partita("functions", "definition", "f", "-o", tmp_path / name)
    is_text = (tmp_path / name).read_bytes() == partita("functions", "definition", "f").encode()
    assert is_text == (name == "f.pbtxt")
    partita("functions", "delete", *(function["name"] for function in before))
    partita("register", tmp_path / name)
    assert partita.json("functions")["functions"] == before


def test_a_repeated_id_is_applied_once(partita, counter):
    for _ in range(2):
        assert partita("run", "count", "n", 5, "--id", "first") == "total = 5\n"
    assert partita("run", "count", "n", 5, "--id", "second") == "total = 10\n"


def test_every_command_speaks_json(partita, api, tmp_path):
    assert partita.json("functions") == {"functions": []}
    assert partita.json("register", COUNTER)["added"] == ["count"]
    assert partita.json("variables", "create", "n", 0, "--dtype", "int64") == {"created": True}
    assert partita.json("variables", "assign", "n", 2) == {}
    assert partita.json("run", "count", "n", 1) == {
        "results": [{"name": "total", "tensor": {"dtype": "INT64", "int_values": [3]}}]
    }
    assert partita.json("variables", "list") == {
        "variables": [{"name": "n", "dtype": "INT64", "shape": [], "kind": "variable"}]
    }
    assert partita.json("trace", "count", "n", 1, "-o", tmp_path / "t.json")["op_count"] == 2
    assert partita.json("graph", "count")["dot"] == partita("graph", "count")
    assert partita.json("export", tmp_path / "saved") == {"names": ["n"]}
    assert partita.json("import", tmp_path / "saved", "--replace") == {"names": ["n"]}
    assert partita.json("backup", tmp_path / "copy") == {"folder": str(tmp_path / "copy")}
    assert partita.json("durability", "off") == {}
    containers = {entry["name"]: entry for entry in partita.json("containers")["containers"]}
    assert containers[api.container]["durability"] == "DURABILITY_OFF"
    assert partita.json("devices")["devices"][0]["type"] == "CPU"
    assert partita.json("variables", "delete", "n") == {}
    assert partita.json("functions", "delete", "count") == {}
    assert partita.json("check", COUNTER)["will_run"]
    ops = {op["name"]: op for op in partita.json("ops")["ops"]}
    assert (ops["Tanh"]["inputs"], ops["Tanh"]["has_gradient"]) == (["x: T"], True)


def test_json_holds_any_value(partita):
    for name, (literal, field, expected) in enumerate(
        [
            ("[nan, inf, -inf]", "values", ["NaN", "Infinity", "-Infinity"]),
            (f"{2**64 - 1}", "uint_values", [str(2**64 - 1)]),
            (r'"\xff"', "bytes_values", [encoded(b"\xff")]),
        ]
    ):
        partita("variables", "create", name, literal)
        assert partita.json("variables", "read", name)["value"][field] == expected


def test_failures_are_json_too(partita, tmp_path):
    error = partita.json("run", '"\\\x1b\x9b', status=1)["error"]
    assert (error["code"], error["exit_code"]) == ("NOT_FOUND", 1)
    assert '"\\\x1b\x9b' in error["message"]
    assert "\\x1b\\xc2\\x9b" in partita("run", "\x1b\x9b", status=1)
    not_utf8 = os.fsdecode(b"\xff")
    assert "'\\xff' is not UTF-8" in partita.json("run", not_utf8, status=1)["error"]["message"]
    for words in (["run"], ["devices", "--absent"], [], ["graph", "f", "-o", "-"]):
        assert partita.json(*words, status=2)["error"]["exit_code"] == 2
    library = library_of(lambda x: tf.numpy_function(np.sin, [x], tf.float32), VECTOR)
    (tmp_path / "f.pb").write_bytes(library.SerializeToString())
    report = partita.json("check", tmp_path / "f.pb", status=1)
    assert (report["will_run"], report["error"]["code"]) == (False, "UNIMPLEMENTED")
    assert "PyFunc" in report["parts"][0]["problem"]


def test_exit_codes(partita, api, counter):
    assert "no option --jsno" in partita("run", "count", "--jsno", 1, status=2)
    register(api, lambda x: tf.while_loop(lambda x: x > 0, lambda x: [x], [x]), tf.TensorSpec([]))
    partita("run", "f", 1, "--timeout", 0.3, status=4)
    with open("/dev/full", "w") as full:
        assert partita.start("variables", stdout=full).returncode == 5


@pytest.fixture
def slow_link(daemon, partita):
    """Puts a relay of about 4 MiB/s between the command and the daemon."""
    host, port = daemon.address.rsplit(":", 1)

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
                time.sleep(len(data) / 2**22)
            sink.shutdown(socket.SHUT_WR)

    def relay():
        with contextlib.suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection((host, port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        threading.Thread(target=relay, daemon=True).start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        partita.prefix[partita.prefix.index(daemon.address)] = address
        yield
        listener.shutdown(socket.SHUT_RDWR)


def test_progress(partita, slow_link, tmp_path):
    path = tmp_path / "v.npy"
    np.save(path, np.ones(8 << 20, np.uint8))
    log = partita.start("variables", "create", "v", f"@{path}", "--progress").stderr
    shares = [int(share) for share in re.findall(r"sending: \S+ MiB of 8.0 MiB \((\d+)%\)", log)]
    assert any(0 < share < 100 for share in shares), log
    assert "sent 8.0 MiB and received 0.0 MiB" in log

    read = ["variables", "read", "v", "-o", path]
    assert partita.start(*read).stderr == ""

    def on_a_terminal(*flags):
        screen, terminal = pty.openpty()
        with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
            assert partita.start(*read, *flags, stderr=stderr).returncode == 0
            os.set_blocking(screen, False)
            return shown.read() or b""

    shown = on_a_terminal()
    assert len(set(re.findall(rb"receiving: (\S+) MiB", shown))) > 1
    assert shown.endswith(b"\r\x1b[K")
    assert on_a_terminal("--no-progress") == b""


def test_a_timeline(partita, api, tmp_path):
    def twice(x):
        return tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, tf.tanh(x)), (0, x))[1]

    register(api, twice, VECTOR)
    started = time.monotonic()
    printed = partita.start("trace", "f", "[0]", cwd=tmp_path).stdout
    elapsed_microseconds = (time.monotonic() - started) * 1e6
    assert printed.startswith("identity = [0]\nwrote ")
    events = strict_json((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [event["args"]["op"] for event in slices].count("Tanh") == 2
    for earlier, later in itertools.pairwise(slices):
        assert earlier["ts"] + earlier["dur"] <= later["ts"] + 1e-6
    assert 0 == slices[0]["ts"] < slices[-1]["ts"] < elapsed_microseconds
    (track,) = (event for event in events if event["name"] == "thread_name")
    assert track["args"]["name"].endswith("CPU:0")
    assert {event["tid"] for event in slices} == {track["tid"]}
    assert len(strict_json(partita("trace", "f", "[0]", "-o", "-"))["traceEvents"]) == len(events)


def drawing(dot):
    """The labels of the two ends of each solid edge. Every line must be well formed."""
    label = r'label="((?:[^"\\]|\\.)*)"'
    for line in dot.splitlines():
        assert re.fullmatch(r"[\w =,;>{}\[\]-]*", re.sub(label, "", line)), line
    names = dict(re.findall(rf"^ +(\w+) \[(?:shape=\w+, )?{label}", dot, re.MULTILINE))
    edges = re.findall(r"(\w+) -> (\w+) \[(?!style)", dot)
    return [(names[tail], names[head]) for tail, head in edges]


def test_drawing_a_function_and_its_plan(partita, scale):
    nodes = partita("graph", "f")
    assert drawing(nodes).count(("argument 0", r"square\nMul")) == 2
    assert "lhead=cluster_1" in nodes
    generic = partita("graph", "f", "--plan")
    heads = [head for tail, head in drawing(generic) if tail == r"x\nfloat32[?]"]
    assert [r"square\nMul" in head for head in heads] == [True, True]
    for _ in range(2):
        partita("run", "f", "[1, 2]")
    plan = partita("graph", "f", "--plan")
    heads = [head for tail, head in drawing(plan) if tail == r"x\nfloat32[?]"]
    assert heads == [r"mul\nMul+Mul\n/job:localhost/replica:0/task:0/device:CPU:0"]
    assert "cluster_1" not in plan
    assert 'label="float32[2]"' in plan


def test_names_stay_text_in_a_drawing(partita, api):
    library = library_of(lambda x: tf.tanh(x), VECTOR)
    library.function[0].node_def[0].name = name = '"];\\N&lt;\n'
    library.function[0].node_def[1].input[0] = f"{name}:y:0"
    store(api, library)
    edge = (r"x\nfloat32[?]", r"\"];\\N&amp;lt;\\x0a\nTanh")
    assert edge in drawing(partita("graph", "f"))


def test_what_cannot_be_drawn_says_why(partita, api):
    register(api, lambda x: tf.numpy_function(np.sin, [x], tf.float32), VECTOR)
    assert "PyFunc" in partita("graph", "f", status=1)
