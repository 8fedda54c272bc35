"""TensorFlow's own RPC client calls the native containers' functions."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import partita
from tests.harness.daemon import Daemon, Native
from tests.harness.traced import refused, register, set_up_counter


@pytest.fixture(scope="module")
def rpc(bin_dir):
    with Daemon(bin_dir) as daemon:
        set_up_counter(Native(daemon.address))
        register(Native(daemon.address), lambda: None, name="nothing")
        register(Native(daemon.address), lambda: tf.raw_ops.OptionalNone(), name="variant")
        register(
            Native(daemon.address, "other"), lambda x: (x + 1, tf.as_string(x)), tf.TensorSpec([2])
        )
        weights = tf.Variable([1.0, 2.0])
        partita.Client(daemon.address).register(lambda x: x * weights, np.float32(1), name="scale")
        yield tf.distribute.experimental.rpc.Client.create(
            "grpc", daemon.address, timeout_in_ms=60_000
        )


def test_listed_functions_are_methods(rpc):
    assert rpc.scale_blocking(tf.constant(3.0)).numpy().tolist() == [3, 6]
    counts = [rpc.count("n", np.int64(1)) for _ in range(5)]
    assert sorted(int(count.get_value()) for count in counts) == [1, 2, 3, 4, 5]
    assert rpc.nothing().is_ok()
    numbers, words = rpc.call(
        "other/f", [tf.constant([1.0, 2.0])], (tf.TensorSpec(None), tf.TensorSpec(None, tf.string))
    ).get_value()
    assert (numbers.numpy().tolist(), words.numpy()[0]) == ([2, 3], b"1.000000")
    assert len(getattr(rpc, "other/f_blocking")(tf.ones(2))) == 2
    assert not hasattr(rpc, "variant")


@pytest.mark.parametrize(
    ("method", "args", "code", "words"),
    [
        ("absent", [], tf.errors.NOT_FOUND, "no function 'absent'"),
        ("variant", [], tf.errors.INVALID_ARGUMENT, "cannot be sent"),
        ("count", ["n"], tf.errors.INVALID_ARGUMENT, "'by' is missing"),
        ("count", ["n", 1.0], tf.errors.INVALID_ARGUMENT, "must be int64"),
        ("count", [1, 1], tf.errors.INVALID_ARGUMENT, "name of a variable"),
        ("scale", [1.0, 2.0], tf.errors.INVALID_ARGUMENT, "takes 1 arguments"),
    ],
)
def test_errors(rpc, method, args, code, words):
    got, message = rpc.call(method, args).get_error()
    assert (got, words in message.numpy().decode()) == (code, True)


def test_scopes(bin_dir, tmp_path):
    Path(tmp_path, "tokens").write_text(f"root admin * {'a' * 16}\nlab call open anonymous")
    with Daemon(bin_dir, f"--tokens_file={tmp_path}/tokens") as daemon:
        for container in ("open", "closed"):
            set_up_counter(Native(daemon.address, container, token="a" * 16))
        api = Native(daemon.address, service="tensorflow.rpc.RpcService")
        assert [each["method"] for each in api.List()["registered_methods"]] == ["open/count"]
        with refused("PERMISSION_DENIED"):
            api.Call(method="closed/count")
