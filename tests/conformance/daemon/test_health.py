"""Readiness and liveness, over gRPC, over HTTP and from the command."""

import shutil

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.harness.daemon import Native
from tests.harness.replicas import kill
from tests.harness.serving import CLASSIFIER, TIMEOUT, Server, eventually, export_scaler
from tests.harness.traced import refused

Status = health_pb2.HealthCheckResponse
OF_MODELS = ["", "PredictionService", "ModelService", "tensorflow.serving.PredictionService"]
OF_OTHERS = ["partita.v1.Partita", "tensorflow.MasterService"]


class Health:
    def __init__(self, server):
        self._stub = health_pb2_grpc.HealthStub(grpc.insecure_channel(server.address))

    def check(self, *names):
        """The set of their statuses."""
        requests = (health_pb2.HealthCheckRequest(service=name) for name in names)
        return {self._stub.Check(request, TIMEOUT).status for request in requests}

    def watch(self, name):
        call = self._stub.Watch(health_pb2.HealthCheckRequest(service=name), TIMEOUT)
        return (reply.status for reply in call)


def assert_ready(server, is_ready):
    health = Health(server)
    assert health.check(*OF_MODELS) == {Status.SERVING if is_ready else Status.NOT_SERVING}
    assert server.http("/readyz")[0] == (200 if is_ready else 503)
    result = server.cli("health")
    assert (result.returncode, "not ready" in result.stderr) == (0 if is_ready else 3, not is_ready)
    assert health.check("liveness") == {Status.SERVING}
    assert server.http("/healthz")[0] == 200
    assert server.cli("health", "--live").stdout == "alive\n"


def test_health_follows_the_models(bin_dir, tmp_path):
    (tmp_path / "m/1").mkdir(parents=True)
    (tmp_path / "m/1/saved_model.pb").write_text("not a model")
    with Server(bin_dir, "--model_name=m", f"--model_base_path={tmp_path}/m") as server:
        assert_ready(server, False)
        assert Health(server).check(*OF_OTHERS) == {Status.SERVING}
        watches = [Health(server).watch(name) for name in OF_MODELS]
        assert {next(watch) for watch in watches} == {Status.NOT_SERVING}
        export_scaler(tmp_path / "draft", 2).rename(tmp_path / "m/2")
        assert {next(watch) for watch in watches} == {Status.SERVING}
        assert_ready(server, True)


def test_a_daemon_without_models_is_ready_to_be_given_one(bin_dir, tmp_path):
    shutil.copytree("examples/models/classifier", tmp_path / "m")
    with Server(bin_dir, f"--file_root={tmp_path}") as server:
        assert_ready(server, True)
        assert server.cli("models", "add", "m", tmp_path / "m").returncode == 0
        assert_ready(server, True)


def test_an_unknown_service(daemon):
    with refused("NOT_FOUND"):
        Health(daemon).check("absent")
    with refused("NOT_FOUND"):
        Health(daemon).check("x" * 100_000)
    assert next(Health(daemon).watch("absent")) == Status.SERVICE_UNKNOWN


def test_reflection_describes_the_health_service(daemon):
    health = Native(daemon.address, service="grpc.health.v1.Health")
    assert health.Check() == {"status": "SERVING"}


def test_during_the_delay_a_daemon_is_not_ready_but_serves(bin_dir):
    server = Server(bin_dir, *CLASSIFIER, "--shutdown_delay=10m")
    try:
        server.process.terminate()
        eventually(lambda: "stopping" in server.log)
        assert_ready(server, False)
        assert Health(server).check(*OF_OTHERS) == {Status.NOT_SERVING}
        assert server.post("classifier:predict", {"instances": [[1, 2, 3, 4]]})["predictions"]
    finally:
        kill(server)


def test_a_watch_hears_of_the_stop_and_does_not_delay_it(bin_dir):
    with Server(bin_dir, "--shutdown_grace=10m") as server:
        watch = Health(server).watch("")
        assert next(watch) == Status.SERVING
    assert next(watch) == Status.NOT_SERVING
    with pytest.raises(grpc.RpcError, match="shutting down"):
        next(watch)
