"""The list of models changes wholly or not at all, is stored, and is shared by replicas."""

import shutil
from pathlib import Path

import grpc
import pytest

import partita
from tests.harness.credentials import tokens_flag
from tests.harness.daemon import Native
from tests.harness.postgres import free_ports
from tests.harness.replicas import Cluster, Nginx, frozen, move
from tests.harness.serving import (
    Clients,
    Server,
    eventually,
    export_counter,
    export_scaler,
    export_unloadable,
    reload,
    traffic,
    write_config,
)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Each version of `three` multiplies by its number."""
    root = tmp_path_factory.mktemp("models")
    for number in (1, 2, 3):
        export_scaler(root / f"three/{number}", number)
    export_scaler(root / "seven/1", 7)
    export_unloadable(root / "unloadable/1")
    return root


def label(name, version):
    return f'version_labels {{ key: "{name}" value: {version} }}'


def only(*versions):
    return f"model_version_policy {{ specific {{ versions: {list(versions)} }} }}"


def served(server):
    """By model, what a call that names no version multiplies by."""
    listed = Native(server.address).ListModels().get("models", [])
    return {model["name"]: server.factor(model["name"]) for model in listed}


def command(server, *words):
    result = server.cli("models", *words)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_reload_that_fails_changes_nothing(bin_dir, models, tmp_path):
    path, three, seven = tmp_path / "config", models / "three", models / "seven"
    flag = write_config(path, a=[three, label("stable", 3)], b=[seven])
    with Server(bin_dir, flag, "--num_load_threads=2") as server:
        memory = Native(server.address).memory_in_use()
        for wrong, words in [
            ({"a": [three, only(1)], "c": [seven, label("stable", 9)]}, "label 'stable'"),
            ({"a": [three, only(1, 8)]}, "no version 8"),
            ({"a": [seven, label("stable", 3)]}, "label 'stable'"),
            ({"a": [seven], "b": [models / "unloadable"]}, "Novelty"),
            ({"a": [seven], "c": [tmp_path / "absent"]}, "cannot list"),
        ]:
            with pytest.raises(grpc.RpcError, match=words):
                reload(server, path, **wrong)
            assert served(server) == {"a": 3, "b": 7}
            assert server.factor("a", label="stable") == 3
            assert server.states("a") == {3: "AVAILABLE"}
        assert Native(server.address).memory_in_use() == memory


def test_a_reload_that_fails_stores_no_state(bin_dir, models, tmp_path):
    path = tmp_path / "config"
    with Server(bin_dir, "--durable_models=m") as server:
        with pytest.raises(grpc.RpcError, match="cannot list"):
            reload(server, path, m=[models / "seven"], z=[tmp_path / "absent"])
        reload(server, path, m=[models / "three", only(1)])
        assert served(server) == {"m": 1}


def test_a_reload_that_names_an_added_model_leaves_it_durable(bin_dir, tmp_path):
    export_counter(tmp_path / "m/1")
    with Server(bin_dir, data_dir=tmp_path / "data") as server:
        command(server, "add", "m", tmp_path / "m", "--durable")
        assert server.factor("m") == 1
        reload(server, tmp_path / "config", m=[f"{tmp_path}/m/", label("stable", 1)])
        assert server.factor("m") == 2
    with Server(bin_dir, data_dir=tmp_path / "data") as server:
        assert server.factor("m", label="stable") == 3


def test_a_label_keeps_its_version_across_a_restart(bin_dir, models, tmp_path):
    with Server(bin_dir, data_dir=tmp_path / "data") as server:
        command(server, "add", "m", models / "three", "--versions=2")
        assert "pinned to 2" in command(server, "set", "m", "--label=stable=2")
        command(server, "set", "m")
    with Server(bin_dir, data_dir=tmp_path / "data") as server:
        assert (server.factor("m"), server.factor("m", label="stable")) == (3, 2)


def test_an_unfinished_folder_fails_no_reload(bin_dir, models, tmp_path):
    busy = shutil.copytree(models / "seven", tmp_path / "busy")
    (busy / "2").mkdir()
    path = tmp_path / "config"
    both = {"busy": [busy], "late": [tmp_path / "late"]}
    with Server(bin_dir, write_config(path, **both)) as server:
        reload(server, path, **both)
        reload(server, path, **both, new=[models / "three"])
        reload(server, path, busy=[busy, label("stable", 1)], new=[models / "three"])
        assert served(server) == {"busy": 7, "new": 3}


def test_without_polling_a_reload_finds_new_versions(bin_dir, models, tmp_path):
    base = shutil.copytree(models / "seven", tmp_path / "m")
    path = tmp_path / "config"
    with Server(
        bin_dir, write_config(path, m=[base]), "--file_system_poll_wait_seconds=0"
    ) as server:
        shutil.copytree(models / "three/2", base / "2")
        reload(server, path, m=[base])
        assert served(server) == {"m": 2}


def test_a_polled_file_takes_effect_once_all_of_it_loads(bin_dir, models, tmp_path):
    path = tmp_path / "config"
    flag = write_config(path, a=[models / "three"])
    with Server(bin_dir, flag, "--model_config_file_poll_wait_seconds=1") as server:
        write_config(path, b=[models / "three"], c=[tmp_path / "late"])
        eventually(lambda: "the models stay as they are" in server.log)
        assert served(server) == {"a": 3}
        shutil.copytree(models / "seven", tmp_path / "late")
        eventually(lambda: server.states("a") == {3: "END"})
        assert served(server) == {"b": 3, "c": 7}
        assert server.log.count("the models stay as they are") == 1


def test_a_version_that_only_a_label_keeps_is_not_the_default(bin_dir, models, tmp_path):
    path, three = tmp_path / "config", models / "three"
    with Server(bin_dir, write_config(path, m=[three, label("canary", 3)])) as server:
        reload(server, path, m=[three, only(1), label("canary", 3)])
        assert (server.factor("m"), server.factor("m", label="canary")) == (1, 3)


def test_what_is_removed_has_ended(bin_dir, models, tmp_path):
    base = shutil.copytree(models / "three", tmp_path / "m")
    flag = write_config(tmp_path / "config", m=[base, only(1, 2)], n=[base])
    with Server(bin_dir, flag) as server:
        command(server, "remove", "n")
        assert server.states("n") == {3: "END"}
        with pytest.raises(grpc.RpcError, match=r"Servable not found for request: Latest\(n\)"):
            server.factor("n")
        assert server.http("/readyz")[0] == 200
        for number in "12":
            shutil.rmtree(base / number)
        eventually(lambda: server.states("m") == {2: "END", 1: "END"})


def test_a_rollback_drops_no_call(bin_dir, models, tmp_path):
    flag = write_config(tmp_path / "config", m=[models / "three", label("stable", 3)])
    with Server(bin_dir, flag) as server, partita.Client(server.address) as client:
        for words, message in [
            (("m", "--versions", "2"), "move the label too"),
            (("m", "--versions", "8", "--label", "stable=8"), "no version 8"),
            (("m", "--label", "stable"), "NAME=VERSION"),
            (("n",), "there is no model 'n'"),
        ]:
            assert message in server.cli("models", "set", *words).stderr

        def call():
            return server.factor("m"), server.factor("m", label="stable")

        with traffic(call):
            for version in [2, 1, 3] * 3:
                model = client.set_model_versions("m", [version], labels={"stable": version})
                assert (model.pinned_versions, call()) == ([version], (version, version))
            assert "pinned to 1,2" in command(
                server, "set", "m", "--versions=1,2", "--label=stable=1"
            )
            assert call() == (2, 1)
            assert "pinned" not in command(server, "set", "m")
            assert call() == (3, 3)


def test_changes_outlast_a_kill_and_are_in_a_backup(bin_dir, models, database, tmp_path):
    three, seven, path = models / "three", models / "seven", tmp_path / "config"
    flags = [write_config(path, a=[three], b=[three], c=[three]), f"--file_root={tmp_path}"]
    server = Server(bin_dir, *flags, data_dir=tmp_path / "data")
    try:
        command(server, "add", "added", three, "--versions", "2")
        command(server, "add", "gone", seven)
        command(server, "remove", "gone")
        reload(server, tmp_path / "request", a=[three], c=[seven], d=[seven])
        command(server, "set", "a", "--versions", "1")
        assert server.cli("backup", "copy").returncode == 0
    finally:
        server.process.kill()
        server.process.wait()
    wanted = {"a": 1, "added": 2, "c": 7, "d": 7}
    for folder in ("data", "copy"):
        with Server(bin_dir, *flags, data_dir=tmp_path / folder) as server:
            assert served(server) == wanted
            assert "2: available" in command(server, "add", "added", three, "--versions", "2")
            assert "model 'b' is left out as a stored request says" in server.log
    move(bin_dir, tmp_path / "copy", database)
    assert "it has a model 'a' already" in move(bin_dir, tmp_path / "data", database, status=1)
    with Server(bin_dir, *flags, f"--store={database}") as server:
        assert served(server) == wanted


def test_a_stored_model_whose_files_are_gone_can_be_removed(bin_dir, models, tmp_path):
    base = shutil.copytree(models / "seven", tmp_path / "m")
    with Server(bin_dir, data_dir=tmp_path / "data") as server:
        command(server, "add", "m", base)
    shutil.rmtree(base)
    with Server(bin_dir, data_dir=tmp_path / "data") as server:
        assert server.http("/readyz")[0] == 503
        assert "no version" in server.cli("models", "add", "m", base).stderr
        command(server, "add", "n", models / "seven")
        command(server, "remove", "m")
        assert server.http("/readyz")[0] == 200


def test_a_changed_file_is_the_later_word(bin_dir, models, tmp_path):
    three, seven, path = models / "three", models / "seven", tmp_path / "config"

    def start(**listed):
        return Server(bin_dir, write_config(path, **listed), data_dir=tmp_path / "data")

    with start(a=[three], b=[three]) as server:
        reload(server, tmp_path / "request", a=[three], b=[three], reloaded=[seven])
        command(server, "add", "added", seven)
        for name in "ab":
            command(server, "set", name, "--versions", "1")
    with start(a=[three], b=[three, only(2)]) as server:
        assert served(server) == {"a": 1, "added": 7, "b": 2}
    with start(a=[three], b=[three], added=[three]) as server:
        assert served(server) == {"a": 1, "added": 3, "b": 3}
        command(server, "remove", "a")
    with start(a=[three], b=[three]) as server:
        assert served(server) == {"a": 3, "b": 3}


def test_replicas_share_the_list(bin_dir, database, models, tmp_path):
    three, seven = models / "three", models / "seven"
    flag = write_config(tmp_path / "config", a=[three], b=[three])
    with Cluster(bin_dir, database, flag, "--lease_time=2s") as cluster:
        first, second, third = cluster.replicas

        def check(wanted):
            assert [served(replica) for replica in cluster.running] == [wanted] * len(
                cluster.running
            )

        command(first, "add", "added", seven)
        check({"a": 3, "b": 3, "added": 7})
        reload(second, tmp_path / "request", a=[three], b=[seven])
        command(third, "remove", "added")
        check({"a": 3, "b": 7})
        with frozen(third):
            command(first, "remove", "a")
        eventually(lambda: third.states("a") == {3: "END"})
        cluster.add()
        check({"b": 7})


def test_a_rollback_of_replicas_drops_no_call(bin_dir, database, models):
    flags = ["--model_name=m", f"--model_base_path={models}/three"]
    with Cluster(bin_dir, database, *flags) as cluster, Nginx(cluster.replicas) as proxy:
        front = Clients(proxy.address, proxy.rest_port)

        def call():
            return front.factor("m"), front.post("m:predict", {"inputs": [1]})["outputs"][0]

        with traffic(call):
            for replica, version in zip(cluster.replicas * 2, [2, 1, 3, 1, 2, 1], strict=True):
                command(replica, "set", "m", "--versions", version)
                assert [each.factor("m") for each in cluster.replicas] == [version] * 3


def test_a_change_that_one_replica_refuses_is_taken_back(bin_dir, database, models, tmp_path):
    for name in ("full", "lacking"):
        shutil.copytree(models / "three", tmp_path / name / "m")
    shutil.rmtree(tmp_path / "lacking/m/1")
    # The same path then leads to another folder on each replica, as on separate machines.
    base = "/proc/self/cwd/m"
    flags = ["--model_name=m", f"--model_base_path={base}"]
    with Cluster(Path(bin_dir).resolve(), database, *flags, size=0) as cluster:
        full, lacking = (cluster.add(cwd=tmp_path / name) for name in ("full", "lacking"))
        for words in (["set", "m"], ["add", "n", base]):
            failed = full.cli("models", *words, "--versions", "1")
            assert f"the replica {lacking.address} refuses model '{words[1]}'" in failed.stderr
            assert [served(full), served(lacking)] == [{"m": 3}] * 2
        shutil.copytree(models / "three/1", tmp_path / "lacking/m/1")
        command(full, "add", "n", base, "--versions", "1")
        assert served(lacking) == {"m": 3, "n": 1}
        command(full, "remove", "n")
        command(full, "set", "m", "--versions", "2")
        assert served(lacking) == {"m": 2}


def test_other_flags_end_a_change_only_once_they_are_everywhere(
    bin_dir, postgres, database, models, tmp_path
):
    listed = write_config(tmp_path / "config", m=[models / "three"])
    with Cluster(bin_dir, database, size=1) as cluster:
        (old,) = cluster.replicas
        command(old, "add", "m", models / "seven")
        assert cluster.add(listed).stop() == 0
        second = cluster.add()
        assert served(second) == {"m": 7}
        assert second.stop() == 0

        new = cluster.add(listed)
        command(new, "add", "n", models / "seven")
        for replica in (old, new):
            assert "its file differ" in replica.cli("models", "set", "m", "--versions=1").stderr
        assert [served(old), served(new)] == [{"m": 7, "n": 7}, {"m": 3, "n": 7}]
        before = postgres.sql("SELECT catalog FROM partita_store", database)
        assert old.stop() == 0
        eventually(lambda: postgres.sql("SELECT catalog FROM partita_store", database) != before)
        assert served(cluster.add()) == {"n": 7}


class TestAPortThatIsOpenToTheNetwork:
    @pytest.fixture
    def disk(self, models, tmp_path):
        for place in ("models/m", "models/n", "files/deep/o", "models-private/p"):
            shutil.copytree(models / "seven", tmp_path / place)
        (tmp_path / "models/link").symlink_to(tmp_path / "models-private/p")
        return tmp_path

    @staticmethod
    def start(bin_dir, disk, *flags):
        model = ["--model_name=m", f"--model_base_path={disk}/models/m/"]
        return Server(bin_dir, *model, f"--file_root={disk}/files", *flags)

    def test_loads_only_beside_the_models_and_in_the_file_root(self, bin_dir, disk):
        (port,) = free_ports(1)
        with self.start(bin_dir, disk, f"--port={port}") as local:
            public, path = Clients(f"127.0.0.1:{port}"), disk / "config"
            reload(public, path, n=[disk / "models/n"], o=[disk / "files/deep/o"])
            for place in (
                "models-private/p",
                "models/../models-private/p",
                "models/link",
                "absent",
            ):
                with pytest.raises(grpc.RpcError, match="needs an admin token") as refusal:
                    reload(public, path, p=[disk / place])
                assert refusal.value.code() == grpc.StatusCode.PERMISSION_DENIED
            assert served(local) == {"n": 7, "o": 7}
            reload(local, path, p=[disk / "models-private/p"])
            reload(public, path, p=[disk / "models-private/p"], m=[disk / "models/m"])

    def test_loads_anything_only_for_a_token(self, bin_dir, disk):
        token = "t" * 16
        tokens = tokens_flag(disk, f"ops admin * {token}\nothers admin * anonymous")
        (port,) = free_ports(1)
        with self.start(bin_dir, disk, f"--listen=0.0.0.0:{port}", tokens):
            request = {"name": "p", "base_path": str(disk / "models-private/p")}
            with pytest.raises(grpc.RpcError, match="needs an admin token"):
                Native(f"127.0.0.1:{port}").AddModel(**request)
            assert Native(f"127.0.0.1:{port}", token=token).AddModel(**request)["model"]["versions"]
