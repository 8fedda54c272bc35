"""Whole models give TensorFlow's answers over gRPC and REST, with batching on."""

import base64

import numpy as np
import pytest
import tensorflow as tf

from tests.bench.models import MODELS, make_model, save
from tests.harness.serving import Server

MAY_NOT_BATCH = {
    "running_mean",
    "tabular",
    "conjugate_gradient",
    "train_mlp",
    "train_cnn",
    "train_transformer",
}


def as_json(array):
    if array.dtype == object:
        return [{"b64": base64.b64encode(record).decode()} for record in array]
    return array.tolist()


def assert_close(outputs, expected):
    assert outputs.keys() == expected.keys()
    for name, tensor in expected.items():
        want = np.asarray(tensor)
        if tensor.dtype == tf.string:
            np.testing.assert_array_equal(np.asarray(outputs[name], "S"), want.astype("S"))
        else:
            np.testing.assert_allclose(outputs[name], want, rtol=0, atol=2e-3 * np.abs(want).max())


@pytest.mark.parametrize("name", MODELS)
def test_a_workload(bin_dir, tmp_path, name):
    model, rng = make_model(name), np.random.default_rng(0)
    reference = save(model, model.draw(rng), str(tmp_path / "1"))
    with Server(
        bin_dir,
        "--model_name=m",
        f"--model_base_path={tmp_path}",
        "--enable_batching",
        "--specialize_after=1",
    ) as server:
        inputs = model.draw(rng)
        assert_close(server.predict("m", inputs), reference(inputs))
        inputs = model.draw(rng)
        expected = reference(inputs)
        outputs = server.post(
            "m:predict", {"inputs": {key: as_json(x) for key, x in inputs.items()}}
        )["outputs"]
        assert_close(outputs if len(expected) > 1 else dict.fromkeys(expected, outputs), expected)
        assert ("runs without batching" in server.log) == (name in MAY_NOT_BATCH), server.log
