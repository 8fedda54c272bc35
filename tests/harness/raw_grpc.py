"""A gRPC client that writes HTTP/2 frames itself, so that it can stop or stall anywhere."""

import contextlib
import socket
import struct


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


class RawGrpc(contextlib.AbstractContextManager):
    """Just enough HTTP/2 to misbehave."""

    def __init__(self, daemon):
        host, port = daemon.address.split(":")
        self.socket = socket.create_connection((host, port), 60)
        self._incoming = self.socket.makefile("rb")
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0))
        self._windows, self._initial = {0: 0}, 65535

    def __exit__(self, *_):
        self._incoming.close()
        self.socket.close()

    def open(self, stream, path, **more):
        headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "x"}
        headers |= {"content-type": "application/grpc", "te": "trailers"} | more
        block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in headers.items())
        self.socket.sendall(frame(1, 4, stream, block.encode()))
        self._windows[stream] = 0

    def send(self, stream, data, ends=False):
        for start in range(0, len(data), 16384):
            piece = data[start : start + 16384]
            while min(65535 + self._windows[0], self._initial + self._windows[stream]) < len(piece):
                self.receive()
            self.socket.sendall(frame(0, ends and start + 16384 >= len(data), stream, piece))
            for each in (0, stream):
                self._windows[each] -= len(piece)

    def receive(self, may_be_reset=False):
        """Gives the kind of the next frame, and its payload."""
        header = self._incoming.read(9)
        if not header:
            raise ConnectionResetError
        kind, flags, stream = struct.unpack(">BBI", header[3:])
        payload = self._incoming.read(int.from_bytes(header[:3]))
        if kind == 3 and not may_be_reset:
            raise ConnectionAbortedError
        if kind == 8:
            self._windows[stream] += int.from_bytes(payload)
        if kind in (4, 6) and not flags:
            settings = dict(struct.iter_unpack(">HI", payload)) if kind == 4 else {}
            self._initial = settings.get(4, self._initial)
            self.socket.sendall(frame(kind, 1, 0, payload if kind == 6 else b""))
        return kind, payload
