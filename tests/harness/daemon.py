"""Starts the real daemon, and calls its native API as a stranger would: by reflection."""

import contextlib
import json
import re
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

import grpc
from google.protobuf import descriptor_pool, json_format, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

UNLIMITED = [("grpc.max_receive_message_length", -1)]


def simulated_gpus(bin_dir):
    """The flags that give a daemon two GPUs made of host threads."""
    return "--gpu=required", f"--gpu_module={Path(bin_dir).parent / 'tests/libsimulated_gpu.so'}"


def is_sanitized(bin_dir):
    return "PARTITA_SANITIZE:STRING=\n" not in (Path(bin_dir).parent / "CMakeCache.txt").read_text()


class Daemon:
    """Runs until `stop`. As a context manager, it must then exit cleanly."""

    def __init__(self, bin_dir, *flags, data_dir=None, **popen):
        self.bin_dir = Path(bin_dir)
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self.data_dir = data_dir or Path(self._folder.name, "data")
        command = [self.bin_dir / "partitad", "--listen=127.0.0.1:0", f"--data_dir={self.data_dir}"]
        # So that the tests mean the same on a machine that has one. A later flag overrides it.
        command.append("--gpu=off")
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, *flags], stderr=log, **popen)
        deadline = time.monotonic() + 60
        while not (found := re.search(r'listening on (\S+?)("})?\n', self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"exit {self.process.wait()}: {self.log}")
            time.sleep(0.005)
        self.address = found[1]
        self.target = f"grpc://{self.address}"

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.stop() == 0, self.log

    def cli(self, *words, stdin=None, env=None):
        command = [self.bin_dir / "partita", "--address", self.address, *map(str, words)]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=60, input=stdin, env=env
        )


class Native:
    """api.Run(function="f", args=[...]), with requests and replies as JSON."""

    def __init__(self, address, container="", service="partita.v1.Partita", token=None):
        self.container = container
        self.metadata = [("authorization", f"Bearer {token}")] if token else []
        self.channel, pool = self._connect(address)
        self._service = pool.FindServiceByName(service)

    def _connect(self, address):
        channel = grpc.insecure_channel(address, UNLIMITED)
        return channel, descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))

    def memory_in_use(self):
        return int(self.ListDevices()["devices"][0].get("memory_in_use_bytes", 0))

    def method_names(self):
        return list(self._service.methods_by_name)

    def start(self, name, /, timeout=60, **fields):
        """Gives the call's future."""
        stub, request = self.prepare(name, **fields)
        return stub.future(request, timeout, self.metadata)

    def message_types(self, name):
        """The classes of a method's request and reply."""
        method = self._service.methods_by_name[name]
        return [message_factory.GetMessageClass(t) for t in (method.input_type, method.output_type)]

    def prepare(self, name, /, **fields):
        """The method, and a request for it."""
        request_type, reply_type = self.message_types(name)
        request = request_type()
        if isinstance(getattr(request, "container", None), str):
            request.container = self.container
        json_format.ParseDict(fields, request)
        stub = self.channel.unary_unary(
            f"/{self._service.full_name}/{name}",
            request_serializer=request_type.SerializeToString,
            response_deserializer=reply_type.FromString,
        )
        return stub, request

    def __getattr__(self, name):
        def call(timeout=60, **fields):
            stub, request = self.prepare(name, **fields)
            return json_format.MessageToDict(
                stub(request, timeout, self.metadata), preserving_proto_field_name=True
            )

        return call


def fetch(port, path, body=None):
    """None until the port is open and ready."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError):
        return json.load(opener.open(f"http://127.0.0.1:{port}{path}", body, 60))
