"""Stands between a replica and PostgreSQL, as a network that fails."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, postgres):
        self._port, self._own = postgres.port, socket.create_server(("127.0.0.1", 0))
        self._is_open = threading.Event()
        self._is_open.set()
        self._trigger, self.swallowed = None, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, database):
        return database.replace(f":{self._port}/", f":{self._own.getsockname()[1]}/")

    def swallow_commit_after(self, trigger):
        """The next transaction that sends these bytes commits, and its client is never told."""
        self._trigger = trigger

    @contextlib.contextmanager
    def cut(self):
        """Connections stay open, and nothing passes."""
        self._is_open.clear()
        try:
            yield
        finally:
            self._is_open.set()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._own.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._port))
                doomed = threading.Event()
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = (*ends, ends[0] is client, doomed)
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()

    def _pump(self, source, sink, is_request, doomed):
        with source, contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and self._is_open.wait():
                if is_request and (trigger := self._trigger) and trigger in data:
                    self._trigger = None
                    doomed.set()
                if not is_request and doomed.is_set() and b"COMMIT\0" in data:
                    self.swallowed += 1
                    break
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._own.shutdown(socket.SHUT_RDWR)
        self._own.close()
