"""TLS to PostgreSQL, from a daemon that has no home folder."""

import os
import shutil
import subprocess

import pytest

from tests.harness.daemon import Daemon
from tests.harness.postgres import Postgres, unprivileged

UNTRUSTED = "certificate verify failed"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name, issuer in [("ca", ""), ("stranger", ""), ("db.test", "ca"), ("holder", "ca")]:
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        command += ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key"] if issuer else []
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def secure_database(keys):
    """`partita` must use TLS, `holder` a certificate too, and `knower` a password."""
    with Postgres() as server:
        url = server.new_database()
        server.sql("CREATE ROLE holder LOGIN IN ROLE partita")
        server.sql("CREATE ROLE knower LOGIN PASSWORD 'secret' IN ROLE partita")
        server.sql("ALTER ROLE holder SET role = partita; ALTER ROLE knower SET role = partita")
        data = server.folder / "data"
        for kind in ("crt", "key"):
            shutil.copy(keys / f"db.test.{kind}", data / f"server.{kind}")
        shutil.copy(keys / "ca.crt", data)
        methods = {"partita": "trust", "holder": "cert", "knower": "scram-sha-256"}
        rules = [f"hostssl all {user} 127.0.0.1/32 {method}\n" for user, method in methods.items()]
        (data / "pg_hba.conf").write_text("".join(rules) + "host all postgres 127.0.0.1/32 trust\n")
        unprivileged(data)
        server.configure(ssl_ca_file="ca.crt", ssl="on")
        yield url


@pytest.fixture
def start(bin_dir, secure_database, keys, tmp_path):
    """Starts and stops a daemon. The host's name is only compared, and never looked up."""

    def start(query="sslmode=verify-full", host="db.test", user="partita", **variables):
        url = secure_database.replace("partita@127.0.0.1", f"{user}@{host}")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PG", "SSL_CERT"))}
        chosen = inherited | {"HOME": tmp_path / "home"} | variables
        environment = {name: value for name, value in chosen.items() if value is not None}
        flag = f"--store={url}?hostaddr=127.0.0.1&{query}"
        assert Daemon(bin_dir, flag, env=environment, cwd=keys).stop() == 0

    return start


def fails(cause):
    return pytest.raises(RuntimeError, match=f"exit 1: .*{cause}")


@pytest.fixture
def own_files(tmp_path):
    folder = tmp_path / "home/.postgresql"
    folder.mkdir(parents=True)
    return folder


@pytest.mark.parametrize("home", [{}, {"HOME": None}], ids=["absent", "unset"])
@pytest.mark.parametrize("query", ["sslmode=verify-full", "sslrootcert=system"])
def test_the_systems_authorities_are_the_default(start, query, home):
    start(query, SSL_CERT_FILE="ca.crt", **home)
    with fails('does not match host name "other.test"'):
        start(query, "other.test", SSL_CERT_FILE="ca.crt", **home)
    # The machine's own do not include ours.
    with fails(UNTRUSTED):
        start(query, **home)


def test_the_mode_may_come_from_the_environment(start):
    start("", PGSSLMODE="verify-full", SSL_CERT_FILE="ca.crt")
    with fails(UNTRUSTED):
        start("", PGSSLMODE="verify-full", SSL_CERT_FILE="stranger.crt")


@pytest.mark.parametrize("source", ["url", "environment", "service", "home"])
def test_the_users_root_certificate_replaces_the_systems(start, keys, own_files, tmp_path, source):
    def start_with(own, system):
        query, variables = "sslmode=verify-full", {"SSL_CERT_FILE": system}
        if source == "url":
            query += f"&sslrootcert={own}"
        elif source == "environment":
            variables["PGSSLROOTCERT"] = own
        elif source == "service":
            (tmp_path / "home/.pg_service.conf").write_text(f"[state]\nsslrootcert={own}\n")
            query += "&service=state"
        else:
            shutil.copy(keys / own, own_files / "root.crt")
        start(query, **variables)

    start_with("ca.crt", system="stranger.crt")
    with fails(UNTRUSTED):
        start_with("stranger.crt", system="ca.crt")


def test_the_systems_authorities_stand_in_for_nothing_else(start):
    with fails('"absent.crt" does not exist'):
        start(PGSSLROOTCERT="absent.crt", SSL_CERT_FILE="ca.crt")
    with fails("root.crt. does not exist"):
        start("sslmode=verify-ca", SSL_CERT_FILE="ca.crt")


def test_a_home_folder_that_cannot_be_entered(start, tmp_path):
    # A loop of links stops root too.
    (tmp_path / "home").symlink_to("home")
    start(PGSSLROOTCERT="ca.crt")


def test_the_systems_authorities_do_not_stand_in_for_ones_that_cannot_be_read(start, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.postgresql").symlink_to(".postgresql")
    with fails("root.crt"):
        start(SSL_CERT_FILE="ca.crt")


def test_a_client_certificate(start, keys, own_files):
    with fails("requires a valid client certificate"):
        start(user="holder", SSL_CERT_FILE="ca.crt")
    start(user="holder", SSL_CERT_FILE="ca.crt", PGSSLCERT="holder.crt", PGSSLKEY="holder.key")
    for kind in ("crt", "key"):
        shutil.copy(keys / f"holder.{kind}", own_files / f"postgresql.{kind}")
    start(user="holder", SSL_CERT_FILE="ca.crt")


def test_a_password(start, tmp_path):
    with fails("no password supplied"):
        start(user="knower", SSL_CERT_FILE="ca.crt")
    start(user="knower", SSL_CERT_FILE="ca.crt", PGPASSWORD="secret")
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.pgpass").touch(0o600)
    (tmp_path / "home/.pgpass").write_text("db.test:*:*:knower:secret\n")
    start(user="knower", SSL_CERT_FILE="ca.crt")
