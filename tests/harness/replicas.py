"""Real replicas on a real PostgreSQL, and nginx on the configuration that is shipped."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import grpc

from partita.v1 import partita_pb2

from .daemon import UNLIMITED, Native
from .postgres import free_ports
from .serving import Server, eventually
from .traced import run, tensor


class Api(Native):
    """For a daemon that may be away. It sends nothing until it is used, and reconnects at once.

    Its messages are the package's: Protobuf can crash if a pool is freed beside other threads.
    """

    def _connect(self, address):
        backoffs = [(f"grpc.{which}_reconnect_backoff_ms", 100) for which in ("initial", "max")]
        options = [*UNLIMITED, *backoffs, ("grpc.use_local_subchannel_pool", 1)]
        return grpc.insecure_channel(address, options), partita_pb2.DESCRIPTOR.pool


class Cluster:
    """As a context manager, its replicas that still run must then exit cleanly."""

    def __init__(self, bin_dir, url, *flags, size=3):
        self.bin_dir, self.url, self.flags = bin_dir, url, flags
        self.replicas = []
        for _ in range(size):
            self.add()

    def _start(self, *flags, **options):
        return Server(self.bin_dir, f"--store={self.url}", *self.flags, *flags, **options)

    def start(self, *flags, **options):
        self.replicas.append(self._start(*flags, **options))
        return self.replicas[-1]

    def add(self, *flags, **options):
        """Starts one, and waits for all to know of one another."""
        replica = self.start(*flags, **options)
        self.await_agreement()
        return replica

    def restart(self, old):
        """One that has ended comes back on its ports."""
        new = self._start(f"--listen={old.address}", rest_port=old.rest_port)
        self.replicas[self.replicas.index(old)] = new
        return new

    @property
    def running(self):
        return [replica for replica in self.replicas if replica.process.poll() is None]

    def await_agreement(self):
        for replica in self.running:
            eventually(lambda r=replica: r.metrics()["partita_replicas"] == len(self.running))

    def apis(self, container=""):
        return [Api(replica.address, container) for replica in self.running]

    def owners(self, asking=None):
        """By container, the address of its owner, or None."""
        listed = Api((asking or self.running[0]).address).ListContainers()
        return {entry["name"]: entry.get("owner") for entry in listed.get("containers", [])}

    def owner(self, container):
        address = eventually(lambda: self.owners()[container])
        return next(replica for replica in self.replicas if replica.address == address)

    def name_placed_on(self, replica):
        """That of a new container which belongs there."""
        for name in (uuid.uuid4().hex for _ in range(100)):
            Api(replica.address, name).CreateVariable(name="ballast", value=tensor(0))
            if self.owner(name) is replica:
                return name
        raise AssertionError("no container was placed there")

    def others(self, replica):
        return [other for other in self.running if other is not replica]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        stops = [(replica.stop(), replica) for replica in self.running]
        for status, replica in stops:
            assert status == 0, replica.log
        for replica in self.replicas:
            assert replica.process.returncode in (0, -signal.SIGKILL), replica.log


def move(bin_dir, folder, url, status=0):
    command = [bin_dir / "partitad", f"--move_from={folder}", f"--store={url}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result.stderr


def retried(call):
    """Until it gets past what a caller may see of a fault."""
    deadline = time.monotonic() + 90
    while True:
        try:
            return call()
        except grpc.RpcError as error:
            if not is_passing(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def is_passing(error):
    code = error.code().name
    # nginx resets the stream of a reply that its replica has not finished.
    is_reset = code == "INTERNAL" and "RST_STREAM" in error.details()
    return is_reset or code in ("UNAVAILABLE", "DEADLINE_EXCEEDED")


def count(api, **options):
    (total,) = run(api, "count", "n", 1, **options)
    return int(total)


def start_slow_commit(postgres, database, api, seconds):
    """Gives the future of a call to `count`, once its commit has begun to sleep in PostgreSQL."""
    postgres.sql(
        f"""CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS
              $$ BEGIN PERFORM pg_sleep({seconds}); RETURN NULL; END $$;
            CREATE TRIGGER linger AFTER INSERT ON partita_parts FOR EACH ROW
              WHEN (NEW.name = 'doomed') EXECUTE FUNCTION linger()""",
        database,
    )
    arguments = [{"variable": "n"}, {"tensor": tensor(100)}]
    call = api.start("Run", function="count", args=arguments, request_id="doomed")
    eventually(lambda: postgres.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    return call


def kill(replica):
    replica.process.kill()
    replica.process.wait()


@contextlib.contextmanager
def frozen(replica):
    replica.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        replica.process.send_signal(signal.SIGCONT)


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Nginx:
    """deploy/replicas/nginx.conf, with only its addresses and folders changed."""

    def __init__(self, replicas):
        port, self.rest_port = free_ports(2)
        self.address = f"127.0.0.1:{port}"
        self.target = f"grpc://{self.address}"
        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        text = Path("deploy/replicas/nginx.conf").read_text()
        for number, replica in enumerate(replicas, 1):
            text = text.replace(f"replica{number}:8500 resolve", replica.address)
            text = text.replace(f"replica{number}:8501 resolve", f"127.0.0.1:{replica.rest_port}")
        text = re.sub(r"(server replica\d|resolver ).*;", "", text)
        text = text.replace("listen 8500", f"listen {self.address}")
        text = text.replace("listen 8501", f"listen 127.0.0.1:{self.rest_port}")
        kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(text.replace("http {", "http {" + paths))
        settings = f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/log;"
        # Root must name a user that exists. Without a master process, nginx never becomes it.
        settings += "user root root;" if os.geteuid() == 0 else ""
        options = ["-e", folder / "log", "-c", folder / "nginx.conf", "-g", settings]
        self.process = subprocess.Popen(["nginx", *options])
        eventually(lambda: self.process.poll() is not None or is_open(port))
        assert self.process.poll() is None, (folder / "log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)
