"""`partita check` and `partita ops`, which need no daemon."""

import subprocess
from pathlib import Path

import keras
import pytest
import tensorflow as tf

v1 = tf.compat.v1


@pytest.fixture
def partita(bin_dir):
    def command(*words, status=0):
        result = subprocess.run([bin_dir / "partita", *words], capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return command


def frozen_graph():
    with tf.Graph().as_default() as graph:
        logits = tf.nn.relu(v1.placeholder(tf.float32, name="x"), name="logits")
        v1.py_func(print, [logits], [], name="report")
    return graph.as_graph_def()


def test_the_list_of_ops_is_current(partita):
    page = partita("ops", "--markdown")
    assert Path("docs/ops.md").read_text() == page, "run: partita ops --markdown > docs/ops.md"


def test_a_keras_model_will_run(partita, tmp_path):
    model = keras.Sequential([keras.Input((5, 3)), keras.layers.LSTM(4), keras.layers.Dense(2)])
    model.export(tmp_path / "12", verbose=False)
    (tmp_path / "9").mkdir()
    for path in (tmp_path, tmp_path / "12", tmp_path / "12/saved_model.pb"):
        assert partita("check", path).splitlines() == [
            "loading: ok",
            "signature 'serve': ok",
            "signature 'serving_default': ok",
            "The model will run.",
        ]
    model.save(tmp_path / "model.keras")
    assert "model.export" in partita("check", tmp_path / "model.keras", status=1)


def test_every_missing_op_is_listed(partita, tmp_path):
    def exotic(x):
        shared = tf.raw_ops.CollectiveReduceV2(
            input=x,
            group_size=1,
            group_key=1,
            instance_key=1,
            ordering_token=[],
            merge_op="Add",
            final_op="Id",
        )
        return tf.cond(x > 0, lambda: shared, lambda: tf.raw_ops.TPUReplicatedInput(inputs=[x]))

    signatures = {
        name: tf.function(function).get_concrete_function(tf.TensorSpec(()))
        for name, function in {"exotic": exotic, "plain": lambda x: -x}.items()
    }
    tf.saved_model.save(tf.Module(), tmp_path, signatures)
    report = partita("check", tmp_path, status=1)
    for part in ("CollectiveReduceV2", "TPUReplicatedInput", "'plain': ok", "will not run"):
        assert part in report


@pytest.mark.parametrize("encoding", ["binary", "utf-8-sig", "utf-16"])
def test_a_frozen_graph(partita, tmp_path, encoding):
    path = tmp_path / "graph"
    if encoding == "binary":
        path.write_bytes(frozen_graph().SerializeToString())
    else:
        path.write_text(str(frozen_graph()), encoding, newline="\r\n")
    assert "PyFunc (node 'report'" in partita("check", path, status=1)
    assert "will run" in partita("check", path, "--fetch", "logits")
    assert "'absent'" in partita("check", path, "--fetch", "absent", status=1)


def test_a_function_library(partita):
    assert partita("check", "examples/counter.pbtxt").startswith("function 'count': ok\n")


def test_what_is_no_model_is_named(partita, tmp_path):
    assert "no saved_model.pb" in partita("check", tmp_path, status=1)
    assert "No such file" in partita("check", tmp_path / "absent", status=1)
    for content in (b"", b"node {", frozen_graph().SerializeToString()[:-7]):
        (tmp_path / "model").write_bytes(content)
        assert "not a SavedModel" in partita("check", tmp_path / "model", status=1)
