import os
import tempfile
import uuid
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The reference is TensorFlow's own kernels, not the ones that it swaps in on some processors.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# While calls are under way, gRPC's handlers for a fork can crash a child before it has started.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import pytest
import tensorflow as tf

import partita
from tests.harness.command import Command
from tests.harness.credentials import write_keys
from tests.harness.daemon import Daemon, Native, simulated_gpus
from tests.harness.postgres import Postgres
from tests.harness.reference import ISOLATED

SHARED_FLAGS = [
    f"--file_root={tempfile.gettempdir()}",
    "--specialize_after=1",
    "--memory_limit_mb=4096",
]


@pytest.fixture(scope="session")
def bin_dir(request):
    return Path(request.config.getoption("--bin-dir")).resolve()


@pytest.fixture(scope="session")
def daemon(bin_dir):
    """Shared by most tests. A call's second run with the same shapes is specialised."""
    with Daemon(bin_dir, *SHARED_FLAGS) as running:
        yield running


@pytest.fixture(scope="session")
def gpu_daemon(bin_dir):
    """Like `daemon`, but all that can runs on a simulated GPU."""
    with Daemon(bin_dir, *SHARED_FLAGS, *simulated_gpus(bin_dir), "--gpu_work=all") as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A folder of certificates and their keys."""
    folder = tmp_path_factory.mktemp("keys")
    write_keys(folder)
    return folder


@pytest.fixture
def database(postgres):
    """The URL of an empty one."""
    return postgres.new_database()


@pytest.fixture
def session(daemon):
    """An unmodified TensorFlow session on the daemon, its graph the default."""
    with tf.Graph().as_default(), tf.compat.v1.Session(daemon.target, config=ISOLATED) as remote:
        yield remote


@pytest.fixture
def api(daemon):
    """The native API, in a container of the test's own."""
    return Native(daemon.address, uuid.uuid4().hex)


@pytest.fixture
def container():
    return uuid.uuid4().hex


@pytest.fixture
def client(daemon, container):
    """The Python package's client, in a container of the test's own."""
    with partita.Client(daemon.address, container=container, timeout=120) as connected:
        yield connected


@pytest.fixture(name="partita")
def partita_command(daemon, api):
    """The command, in the same container as `api`."""
    return Command(daemon, api.container)
