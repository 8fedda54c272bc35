"""Loading, refusing, swapping and unloading versions of models."""

import functools
import os
import shutil
import time

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

import partita
from tests.harness.daemon import Native
from tests.harness.serving import (
    Server,
    eventually,
    export,
    export_counter,
    export_scaler,
    predict_request,
    reload,
    traffic,
    write_config,
)

ONE = {"x": np.float32([1])}


@pytest.fixture(scope="module")
def scalers(tmp_path_factory):
    root = tmp_path_factory.mktemp("scalers")
    return {factor: export_scaler(root / str(factor), factor) for factor in (1, 2, 3)}


@pytest.fixture
def base(tmp_path, scalers):
    shutil.copytree(scalers[1], tmp_path / "m/1")
    return tmp_path / "m"


def serve(bin_dir, base, *flags, **options):
    return Server(bin_dir, "--model_name=m", f"--model_base_path={base}", *flags, **options)


def write_warm_up(folder, *requests):
    (folder / "assets.extra").mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / "assets.extra/tf_serving_warmup_requests")) as writer:
        for request in requests:
            writer.write(
                prediction_log_pb2.PredictionLog(
                    predict_log={"request": request}
                ).SerializeToString()
            )


def test_a_new_version_takes_over_and_no_call_fails(bin_dir, base, scalers):
    with serve(bin_dir, base) as server, traffic(lambda: server.factor("m")) as seen:
        eventually(lambda: seen == {1})
        shutil.copytree(scalers[2], base / "002")
        eventually(lambda: server.states("m") == {2: "AVAILABLE", 1: "END"} and 2 in seen)
        shutil.rmtree(base / "002")
        eventually(lambda: server.states("m") == {2: "END", 1: "AVAILABLE"})
    assert seen == {1, 2}


def test_a_refusal_lists_all_that_is_missing_and_the_old_version_stays(bin_dir, base, tmp_path):
    (tmp_path / "words.txt").write_text("a\n")
    first, second = tf.Variable(1.0), tf.Variable(2.0)
    spec = tf.TensorSpec([None], name="x")
    queue = functools.partial(tf.raw_ops.FIFOQueueV2, component_types=[tf.float32])
    broken = export(
        tmp_path / "broken",
        [first, second, tf.saved_model.Asset(str(tmp_path / "words.txt"))],
        serving_default=(lambda x: {"y": tf.py_function(abs, [x * first], tf.float32)}, spec),
        other=(lambda x: {"y": tf.raw_ops.QueueSizeV2(handle=queue()), "z": x * second}, spec),
    )
    (broken / "assets/words.txt").unlink()
    tf.raw_ops.SaveV2(
        prefix=f"{broken}/variables/variables",
        tensor_names=["z"],
        shape_and_slices=[""],
        tensors=[1.0],
    )
    with serve(bin_dir, base) as server:
        broken.rename(base / "2")
        reason = eventually(
            lambda: (state := server.states("m").get(2)) not in (None, "LOADING") and state
        )
        for missing in (
            "EagerPyFunc",
            "FIFOQueueV2",
            "QueueSizeV2",
            "words.txt",
            "parts/0/",
            "parts/1/",
        ):
            assert missing in reason
        assert server.factor("m") == 1
        time.sleep(2.2)
        assert server.log.count("version 2 is refused") == 1
    with serve(bin_dir, base) as server:
        assert server.factor("m") == 1


def test_a_variable_that_nothing_sets_is_found(bin_dir, tmp_path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32)
        forgotten = tf.compat.v1.Variable(1.0, name="forgotten", collections=["local_variables"])
        tf.compat.v1.saved_model.simple_save(
            session, str(tmp_path / "1"), {"x": x}, {"y": x * forgotten}
        )
    path = tmp_path / "1/saved_model.pb"
    with serve(bin_dir, tmp_path) as server:
        assert server.states("m") == {
            1: "signature 'serving_default': nothing sets the variables: 'forgotten'"
        }
        assert server.http("/readyz")[0] == 503
        assert server.http("/healthz")[0] == 200
    saved = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    saved.meta_graphs[0].meta_info_def.tags.append("gpu")
    path.unlink()
    path.with_suffix(".pbtxt").write_text(text_format.MessageToString(saved), "utf-8-sig")
    with serve(bin_dir, tmp_path) as server:
        assert "only with 'serve,gpu'" in server.states("m")[1]
    with serve(bin_dir, tmp_path, "--saved_model_tags=gpu,serve") as server:
        assert "'forgotten'" in server.states("m")[1]


def test_a_half_copied_version_loads_once_it_is_whole(bin_dir, base, scalers):
    target = shutil.copytree(scalers[2], base / "2")
    files = [target / "saved_model.pb", *sorted((target / "variables").iterdir(), reverse=True)]
    contents = [path.read_bytes() for path in files]
    for path, content in zip(files, contents, strict=True):
        path.write_bytes(content[: len(content) // 20])
    with serve(bin_dir, base, "--max_num_load_retries=0") as server:
        for path, content in zip(files, contents, strict=True):
            before = server.states("m")[2]
            assert server.factor("m") == 1
            path.write_bytes(content)
            eventually(lambda before=before: server.states("m")[2] not in (before, "LOADING"))
        assert server.factor("m") == 2


def test_an_asset_that_was_still_growing_is_read_again(bin_dir, tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    source = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(source, -1)
    spec = tf.TensorSpec([None], tf.string, "x")
    folder = export(tmp_path / "m/1", [table], serving_default=(lambda x: {"y": table[x]}, spec))
    # As Kubernetes and model caches lay files out.
    (folder / "assets/words.txt").unlink()
    (folder / "assets/words.txt").symlink_to(tmp_path / "words.txt")
    with serve(bin_dir, tmp_path / "m") as server:
        assert list(server.predict("m", {"x": ["b", "c"]})["y"]) == [1, -1]
        (tmp_path / "words.txt").write_text("a\nb\nc\n")
        eventually(lambda: server.predict("m", {"x": ["c"]})["y"] == 2)


def test_what_is_skipped_is_logged_once(bin_dir, base, scalers):
    (base / "v2\nforged").mkdir()
    shutil.copy(scalers[1] / "saved_model.pb", base)
    with serve(bin_dir, base) as server:
        time.sleep(2.2)
        assert server.log.count("v2\\nforged': its name is not a version's number") == 1
        assert server.log.count("a model must be in a folder that is named by its version") == 1


def test_a_model_may_come_after_the_start(bin_dir, base, tmp_path):
    with serve(bin_dir, tmp_path / "later") as server:
        assert "cannot list" in server.log
        assert [server.http(path)[0] for path in ("/readyz", "/v1/models/m")] == [503, 404]
        base.rename(tmp_path / "later")
        eventually(lambda: server.http("/readyz")[0] == 200)


def test_policies_labels_and_reloading(bin_dir, base, scalers, tmp_path):
    for factor in (2, 3):
        shutil.copytree(scalers[factor], base / str(factor))
    path = tmp_path / "config"

    def available():
        return {version for version, state in server.states("m").items() if state == "AVAILABLE"}

    def only(version, labelled):
        policy = f"model_version_policy {{ specific {{ versions: {version} }} }}"
        return [base, policy, f'version_labels {{ key: "stable" value: {labelled} }}']

    flag = write_config(
        path, m=[base, "model_version_policy { latest { num_versions: 2 } }"], other=[base]
    )
    with Server(bin_dir, flag) as server:
        assert available() == {2, 3}
        reload(server, path, m=only(1, 1))
        assert server.states("other") == {3: "END"}
        with traffic(lambda: server.factor("m", label="stable")) as seen:
            for version in [2, 3, 1] * 5:
                reload(server, path, m=only(version, version))
                assert available() == {version}
            for wrong, words in [
                (only(2, 9), "label 'stable'"),
                (only(8, 1), "no version 8"),
                (["gs://m"], "object store"),
            ]:
                with pytest.raises(grpc.RpcError, match=words):
                    reload(server, path, m=wrong)
                assert server.factor("m", label="stable") == 1
        assert seen <= {1, 2, 3}


def test_the_configuration_file_is_polled(bin_dir, base, tmp_path):
    path = tmp_path / "config"
    flag = write_config(path, first=[base])
    with Server(bin_dir, flag, "--model_config_file_poll_wait_seconds=1") as server:
        assert server.cli("models", "add", "added", base).returncode == 0
        path.write_text("model_config_list { conf")
        eventually(lambda: "the models stay as they are" in server.log)
        assert server.factor("first") == 1
        write_config(path, second=[base])
        eventually(lambda: server.states("first") == {1: "END"})
        assert server.factor("second") == server.factor("added") == 1


def test_warm_up_requests_run_and_change_nothing(bin_dir, tmp_path):
    export_counter(tmp_path / "1")
    write_warm_up(tmp_path / "1", predict_request("any", ONE))
    with serve(bin_dir, tmp_path) as server:
        assert server.factor("m") == 1
    write_warm_up(
        tmp_path / "1", predict_request("any", ONE), predict_request("any", {"x": np.float32([])})
    )
    with serve(bin_dir, tmp_path) as server:
        assert server.states("m")[1].startswith("warm-up request 2")
        os.truncate(tmp_path / "1/assets.extra/tf_serving_warmup_requests", 20)
        eventually(lambda: "record 1 is cut short" in server.states("m")[1])
    with serve(bin_dir, tmp_path, "--enable_model_warmup=false") as server:
        assert server.factor("m") == 1


def test_single_models_come_and_go_with_their_memory(bin_dir, base, tmp_path):
    weights = tf.Variable(tf.ones([1000, 1000]))
    spec = tf.TensorSpec([None], name="x")
    export(
        tmp_path / "large/5",
        [weights],
        serving_default=(lambda x: {"y": (x[None] * weights[:1] @ weights)[0]}, spec),
    )
    with Server(bin_dir) as server, partita.Client(server.address) as client:
        memory = Native(server.address).memory_in_use
        before = memory()
        added = server.cli("models", "add", "large", tmp_path / "large")
        assert (
            added.stdout == f"large: {tmp_path}/large\n  5: available; signatures serving_default\n"
        )
        assert client.add_model("small", base, versions=[1]).versions[0].state == "available"
        assert [server.factor("large") for _ in range(4)] == [1000] * 4
        assert memory() > before + 4e6
        for words, message in [
            (("large", base), "already"),
            (("x", tmp_path), "no folder"),
            (("x", base, "--versions", "1,2"), "no version 2"),
        ]:
            failed = server.cli("models", "add", *words)
            assert (failed.returncode, message in failed.stderr) == (1, True)
        assert [model.name for model in client.list_models()] == ["large", "small"]
        assert server.cli("models", "remove", "large").returncode == 0
        assert server.cli("models", "remove", "large").returncode == 1
        client.remove_model("small")
        assert (server.cli("models").stdout, memory()) == ("", before)


def test_a_durable_model_keeps_what_it_learned(bin_dir, tmp_path, scalers):
    base, data = tmp_path / "m", tmp_path / "data"
    export_counter(base / "1")
    config = write_config(tmp_path / "config", kept=[base], lost=[base])
    for expected in (1, 3):
        server = Server(bin_dir, config, "--durable_models=kept", data_dir=data)
        try:
            assert (server.factor("kept"), server.factor("lost")) == (expected, 1)
            assert server.post("kept:predict", {"inputs": [1]}) == {"outputs": [expected + 1]}
        finally:
            server.process.kill()
            server.process.wait()
    shutil.rmtree(base / "1")
    shutil.copytree(scalers[2], base / "1")
    with Server(bin_dir, data_dir=data) as server:
        assert (
            "started from other files"
            in server.cli("models", "add", "kept", base, "--durable").stderr
        )
        assert server.cli("models", "remove", "kept", "--forget").returncode == 0
        assert server.cli("models", "add", "kept", base, "--durable").returncode == 0
        assert server.factor("kept") == 2
