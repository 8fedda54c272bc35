"""The daemon under TensorFlow Serving's name and flags."""

import contextlib
import os
import subprocess

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from tensorflow_serving.apis import prediction_service_pb2_grpc

from .daemon import Daemon
from .serving import TIMEOUT, eventually, export_scaler, free_ports, predict_request

REQUEST = predict_request("m", {"x": np.float32([3])})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    base = export_scaler(tmp_path_factory.mktemp("m") / "1", 2).parent
    return ["--model_name=m", f"--model_base_path={base}"]


@contextlib.contextmanager
def model_server(bin_dir, home, *flags):
    """Gives a function that reads its log."""
    log = home / "log"
    with log.open("w") as file:
        command = [bin_dir / "tensorflow_model_server", "--gpu=off", *flags]
        process = subprocess.Popen(
            command, stderr=file, env=os.environ | {"HOME": str(home), "XDG_STATE_HOME": ""}
        )
    try:
        eventually(lambda: "serving models on" in log.read_text() or process.poll() is not None)
        yield log.read_text
    finally:
        process.terminate()
        assert process.wait(60) == 0, log.read_text()


def predict(channel, request=REQUEST):
    return (
        prediction_service_pb2_grpc.PredictionServiceStub(channel)
        .Predict(request, TIMEOUT)
        .outputs["y"]
    )


def test_its_port_offers_only_the_serving_apis(bin_dir, model, tmp_path):
    port, rest = free_ports(2)
    # The image's script sets some flags, and its user's come after.
    flags = [
        "--port=8500",
        "--model_name=model",
        f"--port={port}",
        f"--rest_api_port={rest}",
        *model,
    ]
    flags += [
        "--enable_batching",
        "--per_process_gpu_memory_fraction=0.5",
        "--rest_api_num_threads=8",
    ]
    flags += [
        "--tensorflow_intra_op_parallelism=1",
        "--enable_serialization_as_tensor_content=true",
    ]
    with model_server(bin_dir, tmp_path, *flags) as log:
        assert f"serving models on 0.0.0.0:{port}" in log()
        assert f"serving REST on 0.0.0.0:{rest}" in log()
        assert "listening on" not in log()
        assert "has 1 threads" in log()
        assert [line.split("warning ")[1] for line in log().splitlines() if "warning" in line] == [
            "--per_process_gpu_memory_fraction is ignored"
        ]
        channel = grpc.insecure_channel(f"127.0.0.1:{port}")
        assert predict(channel).tensor_content == np.float32(6).tobytes()
        offered = {
            name
            for name in ProtoReflectionDescriptorDatabase(channel).get_services()
            if not name.startswith("grpc.")
        }
        assert offered == {
            "tensorflow.serving.PredictionService",
            "tensorflow.serving.ModelService",
        }
        for method in (
            "/tensorflow.MasterService/CreateSession",
            "/partita.v1.Partita/RegisterFunctions",
            "/partita.v1.Partita/AddModel",
        ):
            with pytest.raises(grpc.RpcError) as error:
                channel.unary_unary(method)(b"", TIMEOUT)
            assert error.value.code() == grpc.StatusCode.UNIMPLEMENTED
        health = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service="PredictionService"), TIMEOUT
        )
        assert health.status == health.SERVING
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


def test_the_other_services_can_have_an_address_of_their_own(bin_dir, model):
    (port,) = free_ports(1)
    with Daemon(bin_dir, f"--port={port}", *model) as daemon:
        assert predict(grpc.insecure_channel(f"127.0.0.1:{port}")).float_val == [6]
        assert "1: available" in daemon.cli("models").stdout
        assert daemon.cli("--address", f"127.0.0.1:{port}", "models").returncode != 0


def test_a_unix_socket_and_channel_arguments(bin_dir, model, tmp_path):
    flags = [
        "--port=0",
        f"--grpc_socket_path={tmp_path}/s",
        "--grpc_channel_arguments=grpc.max_receive_message_length=1000",
    ]
    for _ in range(2):
        with (
            model_server(bin_dir, tmp_path, *flags, *model),
            grpc.insecure_channel(f"unix:{tmp_path}/s") as channel,
        ):
            assert predict(channel).float_val == [6]
            with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
                predict(channel, predict_request("m", {"x": np.ones(1000, "f")}))


def test_tls(bin_dir, model, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run(
        [*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    key, certificate = ((tmp_path / name).read_bytes() for name in ("key", "cert"))
    fields = {"server_key": key, "server_cert": certificate, "custom_ca": certificate}
    config = tmp_path / "ssl"
    config.write_text(
        "client_verify: true "
        + " ".join(f"{name}: {pem.decode()!r}" for name, pem in fields.items())
    )
    (port,) = free_ports(1)
    address = f"127.0.0.1:{port}"
    with model_server(bin_dir, tmp_path, f"--port={port}", f"--ssl_config_file={config}", *model):
        known = grpc.ssl_channel_credentials(certificate, key, certificate)
        assert predict(grpc.secure_channel(address, known)).float_val == [6]
        for stranger in (
            grpc.insecure_channel(address),
            grpc.secure_channel(address, grpc.ssl_channel_credentials(certificate)),
        ):
            with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
                predict(stranger)


@pytest.mark.parametrize(
    ("flag", "content", "words"),
    [
        ("--use_alts_credentials", "", "not supported"),
        ("--model_base_path=s3://bucket/m", "", "object store"),
        ("--durable_models=m", "", "needs --data_dir"),
        ("--port=70000", "", "from 0 to 65535"),
        ("--grpc_channel_arguments=x", "", "NAME=VALUE"),
        ("--model_config_file=absent", "", "absent"),
        ("--model_config_file=file", "model_config_list {\n confg {} }", "line 2"),
        (
            "--model_config_file=file",
            "model_config_list { config { name: 'm' } }",
            "needs a name and a base path",
        ),
        ("--batching_parameters_file=file", "max_batch_size { value: 0 }", "at least 1"),
        ("--batching_parameters_file=file", "allowed_batch_sizes: [4, 2]", "ascending"),
        ("--monitoring_config_file=file", "prometheus", "prometheus"),
        ("--ssl_config_file=file", "server_key: 'server.key'", "as PEM"),
    ],
)
def test_what_cannot_be_met_stops_it(bin_dir, tmp_path, flag, content, words):
    (tmp_path / "file").write_text(content)
    command = [
        bin_dir / "tensorflow_model_server",
        f"--port={free_ports(1)[0]}",
        "--enable_batching",
        flag,
    ]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 1
    assert words in ran.stderr
