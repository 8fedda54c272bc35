"""`partita check` and `partita ops`, which need no daemon."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import keras
import pytest
import tensorflow as tf

from tests.harness.serving import export, export_scaler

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
    assert Path("docs/ops.md").read_text() == page, "run: ./dev generate"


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
    report = partita("check", tmp_path)
    for part in ("CollectiveReduceV2", "TPUReplicatedInput", "'plain': ok", "but for 1 of its 2"):
        assert part in report
    tf.saved_model.save(
        tf.Module(), tmp_path, signatures | {"serving_default": signatures["exotic"]}
    )
    report = partita("check", tmp_path, status=1)
    for part in ("CollectiveReduceV2", "TPUReplicatedInput", "will not run"):
        assert part in report


def test_the_highest_version_is_loaded_with_its_weights(partita, bin_dir, tmp_path):
    base = tmp_path / "m"
    newer = shutil.copytree(export_scaler(base / "1", 2), base / "02")
    shutil.copytree(newer, base / "+3")
    (data,) = newer.glob("variables/*.data-*")
    data.write_bytes(bytes(data.stat().st_size))
    assert "version 2 will not run; the daemon would serve version 1" in partita(
        "check", base, status=1
    )
    assert "checksum" in partita("check", newer, status=1)
    assert "No weights were loaded" in partita("check", newer, "--fetch", "StatefulPartitionedCall")

    before = set(tmp_path.rglob("*"))
    ran = subprocess.run(
        [bin_dir / "partita", "check", "--json", "m", "--", "--data_dir=state"],
        capture_output=True,
        cwd=tmp_path,
        env=os.environ | {"HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)},
    )
    report = json.loads(ran.stdout)
    assert (report["will_run"], report["version"], report["fallback"]) == (False, "2", "1")
    assert (report["error"]["code"], report["parts"][0]["part"]) == ("DATA_LOSS", "loading")
    assert set(tmp_path.rglob("*")) == before


def test_the_daemons_flags_count(partita, tmp_path):
    (tmp_path / "words.txt").write_text("oak\n")
    with tf.Graph().as_default(), v1.Session() as session:
        text = v1.Variable(tf.io.read_file(str(tmp_path / "words.txt")), collections=[])
        x = v1.placeholder(tf.string)
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": x + text})
        builder = v1.saved_model.Builder(str(tmp_path / "1"))
        builder.add_meta_graph_and_variables(
            session, ["serve", "gpu"], {"join": signature}, main_op=text.initializer
        )
        builder.save()
    words = ["check", tmp_path / "1"]
    assert "--saved_model_tags" in partita(*words, status=1)
    words += ["--saved_model_tags", "gpu,serve"]
    assert "initialising" in partita(*words, status=1)
    assert "The model will run." in partita(*words, "--file_root", tmp_path)
    assert "absent_flag" in partita(*words, "--", "--absent_flag", status=1)
    assert "not a flag" in partita(*words, "stray", status=2)


def test_warm_up_requests_are_run(partita, tmp_path):
    export(tmp_path, serving_default=(lambda x: {"y": -x}, tf.TensorSpec([], name="x")))
    (tmp_path / "assets.extra").mkdir()
    (tmp_path / "assets.extra/tf_serving_warmup_requests").write_text("no records at all")
    assert "TFRecord format" in partita("check", tmp_path, status=1)
    assert "The model will run." in partita("check", tmp_path, "--", "--enable_model_warmup=false")


def test_a_saved_model_needs_the_daemons_program(bin_dir, tmp_path):
    alone = shutil.copy(bin_dir / "partita", tmp_path)
    ran = subprocess.run([alone, "check", tmp_path], capture_output=True, text=True)
    assert (ran.returncode, f"cannot run '{tmp_path}/partitad'" in ran.stderr) == (1, True)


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
