"""The Python package as others get it: generated, installed, type-checked and in its example."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from partita.v1 import partita_pb2

SOURCE = Path("client/python").resolve()
OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

CALLER = """
import importlib.resources, importlib.util, sys
import numpy as np
import partita

assert not importlib.util.find_spec("tensorflow") and not importlib.util.find_spec("ml_dtypes")
assert importlib.resources.files("partita").joinpath("py.typed").is_file()
with partita.Client(sys.argv[1], container=sys.argv[2]) as client:
    result = client.function("shop")({"items": ["b", "a"], "amounts": np.array([2, 1])}, 1.5)
    print(result["costs"].tolist(), result["tip"])
    try:
        client.register(abs, 1)
    except ModuleNotFoundError as error:
        print(error)
"""

TYPED_CALLER = """
import partita

async def use(blocking: partita.Client, awaited: partita.AsyncClient) -> None:
    function: partita.Function = blocking.function("f")
    gradients: partita.Gradients = function.gradient()(1.0)
    later: partita.AsyncFunction = await awaited.function("f")
    gradients = await (await later.with_timeout(1).gradient())(1.0)
    await blocking.list_devices()  # wrong
    created: bool = awaited.create_variable("v", 1)  # wrong
    blocking.read_variable(3)  # wrong
"""


def run(*command, cwd=None):
    return subprocess.check_output([*map(str, command)], cwd=cwd, env=OUTSIDE, text=True)


def test_the_messages_are_those_of_the_proto(tmp_path):
    # Its protoc and TensorFlow each bring a C++ protobuf, and cannot share a process.
    run(sys.executable, "tools/generate_messages.py", tmp_path)
    for name in ("partita/v1/partita_pb2.py", "partita/v1/partita_pb2.pyi"):
        assert (SOURCE / name).read_text() == (tmp_path / name).read_text(), "run ./dev generate"


def test_every_native_method_is_used():
    source = "".join(path.read_text() for path in (SOURCE / "partita").glob("*.py"))
    methods = partita_pb2.DESCRIPTOR.services_by_name["Partita"].methods
    # A unary method is named by its request, and a stream by its path.
    uses = [f'"{m.name}"' if m.client_streaming else f"pb.{m.name}Request(" for m in methods]
    assert [use for use in uses if use not in source] == []


def test_it_has_the_version_of_the_daemon():
    version = re.search(r"project\(partita VERSION (\S+)", Path("CMakeLists.txt").read_text())[1]
    assert f'version = "{version}"' in (SOURCE / "pyproject.toml").read_text()


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Of an empty environment, which gets the newest protobuf, gRPC and NumPy."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def as_wheel(repository):
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "./client/python", cwd=repository)
    (wheel,) = repository.glob("*.whl")
    return wheel


def as_git_url(repository):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Add the package"]):
        run("git", *words, cwd=repository)
    return f"git+{repository.as_uri()}#subdirectory=client/python"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_it_installs_and_calls_without_tensorflow(
    client, daemon, container, python, tmp_path, package
):
    prices = tf.Variable([3.0, 5.0])
    ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, 1]), 0)

    def shop(order, tip):
        costs = tf.gather(prices, ids.lookup(order["items"])) * order["amounts"]
        return {"costs": costs, "tip": tip * 2}

    order = {"items": ["a"], "amounts": np.ones(1, np.float32)}
    client.register(shop, (order, tf.TensorSpec([], tf.bfloat16)))
    shutil.copytree(SOURCE, tmp_path / "repository/client/python")
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", python]
    run(*pip, "uninstall", "--yes", "partita")
    run(*pip, "install", "--no-compile", package(tmp_path / "repository"))
    printed = run(python, "-W", "error", "-c", CALLER, daemon.address, container, cwd=tmp_path)
    result, refusal = printed.splitlines()
    assert result == "[10.0, 3.0] 3.0"
    assert "register needs TensorFlow" in refusal


def test_a_type_checker_knows_what_to_await(tmp_path):
    (tmp_path / "caller.py").write_text(TYPED_CALLER)
    command = [
        "mypy",
        "--python-executable",
        sys.executable,
        "--follow-imports=silent",
        "caller.py",
    ]
    environment = OUTSIDE | {"MYPYPATH": str(SOURCE)}
    report = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    wrong = {i for i, line in enumerate(TYPED_CALLER.splitlines(), 1) if line.endswith("# wrong")}
    found = {int(line) for line in re.findall(r"caller.py:(\d+): error", report.stdout)}
    assert found == wrong, report.stdout


def test_the_example_trains_across_a_restart(bin_dir):
    command = [sys.executable, "examples/deploy_keras.py", bin_dir / "partitad"]
    printed = subprocess.check_output(command, env=OUTSIDE | {"PYTHONPATH": str(SOURCE)}, text=True)
    before, after = re.findall(r"step (\d+): .* accuracy (\S+)", printed)
    assert (before[0], after[0]) == ("20", "220")
    assert float(after[1]) > max(0.93, float(before[1]))
