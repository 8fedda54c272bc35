"""A version whose files are replaced in place is never served as a mixture of two exports."""

import os
import shutil
import time

import grpc
import pytest
import tensorflow as tf

from tests.harness.serving import (
    Server,
    eventually,
    export,
    export_counter,
    export_scaler,
    export_unloadable,
    reload,
    traffic,
)

OLD, NEW = 2, 105
GRAPH, FINGERPRINT, INDEX = "saved_model.pb", "fingerprint.pb", "variables/variables.index"
SHARD = "variables/variables.data-00000-of-00001"


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    scale, spec = tf.Variable(5.0, name="scale"), tf.TensorSpec([None], name="x")
    export_scaler(root / "old", OLD)
    export_scaler(root / "retrained", 7)
    export(root / "new", [scale], serving_default=(lambda x: {"y": x * scale + 100}, spec))
    export_unloadable(root / "unloadable")
    return root


@pytest.fixture
def version(tmp_path, exports):
    return shutil.copytree(exports / "old", tmp_path / "m/1")


def serve(bin_dir, version, *flags):
    return Server(bin_dir, "--model_name=m", f"--model_base_path={version.parent}", *flags)


def send(source, target, *names):
    """As rsync does: by renaming."""
    for name in names:
        draft = (target / name).with_name(".draft")
        shutil.copy2(source / name, draft)
        draft.rename(target / name)


def await_problem(server, words):
    eventually(lambda: words in server.states("m")[1])


@pytest.mark.parametrize(
    ("first", "problem", "rest"),
    [
        ([FINGERPRINT, GRAPH], "the checkpoint is still the old one", [SHARD, INDEX]),
        ([FINGERPRINT, SHARD, INDEX], "only some have changed", [GRAPH]),
        ([GRAPH], "only some have changed", [FINGERPRINT, SHARD, INDEX]),
        ([SHARD, INDEX], "only some have changed", [GRAPH, FINGERPRINT]),
    ],
)
def test_an_overwrite_that_pauses_gives_the_old_model_and_then_the_new(
    bin_dir, exports, version, first, problem, rest
):
    with serve(bin_dir, version) as server, traffic(lambda: server.factor("m"), 1) as seen:
        send(exports / "new", version, *first)
        await_problem(server, problem)
        assert server.http("/readyz")[0] == 200
        send(exports / "new", version, *rest)
        eventually(lambda: NEW in seen)
        assert server.states("m") == {1: "AVAILABLE"}
    assert seen == {OLD, NEW}


def test_a_mixture_that_a_start_has_loaded_gives_way(bin_dir, exports, version):
    send(exports / "new", version, GRAPH)
    with serve(bin_dir, version) as server:
        send(exports / "new", version, SHARD, INDEX, FINGERPRINT)
        eventually(lambda: server.factor("m") == NEW)


def test_a_start_refuses_weights_that_are_much_older_than_their_fingerprint(
    bin_dir, exports, version
):
    time.sleep(8.1)
    send(exports / "new", version, FINGERPRINT, GRAPH)
    with serve(bin_dir, version) as server:
        assert "delete fingerprint.pb if these weights are meant" in server.states("m")[1]
        (version / FINGERPRINT).unlink()
        eventually(lambda: server.states("m") == {1: "AVAILABLE"})


def test_weights_of_the_same_size_and_time_are_noticed(bin_dir, exports, version):
    with serve(bin_dir, version) as server:
        for name in (SHARD, INDEX):
            before = (version / name).stat()
            (version / name).write_bytes((exports / "retrained" / name).read_bytes())
            os.utime(version / name, ns=(before.st_atime_ns, before.st_mtime_ns))
            assert (version / name).stat().st_size == before.st_size
        eventually(lambda: server.factor("m") == 7)
        eventually(lambda: "other weights than its fingerprint.pb" in server.log)
    with serve(bin_dir, version) as server:
        assert server.factor("m") == 7


def test_a_start_within_a_copy_waits_for_the_weights(bin_dir, exports, version):
    time.sleep(0.05)  # So that the file system's clock moves on.
    send(exports / "new", version, FINGERPRINT, GRAPH)
    with serve(bin_dir, version, "--file_system_poll_wait_seconds=0") as server:
        assert "that of other weights" in server.states("m")[1]
        send(exports / "new", version, SHARD, INDEX)
        eventually(lambda: server.states("m") == {1: "AVAILABLE"})
        assert server.factor("m") == NEW


@pytest.mark.parametrize("link", ["m", "m/1"])
def test_a_link_that_is_pointed_elsewhere_is_followed(bin_dir, exports, tmp_path, link):
    def point(name):
        copy = shutil.copytree(exports / name, tmp_path / name / "1")
        (tmp_path / "draft").symlink_to(copy.parent if link == "m" else copy)
        (tmp_path / "draft").rename(tmp_path / link)

    (tmp_path / link).parent.mkdir(exist_ok=True)
    point("old")
    with serve(bin_dir, tmp_path / "m/1") as server, traffic(lambda: server.factor("m"), 1) as seen:
        eventually(lambda: seen)
        point("retrained")
        eventually(lambda: 7 in seen)
    assert seen == {OLD, 7}


def test_the_same_files_again_keep_the_models_state(bin_dir, tmp_path):
    export_counter(tmp_path / "counter")
    version = shutil.copytree(tmp_path / "counter", tmp_path / "m/1")
    with serve(bin_dir, version) as server:
        assert server.factor("m") == 1
        shutil.copytree(tmp_path / "counter", version, dirs_exist_ok=True)
        reload(server, tmp_path / "config", m=[version.parent])
        assert server.factor("m") == 2


def test_a_refused_replacement_shows_everywhere_until_it_is_mended(
    bin_dir, exports, version, tmp_path
):
    with serve(bin_dir, version) as server:
        shutil.copytree(exports / "unloadable", version, dirs_exist_ok=True)
        await_problem(server, "Novelty")
        (entry,) = server.http("/v1/models/m")[1]["model_version_status"]
        assert entry["state"] == "AVAILABLE"
        assert "Novelty" in server.cli("models").stdout
        assert "Novelty" in server.http("/")[1]
        with pytest.raises(grpc.RpcError, match="Novelty"):
            reload(server, tmp_path / "config", m=[version.parent])
        assert server.factor("m") == OLD
        shutil.copytree(exports / "old", version, dirs_exist_ok=True)
        eventually(lambda: server.states("m") == {1: "AVAILABLE"})


def test_a_first_call_on_a_replica_restores_no_other_weights(bin_dir, database, exports, version):
    flags = [f"--store={database}", "--durable_models=m", "--file_system_poll_wait_seconds=0"]
    with serve(bin_dir, version, *flags) as server:
        send(exports / "retrained", version, SHARD, INDEX)
        with pytest.raises(grpc.RpcError, match="files were replaced"):
            server.factor("m")
        send(exports / "old", version, SHARD, INDEX)
        assert server.factor("m") == OLD


def test_a_durable_version_refuses_other_files_on_a_replica(bin_dir, database, exports, version):
    with serve(bin_dir, version, f"--store={database}", "--durable_models=m") as server:
        assert server.factor("m") == OLD
        shutil.copytree(exports / "new", version, dirs_exist_ok=True)
        await_problem(server, "started from other files")
        assert server.factor("m") == OLD
