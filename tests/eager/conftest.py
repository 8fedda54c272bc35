import pytest
import tensorflow as tf

from tests.conformance.conftest import bin_dir  # noqa: F401
from tests.harness.serving import Server


@pytest.fixture(scope="session")
def connected(bin_dir):  # noqa: F811
    with Server(bin_dir) as server:
        tf.config.experimental_connect_to_host(server.address)
        yield server
        tf.experimental.async_clear_error()
