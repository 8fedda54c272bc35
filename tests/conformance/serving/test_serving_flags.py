"""The daemon under TensorFlow Serving's name and flags."""

import contextlib
import ipaddress
import os
import re
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from tensorflow_serving.apis import prediction_service_pb2_grpc

from tests.harness.daemon import Daemon
from tests.harness.serving import (
    TIMEOUT,
    Server,
    eventually,
    export_scaler,
    free_ports,
    predict_request,
)

REQUEST = predict_request("m", {"x": np.float32([3])})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    base = export_scaler(tmp_path_factory.mktemp("m") / "1", 2).parent
    return ["--model_name=m", f"--model_base_path={base}"]


THEIRS = "tensorflow_model_server"


@contextlib.contextmanager
def started(program, home, *flags):
    """Gives the process, and a function that reads its log."""
    log = home / "log"
    with log.open("w") as file:
        process = subprocess.Popen(
            [program, "--gpu=off", *flags],
            stderr=file,
            env=os.environ | {"HOME": str(home), "XDG_STATE_HOME": ""},
        )
    try:
        is_up = re.compile("serving models on|listening on").search
        eventually(lambda: is_up(log.read_text()) or process.poll() is not None)
        yield process, log.read_text
    finally:
        process.terminate()
        assert process.wait(60) == 0, log.read_text()


@contextlib.contextmanager
def model_server(bin_dir, home, *flags):
    """Gives a function that reads its log."""
    with started(bin_dir / THEIRS, home, *flags) as (_, log):
        yield log


def warnings_in(log):
    return re.findall("warning (.*)", log)


def run(program, folder, *flags):
    command = [program, *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


def listening(pid):
    """By TCP port, whether the process listens on "loopback" or on "all" interfaces."""
    own = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            own.add(str(descriptor.readlink()))
    found = {}
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[3] == "0A" and f"socket:[{row[9]}]" in own:
                host, port = row[1].split(":")
                words = np.frombuffer(bytes.fromhex(host), ">u4").astype("=u4")
                address = ipaddress.ip_address(words.tobytes())
                found[int(port, 16)] = "loopback" if address.is_loopback else "all"
    return found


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
        assert warnings_in(log()) == ["--per_process_gpu_memory_fraction is ignored"]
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


@pytest.mark.parametrize("flag", ["--port=", "--listen=127.0.0.1:"])
def test_tls(bin_dir, model, tmp_path, flag):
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
    with model_server(bin_dir, tmp_path, f"{flag}{port}", f"--ssl_config_file={config}", *model):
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
            "nonsense",
            "Error parsing text-format tensorflow.serving.ModelServerConfig",
        ),
        ("--model_config_file=file", "custom_model_config {}", "not supported"),
        ("--enable_batching=maybe", "", "enable_batching"),
        ("--rest_api_port=", "", "rest_api_port"),
        ("--token_file=file", "", "may stand for --tokens_file"),
        ("--tokens-file=file", "", "may stand for --tokens_file"),
        ("--tokens_file", "", "may stand for --tokens_file"),
        ("tokens_file=file", "", "may stand for --tokens_file"),
        ("--new --tokens_file=file", "", "may stand for --tokens_file"),
        ("--tls_client_ca_file=file", "", "may stand for --tls_client_ca"),
        ("--lisen=127.0.0.1:0", "", "may stand for --listen"),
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
    port, rest = free_ports(2)
    flags = [f"--port={port}", f"--rest_api_port={rest}", "--enable_batching", flag]
    ran = run(bin_dir / THEIRS, tmp_path, *flags)
    assert ran.returncode == 1
    assert words in ran.stderr


def test_channel_arguments_apply_to_listen_if_there_is_no_port(bin_dir, model):
    limit = "--grpc_channel_arguments=grpc.max_receive_message_length=1000"
    with Daemon(bin_dir, limit, *model) as daemon, grpc.insecure_channel(daemon.address) as channel:
        assert predict(channel).float_val == [6]
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            predict(channel, predict_request("m", {"x": np.ones(1000, "f")}))


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("partitad", "listen socket", {"listen": "loopback", "rest": "loopback"}),
        ("partitad", "socket", {"rest": "loopback"}),
        ("partitad", "port", {"port": "all", "rest": "all"}),
        ("partitad", "port listen", {"port": "all", "listen": "loopback", "rest": "all"}),
        (THEIRS, "listen", {"listen": "loopback", "rest": "loopback"}),
        (THEIRS, "listen socket", {"listen": "loopback", "rest": "loopback"}),
        (THEIRS, "port no_port listen", {"listen": "loopback", "rest": "loopback"}),
        (THEIRS, "port listen_on_port", {"port": "loopback", "rest": "loopback"}),
        (THEIRS, "no_port socket", {"rest": "all"}),
        (THEIRS, "port rest_on_port", {"port": "all"}),
    ],
)
def test_no_default_opens_more_than_a_flag_asks_for(bin_dir, tmp_path, name, flags, expected):
    ports = dict(zip(("port", "listen", "rest"), free_ports(3), strict=True))
    spelt = {
        "port": f"--port={ports['port']}",
        "no_port": "--port=0",
        "listen": f"--listen=127.0.0.1:{ports['listen']}",
        "listen_on_port": f"--listen=127.0.0.1:{ports['port']}",
        "rest_on_port": f"--rest_api_port={ports['port']}",
        "socket": f"--grpc_socket_path={tmp_path}/s",
    }
    given = [f"--rest_api_port={ports['rest']}", *(spelt[flag] for flag in flags.split())]
    with started(bin_dir / name, tmp_path, *given) as (process, _):
        assert listening(process.pid) == {ports[key]: host for key, host in expected.items()}


def test_unknown_arguments_are_warnings_under_its_name(bin_dir, model, tmp_path):
    (port,) = free_ports(1)
    unknown = ["--new_flag=1", "--tokenizer", "word", "", "--model_name"]
    last = ["--", "--model_name=other"]
    flags = [*unknown, "--version=false", "--listen", f"127.0.0.1:{port}", *model, *last]
    with model_server(bin_dir, tmp_path, *flags) as log:
        assert predict(grpc.insecure_channel(f"127.0.0.1:{port}")).float_val == [6]
        assert warnings_in(log()) == [
            f"unknown argument: {argument} is ignored; see --help" for argument in unknown + last
        ]


@pytest.mark.parametrize("argument", ["--new_flag=1", "word"])
def test_unknown_arguments_stop_partitad(bin_dir, tmp_path, argument):
    ran = run(bin_dir / "partitad", tmp_path, "--listen=127.0.0.1:0", "--data_dir=data", argument)
    assert ran.returncode == 1
    assert argument.strip("-=1") in ran.stderr


@pytest.mark.parametrize(
    ("name", "spelling", "is_on", "warnings"),
    [
        ("partitad", " true", True, 0),
        ("partitad", " false", False, 0),
        (THEIRS, " True", True, 0),
        (THEIRS, "=TRUE", True, 0),
        (THEIRS, "=0", False, 0),
        # TensorFlow Serving sees a bare flag and a stray word.
        (THEIRS, " false", True, 1),
    ],
)
def test_a_boolean(bin_dir, model, tmp_path, name, spelling, is_on, warnings):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    flags = f"--enable_serialization_as_tensor_content{spelling}".split()
    with started(bin_dir / name, tmp_path, *flags, f"--listen={address}", *model) as (_, log):
        assert bool(predict(grpc.insecure_channel(address)).tensor_content) == is_on
        assert len(warnings_in(log())) == warnings


def test_false_turns_off_a_flag_that_it_does_not_have(bin_dir, tmp_path):
    flags = ["--listen=0.0.0.0:0", "--data_dir=data", "--allow_unauthenticated", "false"]
    ran = run(bin_dir / THEIRS, tmp_path, "--gpu=off", *flags)
    assert (ran.returncode, "not loopback" in ran.stderr) == (1, True)


def test_version(bin_dir, tmp_path):
    ours = run(bin_dir / "partitad", tmp_path, "--version").stdout
    ran = run(bin_dir / THEIRS, tmp_path, "--version")
    assert ran.returncode == 0
    assert re.fullmatch(
        r"TensorFlow ModelServer: 2\S+\nTensorFlow Library: 2\S+\n" + re.escape(ours), ran.stdout
    )


def test_flags_that_it_passes_over(bin_dir, model):
    flags = ["--saved_model_tags=", "--num_load_threads=-1", "--monitoring_config_file=absent"]
    flags += ["--platform_config_file=absent", "--batching_parameters_file=absent"]
    flags += ["--tensorflow_session_parallelism=2", "--tensorflow_intra_op_parallelism=1"]
    with Daemon(bin_dir, *flags, *model) as daemon:
        assert predict(grpc.insecure_channel(daemon.address)).float_val == [6]
        assert "has 1 threads" in daemon.log
        assert len(warnings_in(daemon.log)) == 3


def config_of(model, more=""):
    base = model[1].partition("=")[2]
    return f"model_config_list: <config: [{{name: 'm'; base_path: '{base}', {more}}}]>"


def test_config_fields_that_have_no_effect(bin_dir, model, tmp_path):
    more = """model_type: TENSORFLOW  # As old files have it.
        logging_config {
          log_collector_config { type: "file" filename_prefix: "/logs/" "m" }
          sampling_config {
            sampling_rate: 1e-1f attributes: 0x1
            per_task_sampling_configs { dc: "a" task_index: 0 sampling_rate: 1 }
          }
          custom_logging_config { [type.googleapis.com/google.protobuf.BoolValue] { value: t } }
        }"""
    (tmp_path / "config").write_text(config_of(model, more))
    with Server(bin_dir, f"--model_config_file={tmp_path}/config") as server:
        assert server.factor("m") == 2
        assert warnings_in(server.log) == ["model 'm': logging_config is ignored"]


def test_a_policy_that_names_no_version_serves_none(bin_dir, model, tmp_path):
    (tmp_path / "config").write_text(config_of(model, "model_version_policy { specific {} }"))
    with Server(bin_dir, f"--model_config_file={tmp_path}/config") as server:
        assert "names no version" in server.log
        assert "AVAILABLE" not in server.states("m").values()


@pytest.mark.parametrize("empty", ["", "# No model yet.\n", "model_config_list {}"])
def test_an_empty_config_file_starts_it_but_unloads_nothing(bin_dir, model, tmp_path, empty):
    config = tmp_path / "config"
    config.write_text(empty)
    flags = [f"--model_config_file={config}", "--model_config_file_poll_wait_seconds=1"]
    with Server(bin_dir, *flags) as server:
        assert server.http("/v1/models") == (200, {"models": []})
        config.write_text(config_of(model))
        eventually(lambda: server.states("m") == {1: "AVAILABLE"})
        seen = len(server.log)
        config.write_text("")
        eventually(lambda: "no model_config_list" in server.log[seen:])
        assert server.factor("m") == 2
