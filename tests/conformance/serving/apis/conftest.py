import pytest

from tests.harness.serving import Server, export_scaler, write_config

from .models import export_echo, export_estimator, export_image_model


@pytest.fixture(scope="package")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    export_echo(root / "echo/1")
    export_image_model(root / "image/1")
    (root / "words.txt").write_text("one\ntwo\nthree\n")
    export_estimator(root / "old/7", root / "words.txt")
    (root / "words.txt").unlink()
    export_scaler(root / "scale/1", 1)
    export_scaler(root / "scale/2", 2)
    return root


@pytest.fixture(scope="package")
def server(bin_dir, root):
    both = 'model_version_policy { all {} } version_labels { key: "a b" value: 1 }'
    models = {name: [root / name] for name in ("echo", "image", "old")}
    config = write_config(root / "config", **models, scale=[root / "scale", both])
    (root / "monitoring").write_text("prometheus_config { enable: true }")
    flags = [f"--monitoring_config_file={root}/monitoring", "--rest_api_max_body_mb=1"]
    flags += ["--rest_api_timeout_in_ms=3000", "--rest_api_enable_cors_support"]
    with Server(bin_dir, config, *flags) as running:
        yield running
