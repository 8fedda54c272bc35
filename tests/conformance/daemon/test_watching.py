"""Metrics, logs and the status page."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.harness.command import strict_json
from tests.harness.daemon import Daemon, Native, simulated_gpus
from tests.harness.serving import CLASSIFIER, Server, eventually, free_ports
from tests.harness.traced import encoded, library_of, refused, register, run, set_up_counter, tensor

MARKUP = "<img src=x onerror=\"document.title=1\"></td><script>document.title='2'</script>&amp;"


def test_metrics(bin_dir):
    with Server(bin_dir, "--memory_limit_mb=100", *simulated_gpus(bin_dir)) as server:
        api = Native(server.address, "shop")
        set_up_counter(api)
        api.CreateVariable(name="large", value=tensor(np.zeros(1 << 20, "u1")))
        for _ in range(5):
            run(api, "count", "n", 1)
        with refused("FAILED_PRECONDITION"):
            run(api, "count", "absent", 1)
        with refused("NOT_FOUND"):
            run(api, "made-up")
        metrics = server.metrics()
    function, method = 'container="shop",function="count"', 'method="partita.v1.Partita/Run"'
    for series, value in {
        f"partita_function_calls_total{{{function}}}": 6,
        f"partita_function_errors_total{{{function}}}": 1,
        f'partita_function_seconds_bucket{{{function},le="+Inf"}}': 6,
        f'partita_requests_total{{{method},status="OK"}}': 5,
        f'partita_requests_total{{{method},status="NOT_FOUND"}}': 1,
        f"partita_queue_seconds_count{{{method}}}": 7,
        'partita_compile_seconds_count{plan="generic"}': 1,
        'partita_compile_seconds_count{plan="specialized"}': 1,
        "partita_commit_seconds_count": 8,
        'partita_tensor_limit_bytes{device="CPU"}': 100 << 20,
        'partita_tensor_bytes{device="GPU:1"}': 0,
        "partita_storage_failing": 0,
    }.items():
        assert metrics[series] == value, series
    assert 1 << 20 <= metrics['partita_tensor_bytes{device="CPU"}'] < 2 << 20
    inner, whole = (
        f"partita_function_seconds_sum{{{function}}}",
        f"partita_request_seconds_sum{{{method}}}",
    )
    assert 0 < metrics[inner] < metrics[whole]
    assert not [series for series in metrics if "made-up" in series]


def test_callers_cannot_make_the_metrics_grow_or_forge_them(bin_dir):
    library = library_of(lambda: tf.constant(1))
    names = [f"{'x' * 1000}{i}" for i in range(250)] + ['"} 1\nforged 1\\']
    for name in names:
        library.function.append(library.function[0])
        library.function[-1].signature.name = name
    with Server(bin_dir) as server:
        api = Native(server.address)
        api.RegisterFunctions(library_bytes=encoded(library.SerializeToString()))
        for name in [*names, names[-1]]:
            run(api, name)
        calls = [series for series in server.metrics() if "function_calls" in series]
        assert (len(calls), max(map(len, calls)) < 250) == (200, True)
        assert r'function="\"} 1\nforged 1\\"' in calls[0]
        assert "And 52 more." in server.http("/")[1]
        api.DeleteFunctions(names=names)
        assert not [series for series in server.metrics() if "function=" in series]


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_callers_text_cannot_forge_a_log_line(bin_dir, tmp_path, form):
    folder = tmp_path / 'a\nforged\r\x1b[2J\x0b\x85\u2028forged"},\\'
    (folder / "1").mkdir(parents=True)
    with Daemon(bin_dir, f"--log_format={form}") as daemon:
        api = Native(daemon.address)
        with pytest.raises(Exception, match="saved_model"):
            api.AddModel(name=folder.name, base_path=str(folder))
        # Protobuf logs of a string that is not UTF-8.
        with refused("INVALID_ARGUMENT"):
            api.channel.unary_unary("/partita.v1.Partita/Run")(b"\x12\x02\n\xff", 60)
    lines = daemon.log.splitlines()
    assert "\x1b" not in daemon.log
    assert "a library reports" in daemon.log
    if form == "text":
        assert all(re.match(r"\d{4}-\S+ (info|warning) ", line) for line in lines)
        assert r"a\nforged\r\u001b[2J" in daemon.log
        assert 'method="partita.v1.Partita/AddModel" caller="" peer="127.0.0.1"' in daemon.log
    else:
        records = [strict_json(line) for line in lines]
        assert all({"time", "level", "message"} <= set(record) for record in records)
        assert any(folder.name in record["message"] for record in records)
        assert any(record.get("method", "").endswith("/AddModel") for record in records)


def test_refusals_cannot_flood_the_log(bin_dir, tmp_path):
    (tmp_path / "tokens").write_text(f"a call * {'a' * 16}")
    with Daemon(bin_dir, f"--tokens_file={tmp_path}/tokens", "--log_format=json") as daemon:
        api, sent = Native(daemon.address), []

        def knock():
            sent.extend(api.start("ListDevices").code() for _ in range(100))
            return "left_out" in daemon.log

        eventually(knock)
    refusals = [json.loads(line) for line in daemon.log.splitlines() if "refused" in line]
    assert refusals[0]["status"] == "UNAUTHENTICATED"
    assert len(refusals) < len(sent) / 10


@contextlib.contextmanager
def browser():
    """The Firefox of environment-deploy.yml, which does not find its libraries by itself."""
    geckodriver = shutil.which("geckodriver")
    prefix = Path(geckodriver).parent.parent
    environment = os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib")}
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    options.add_argument("-headless")
    # Whatever it would fetch on its own goes to a closed port here.
    closed = f"127.0.0.1:{free_ports(1)[0]}"
    options.proxy = webdriver.Proxy({"httpProxy": closed, "sslProxy": closed})
    options.set_preference("network.dns.disabled", True)
    service = webdriver.FirefoxService(geckodriver, env=environment)
    with webdriver.Firefox(options, service) as driver:
        yield driver


def test_the_status_page_in_a_browser(bin_dir, tmp_path):
    token = "a" * 16
    (tmp_path / "tokens").write_text(f"root admin * {token}")
    with (
        Server(bin_dir, f"--tokens_file={tmp_path}/tokens", *CLASSIFIER) as server,
        browser() as page,
    ):
        api, hostile = (Native(server.address, name, token=token) for name in ("shop", MARKUP))
        set_up_counter(api)
        api.CreateVariable(name="weights", value=tensor(np.zeros((300, 20), "f")))
        for _ in range(3):
            run(api, "count", "n", 1)
        register(hostile, lambda: tf.constant(1), name=MARKUP)
        hostile.CreateVariable(name=MARKUP, value=tensor(1))
        hostile.AddModel(name=MARKUP, base_path="examples/models/classifier")
        page.get(f"http://me:{token}@127.0.0.1:{server.rest_port}/")

        def table(name):
            rows = page.find_elements(By.CSS_SELECTOR, f"#{name} tbody tr")
            return [[cell.text for cell in row.find_elements(By.TAG_NAME, "td")] for row in rows]

        page.save_screenshot(tmp_path / "status.png")
        assert page.title == "Partita"
        assert not page.find_elements(By.CSS_SELECTOR, "img, script")
        assert table("devices")[0][0].endswith("CPU:0")
        assert table("containers") == [[MARKUP, "sync", "1", "1"], ["shop", "sync", "1", "2"]]
        busy, idle = table("functions")
        assert (busy[:4], idle) == (
            ["shop", "count", "3", "0"],
            [MARKUP, MARKUP, "0", "0", "", "", ""],
        )
        assert 0 < float(busy[4]) <= float(busy[6])
        assert table("variables")[0][:2] == [MARKUP, MARKUP]
        assert table("variables")[2] == ["shop", "weights", "float32[300,20]", "24000 B"]
        assert table("models") == [
            [name, "1", "available", "serving_default"] for name in (MARKUP, "classifier")
        ]
