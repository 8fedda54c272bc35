"""TLS and mutual TLS, on gRPC and HTTP."""

import asyncio
import http.client
import json
import shutil
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import partita
from tests.harness.credentials import client_of, flags_for
from tests.harness.daemon import Daemon
from tests.harness.serving import CLASSIFIER, Server, eventually


def https(server, keys, path, body=None, name=None):
    context = ssl.create_default_context(cafile=keys / "ca.crt")
    if name:
        context.load_cert_chain(keys / f"{name}.crt", keys / f"{name}.key")
    connection = http.client.HTTPSConnection(
        "127.0.0.1", server.rest_port, timeout=60, context=context
    )
    connection.request("POST" if body else "GET", path, body and json.dumps(body))
    return json.loads(connection.getresponse().read())


def test_tls(bin_dir, keys):
    with Server(bin_dir, *flags_for(keys), *CLASSIFIER) as server:
        client = client_of(server, keys)

        def round_trip(size):
            value = np.arange(size, dtype=np.uint8)
            client.create_variable(f"v{size}", value)
            assert_array_equal(client.read_variable(f"v{size}"), value)

        # Around the size of a record, and far beyond what a socket holds.
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(round_trip, [1, *range(16200, 16400, 7), 30_000_000, 20_000_001]))
        for rows in (1, 100_000):
            body = {"instances": [[1, 2, 3, 4]] * rows}
            assert (
                len(https(server, keys, "/v1/models/classifier:predict", body)["predictions"])
                == rows
            )
        assert server.cli("devices", "--tls-ca", keys / "ca.crt").returncode == 0

        assert server.cli("devices").returncode == 3
        assert server.cli("devices", "--tls").returncode == 3
        with pytest.raises(partita.UnavailableError):
            client_of(server, keys, authority="stranger").list_devices()
        with pytest.raises((OSError, http.client.HTTPException)):
            server.http("/healthz")
        assert "a TLS handshake failed" in server.log
        # A handshake that never ends must not keep the daemon from stopping.
        silent = socket.create_connection(("127.0.0.1", server.rest_port))
    silent.close()


def test_mutual_tls(bin_dir, keys, monkeypatch):
    flags = [*flags_for(keys), f"--tls_client_ca={keys}/ca.crt", "--listen=0.0.0.0:0"]
    with Server(bin_dir, *flags) as server:
        server.address = server.address.replace("0.0.0.0", "127.0.0.1")
        assert client_of(server, keys, "client").list_devices()
        assert https(server, keys, "/healthz", name="client") == {"status": "ok"}
        for name in (None, "stranger"):
            with pytest.raises(partita.UnavailableError):
                client_of(server, keys, name).list_devices()
            with pytest.raises(OSError):
                https(server, keys, "/healthz", name=name)
        files = {"ca": "ca.crt", "cert": "client.crt", "key": "client.key"}
        options = [f"--tls-{option}={keys / file}" for option, file in files.items()]
        assert server.cli("devices", *options).returncode == 0
        assert server.cli("devices", options[0]).returncode == 3
        assert "its key" in server.cli("devices", *options[:2]).stderr

        for option, file in files.items():
            monkeypatch.setenv(f"PARTITA_TLS_{option.upper()}", str(keys / file))

        async def devices():
            async with partita.AsyncClient(server.address) as client:
                return await client.list_devices()

        assert asyncio.run(devices())
        cpp = [bin_dir.parent / "tests/classifier", server.address]
        subprocess.run(cpp, check=True, capture_output=True)


def test_sighup_replaces_the_keys(bin_dir, keys, tmp_path):
    for kind in ("crt", "key"):
        # As PowerShell saves them.
        text = (keys / f"stranger.{kind}").read_text()
        (tmp_path / f"server.{kind}").write_text(text, encoding="utf-16", newline="\r\n")
    with Daemon(bin_dir, *flags_for(tmp_path)) as daemon:
        early = client_of(daemon, keys, authority="stranger")
        for kind, news, authority in (("crt", "stay as", "stranger"), ("key", "again", "ca")):
            shutil.copy(keys / f"server.{kind}", tmp_path)
            daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda news=news: news in daemon.log)
            assert daemon.cli("devices", "--tls-ca", keys / f"{authority}.crt").returncode == 0
            assert early.list_devices()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"cert": "server.crt"}, "both"),
        ({"client_ca": "ca.crt"}, "both"),
        ({"cert": "server.crt", "key": "client.key"}, "not that of"),
        ({"cert": "server.key", "key": "server.crt"}, "as PEM"),
        ({"cert": "absent", "key": "server.key"}, "--tls_cert.*absent"),
        ({"cert": "server.crt", "key": "server.key", "client_ca": "ca.key"}, "authority"),
        ({"cert": "server.crt", "key": "server.key", "client_ca": "empty"}, "is empty"),
    ],
)
def test_bad_keys_stop_it(bin_dir, keys, files, cause):
    (keys / "empty").touch()
    with pytest.raises(RuntimeError, match=f"(?s)exit 1: .*{cause}"):
        Daemon(bin_dir, *(f"--tls_{flag}={keys / file}" for flag, file in files.items()))
