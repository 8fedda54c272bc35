"""What is shipped: the tarball, the compose files, what they mount, and the manifests."""

import contextlib
import json
import os
import re
import shutil
import ssl
import subprocess
import tarfile
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

from tests.harness.daemon import Native, fetch, is_sanitized
from tests.harness.replicas import Cluster, Nginx
from tests.harness.serving import Server, eventually, free_ports
from tests.harness.traced import refused, run

PROGRAMS = {"PATH": "/usr/bin:/bin"}


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield
        finally:
            process.terminate()


def test_the_tarball_runs_elsewhere(bin_dir, tmp_path):
    if is_sanitized(bin_dir):
        pytest.skip("only a release build is shipped")
    output("cpack", "--config", bin_dir.parent / "CPackConfig.cmake", "-B", tmp_path / "packed")
    (tarball,) = (tmp_path / "packed").glob("*.tar.gz")
    assert tarball.stat().st_size < 60e6
    with tarfile.open(tarball) as archive:
        archive.extractall(tmp_path / "with space", filter="data")
    (top,) = (tmp_path / "with space").iterdir()
    for program in ("partitad", "partita"):
        libraries = re.findall(r"=> (.+) \(", output("ldd", top / "bin" / program, env=PROGRAMS))
        foreign = {
            Path(path).name.split(".")[0] for path in libraries if not path.startswith(str(top))
        }
        assert foreign <= {"libc", "libm", "libdl", "libpthread", "librt", "libresolv"}
    assert "Apache" in (top / "licenses/libgrpc/PACKAGE").read_text()
    assert ssl.create_default_context(cafile=top / "ssl/cacert.pem").get_ca_certs()
    assert (top / "licenses/ca-certificates/PACKAGE").is_file()
    python = Path(shutil.which("python3")).parent
    assert "has learned XOR" in output(top / "bin/partita-demo", cwd=tmp_path, env={"PATH": python})


def test_the_images_entry_point_is_tensorflow_servings(bin_dir):
    grpc_port, rest_port = free_ports(2)
    environment = {
        "MODEL_NAME": "classifier",
        "MODEL_BASE_PATH": "examples/models",
        "PATH": bin_dir,
    }
    flags = [f"--port={grpc_port}", f"--rest_api_port={rest_port}", "--gpu=off"]
    health = [bin_dir / "partita", "health", "--timeout=5", f"--address=127.0.0.1:{grpc_port}"]
    with running("deploy/entrypoint.sh", *flags, env=os.environ | environment):
        body = b'{"instances": [[0, 0, 0, 0]]}'
        reply = eventually(lambda: fetch(rest_port, "/v1/models/classifier:predict", body))
        assert reply["predictions"] == [pytest.approx([1 / 3] * 3)]
        output(*health)
    assert subprocess.run(health, capture_output=True).returncode == 3


@pytest.fixture(scope="module")
def services():
    text = output("docker-compose", "--profile=load", "config", "--format=json")
    return json.loads(text)["services"]


def check_services(services):
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        mounts = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all(Path(mount["source"]).exists() for mount in mounts)
        if build := service.get("build"):
            assert Path(build["context"], build["dockerfile"]).is_file()
        if service.get("entrypoint") == ["partitad"]:
            assert service["stop_grace_period"] == "30s"
    tags = [each["image"] for each in services.values() if {"build", "image"} <= set(each)]
    assert len(tags) == len(set(tags))


def test_the_compose_file(services):
    assert set(services) == {"partitad", "example", "prometheus", "grafana", "ghz"}
    assert "ghz" not in output("docker-compose", "config", "--services")
    check_services(services)


def on_loopback(flags):
    """Without those that name addresses or folders of a container."""
    flags = [flag.replace("/opt/partita/", "") for flag in flags]
    addresses = "--(listen|rest_api_port|data_dir|store|peer_listen)="
    return [flag for flag in flags if not re.match(addresses, flag)]


def test_the_replicas_compose_file(bin_dir, database):
    file = "--file=deploy/replicas/compose.yaml"
    services = json.loads(output("docker-compose", file, "config", "--format=json"))["services"]
    check_services(services)
    hosts = set(re.findall(r"server (\w+):850", Path("deploy/replicas/nginx.conf").read_text()))
    assert set(services) - hosts == {"postgres", "nginx"}
    assert [services[host]["hostname"] for host in hosts] == list(hosts)
    assert "ports" not in services["postgres"]
    (flags,) = {tuple(services[host]["command"]) for host in hosts}
    assert "--store=postgresql://partita@postgres/partita" in flags
    with (
        Cluster(bin_dir, database, *on_loopback(flags), size=len(hosts)) as cluster,
        Nginx(cluster.replicas) as proxy,
    ):
        environment = os.environ | {"PARTITA_ADDRESS": proxy.address, "PATH": bin_dir}
        output("deploy/example.sh", "examples", env=environment)
        send_scenarios(proxy)


def test_the_kubernetes_manifests(bin_dir, database, tmp_path):
    rendered = yaml.safe_load_all(output("kustomize", "build", "deploy/kubernetes"))
    objects = {(each["kind"], each["metadata"]["name"]): each["spec"] for each in rendered}
    deployment = objects.pop(("Deployment", "partita"))
    labels, pod = deployment["template"]["metadata"]["labels"], deployment["template"]["spec"]
    (container,) = pod["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    flags = dict(flag.split("=", 1) for flag in container["args"])
    assert deployment["selector"]["matchLabels"] == labels
    assert set(container["resources"]["requests"]) == {"cpu", "memory"}
    assert ports == {
        name: int(flags[flag].rpartition(":")[2])
        for name, flag in [
            ("grpc", "--listen"),
            ("http", "--rest_api_port"),
            ("peers", "--peer_listen"),
        ]
    }
    pause = container["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert pause + int(flags["--shutdown_grace"][:-1]) < pod["terminationGracePeriodSeconds"]

    assert objects["Service", "partita-sessions"]["sessionAffinity"] == "ClientIP"
    for service in (objects.pop(("Service", name)) for name in ("partita", "partita-sessions")):
        assert service["selector"] == labels
        assert {port["targetPort"] for port in service["ports"]} <= {"grpc", "http"}
    assert objects.pop(("PodDisruptionBudget", "partita"))["selector"]["matchLabels"] == labels
    assert objects.pop(("NetworkPolicy", "partita"))["podSelector"]["matchLabels"] == labels
    scaler = objects.pop(("HorizontalPodAutoscaler", "partita"))
    assert (scaler["scaleTargetRef"]["name"], scaler["minReplicas"]) == ("partita", 3)
    assert "replicas" not in deployment and not objects

    # The daemon takes those flags, and answers those probes with no token.
    text = " ".join(on_loopback(container["args"]))
    assert set(re.findall(r"\$\((\w+)\)", " ".join(container["args"]))) <= {
        variable["name"] for variable in container["env"]
    }
    (tmp_path / pod["volumes"][0]["secret"]["items"][0]["path"]).write_text(f"a admin * {'x' * 16}")
    text = text.replace(container["volumeMounts"][0]["mountPath"], str(tmp_path))
    with Server(
        bin_dir, f"--store={database}", *text.replace("$(POD_IP)", "127.0.0.1").split()
    ) as server:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert container[probe]["httpGet"]["port"] == "http"
            assert server.http(container[probe]["httpGet"]["path"])[0] == 200


@pytest.fixture
def composed(bin_dir, services, tmp_path):
    """The daemon with the example and the compose file's flags, but for addresses and folders."""
    with Server(bin_dir, *on_loopback(services["partitad"]["command"])) as server:
        environment = os.environ | {"PARTITA_ADDRESS": server.address, "PATH": bin_dir}
        for _ in range(2):
            output("deploy/example.sh", "examples", env=environment)
        yield server


def send_scenarios(server):
    for file in Path("deploy/ghz").glob("*.json"):
        scenario = json.loads(file.read_text())
        service, method = scenario["call"].split("/")
        assert getattr(Native(server.address, service=service), method)(**scenario["data"])


def test_prometheus_scrapes_it_and_answers_every_panel_and_alert(composed, tmp_path):
    shutil.copytree("deploy/prometheus", tmp_path / "config")
    config = tmp_path / "config/prometheus.yml"
    config.write_text(
        config.read_text().replace("partitad:8501", f"127.0.0.1:{composed.rest_port}")
    )
    send_scenarios(composed)
    with refused("INVALID_ARGUMENT"):
        run(Native(composed.address), "add")
    (port,) = free_ports(1)

    def query(expression):
        text = urllib.parse.quote(expression.replace("$__rate_interval", "1m"))
        reply = fetch(port, f"/api/v1/query?query={text}")
        return reply and reply["data"]["result"]

    flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/data"]
    with running("prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"):
        eventually(lambda: query("count_over_time(partita_sessions[1m]) > 1"))
        assert query("partita_function_calls_total{function='count'}")[0]["value"][1] == "1"
        dashboard = json.loads(Path("deploy/grafana/dashboards/partita.json").read_text())
        expressions = [
            target["expr"] for panel in dashboard["panels"] for target in panel["targets"]
        ]
        (group,) = fetch(port, "/api/v1/rules")["data"]["groups"]
        assert not [rule["name"] for rule in group["rules"] if query(rule["query"])]
        # Without its threshold, each alert must have data.
        expressions += [re.sub(r" (==|>) \S+$", "", rule["query"]) for rule in group["rules"]]
        assert not [expression for expression in expressions if not query(expression)]
