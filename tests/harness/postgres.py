"""A real PostgreSQL server on loopback, in a temporary folder.

`python -m tests.harness.postgres COMMAND...` runs a command with its URL in PARTITA_TEST_POSTGRES.
"""

import contextlib
import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def installation():
    """The conda environment on PATH that has it. The machine may have another PostgreSQL too."""
    for folder in map(Path, os.get_exec_path()):
        if (folder / "initdb").exists() and (folder.parent / "conda-meta").is_dir():
            return folder.parent
    raise RuntimeError("conda-forge's PostgreSQL is not on PATH; `./dev test` installs it")


def copy_installation(source, target):
    """For another user, who may not be able to enter the folder that it is in."""
    (record,) = source.glob("conda-meta/libpq-[0-9]*.json")
    names = json.loads(record.read_text())["files"]
    programs = [source / "bin/initdb", source / "bin/postgres"]
    files = {*programs, *(source / name for name in names if name.startswith(("lib", "share")))}
    files |= set(source.glob("share/zoneinfo/**/*"))
    needed = subprocess.check_output(["ldd", *programs], text=True)
    files |= {Path(os.path.normpath(path)) for path in re.findall(r"=> (/.+) \(0x", needed)}
    for path in files:
        if path.is_relative_to(source) and path.is_file():
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    # Conda has written its folder into the programs, with room to spare after each mention.
    mention = re.escape(bytes(source)) + rb"(/[a-z/]*\0)\0{64,}"
    for program in programs:
        moved = re.sub(
            mention,
            lambda old: (bytes(target) + old[1]).ljust(len(old[0]), b"\0"),
            program.read_bytes(),
        )
        (target / program.relative_to(source)).write_bytes(moved)
    subprocess.run(["chmod", "-R", "a+rX", target], check=True)


def unprivileged(folder):
    """Popen's options for a server that refuses to run as root, and that is to own the folder."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """It syncs its log as it would anywhere. Its user `partita` is no superuser.

    Given a primary, which must outlive it, it is that one's synchronous standby.
    """

    def __init__(self, primary=None):
        self._folder = tempfile.TemporaryDirectory(prefix="partita-postgres-")
        self.folder, self.prefix = Path(self._folder.name), installation()
        self._user = unprivileged(self.folder)
        (self.port,) = free_ports(1)
        self.process = None
        if primary:
            self.prefix = primary.prefix
            self.follow(primary)
            return
        if self._user:
            copy_installation(self.prefix, self.folder / "programs")
            self.prefix = self.folder / "programs"
        options = ["--username=postgres", "--auth=trust", "--no-sync", "--locale=C", "-EUTF8"]
        assert self._spawn("initdb", *options).wait() == 0, self.log
        self.start()
        self.sql("CREATE ROLE partita LOGIN")

    def _spawn(self, program, *arguments):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [self.prefix / "bin" / program, "-D", self.folder / "data", *arguments],
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"PATH": "/usr/bin:/bin"},
                **self._user,
            )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = [f"--port={self.port}", "--listen_addresses=127.0.0.1", "--shared_buffers=64MB"]
        self.process = self._spawn("postgres", *options, "--unix_socket_directories=")
        probe = [installation() / "bin/pg_isready", "--quiet", "--dbname", self.url()]
        deadline = time.monotonic() + 60
        while subprocess.run(probe).returncode != 0:
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.05)

    def stop(self, crash=False):
        """After a crash, it starts by replaying its log."""
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait(60)

    @contextlib.contextmanager
    def stopped(self, crash=False):
        self.stop(crash)
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers."""
        self.process.send_signal(signal.SIGSTOP)
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        try:
            for child in children:
                os.kill(int(child), signal.SIGSTOP)
            yield
        finally:
            for each in [*children, pid]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(each), signal.SIGCONT)

    def sql(self, text, url=None):
        """The rows, with a bar between their columns."""
        options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"]
        command = [installation() / "bin/psql", *options, "--dbname", url or self.url()]
        return subprocess.check_output(command, input=text, text=True, timeout=60).splitlines()

    def _await(self, query, value):
        deadline = time.monotonic() + 60
        while self.sql(query) != [value]:
            assert time.monotonic() < deadline, self.log
            time.sleep(0.05)

    def configure(self, **settings):
        """For open connections too."""
        for name, value in settings.items():
            self.sql(f"ALTER SYSTEM SET {name} = '{value}'; SELECT pg_reload_conf()")
            self._await(f"SHOW {name}", value)

    def follow(self, primary):
        """It must be stopped, and starts as a synchronous standby with a new copy of the data."""
        data = self.folder / "data"
        shutil.rmtree(data, ignore_errors=True)
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        command = [installation() / "bin/pg_basebackup", *options, "--pgdata", data]
        subprocess.run([*command, "--dbname", primary.url()], check=True, timeout=120)
        unprivileged(data)
        self.start()
        primary.configure(synchronous_standby_names="*")
        primary._await("SELECT sync_state FROM pg_stat_replication", "sync")

    def promote(self):
        assert self.sql("SELECT pg_promote()") == ["t"], self.log

    def new_database(self):
        name = f"db_{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {name} OWNER partita")
        return self.url(name, "partita")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        self._folder.cleanup()


if __name__ == "__main__":
    with Postgres() as server:
        environment = os.environ | {"PARTITA_TEST_POSTGRES": server.new_database()}
        sys.exit(subprocess.run(sys.argv[1:], env=environment).returncode)
