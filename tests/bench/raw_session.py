"""Sessions whose requests are encoded once, so that a timed call costs its client little."""

import functools

import grpc
import tensorflow as tf

from tests.harness.daemon import UNLIMITED, Native

SERVICE = "tensorflow.MasterService"
SETUP_SECONDS = 600


@functools.cache
def message_types(address):
    service = Native(address, service=SERVICE)
    return {
        name: service.message_types(name) for name in ("CreateSession", "RunStep", "CloseSession")
    }


class Master:
    """Partita, or TensorFlow's server."""

    def __init__(self, target, daemon):
        """TensorFlow's Python package lacks the service's messages, so `daemon` supplies them."""
        self._channel = grpc.insecure_channel(target.removeprefix("grpc://"), UNLIMITED)
        self._types = message_types(daemon.address)

    def request(self, method, **fields):
        return self._types[method][0](**fields)

    def parse_reply(self, method, data):
        return self._types[method][1].FromString(data)

    def bind(self, method, request):
        """A function that sends the request, and gives the bytes of the reply."""
        stub = self._channel.unary_unary(f"/{SERVICE}/{method}")
        return functools.partial(stub, request.SerializeToString())

    def opener(self, graph_def):
        """A function that opens a session with state of its own."""
        request = self.request("CreateSession", config={"isolate_session_state": True})
        request.graph_def.ParseFromString(graph_def.SerializeToString())
        create = self.bind("CreateSession", request)

        def open_session():
            reply = create(timeout=SETUP_SECONDS, wait_for_ready=True)
            return RawSession(self, self.parse_reply("CreateSession", reply).session_handle)

        return open_session

    def open(self, graph_def):
        return self.opener(graph_def)()


class RawSession:
    def __init__(self, master, handle):
        self._master, self._handle = master, handle

    def __enter__(self):
        return self

    def __exit__(self, *_):
        request = self._master.request("CloseSession", session_handle=self._handle)
        self._master.bind("CloseSession", request)(timeout=SETUP_SECONDS)

    def step(self, feed, fetches=(), targets=()):
        """A function that runs the step, and gives the bytes of the reply."""
        request = self._master.request(
            "RunStep", session_handle=self._handle, fetch=fetches, target=targets
        )
        for name, value in feed.items():
            encoded = tf.make_tensor_proto(value).SerializeToString()
            request.feed.add(name=name).tensor.ParseFromString(encoded)
        return self._master.bind("RunStep", request)

    def arrays(self, reply):
        """By the name that was fetched."""
        return {
            named.name: tf.io.parse_tensor(
                named.tensor.SerializeToString(), tf.as_dtype(named.tensor.dtype)
            ).numpy()
            for named in self._master.parse_reply("RunStep", reply).tensor
        }


def empty_call(master, arrays, stack):
    """A function that sends the arrays, and runs nothing. `stack` closes its session."""
    with tf.Graph().as_default() as graph:
        feed = {tf.compat.v1.placeholder(tf.as_dtype(x.dtype)).name: x for x in arrays}
        idle = tf.no_op()
    return stack.enter_context(master.open(graph.as_graph_def())).step(feed, targets=[idle.name])
