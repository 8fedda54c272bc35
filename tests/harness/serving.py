"""Starts the daemon as TensorFlow Serving is started, and talks to it as that one's users do."""

import concurrent.futures
import contextlib
import http.client
import json
import threading
import time

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import (
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from .daemon import UNLIMITED, Daemon
from .postgres import free_ports

TIMEOUT = 120
CLASSIFIER = ["--model_name=classifier", "--model_base_path=examples/models/classifier"]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return result


def export(folder, parts=(), **signatures):
    """Each signature is a function and the specs of its inputs."""
    traced = {
        name: tf.function(function).get_concrete_function(*specs)
        for name, (function, *specs) in signatures.items()
    }
    tf.saved_model.save(tf.train.Checkpoint(parts=list(parts)), str(folder), traced)
    return folder


def export_scaler(folder, factor):
    scale = tf.Variable(float(factor), name="scale")
    spec = tf.TensorSpec([None], name="x")
    return export(folder, [scale], serving_default=(lambda x: {"y": x * scale}, spec))


def export_counter(folder):
    count = tf.Variable(0.0, name="count")
    spec = tf.TensorSpec([None], name="x")
    export(folder, [count], serving_default=(lambda x: {"y": count.assign_add(x[0])[None]}, spec))


def export_unloadable(folder):
    """Its signature needs the op Novelty."""
    export(folder, serving_default=(lambda x: {"y": tf.sin(x)}, tf.TensorSpec([None], name="x")))
    path = folder / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    for function in saved.meta_graphs[0].graph_def.library.function:
        for node in function.node_def:
            node.op = "Novelty" if node.op == "Sin" else node.op
    path.write_bytes(saved.SerializeToString())


def predict_request(model, inputs, signature="", version=None, label=None):
    request = predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": signature})
    if version is not None:
        request.model_spec.version.value = version
    if label is not None:
        request.model_spec.version_label = label
    for name, value in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return request


def write_config(path, **models):
    """Each model is its base path and any more text."""
    entries = [
        f'config {{ name: "{name}" base_path: "{base}" '
        f'model_platform: "tensorflow" {"".join(more)} }}'
        for name, (base, *more) in models.items()
    ]
    draft = path.with_suffix(".draft")
    draft.write_text(f"model_config_list {{ {' '.join(entries)} }}")
    draft.rename(path)
    return f"--model_config_file={path}"


class Clients:
    """Those of the serving APIs, for a daemon or a proxy."""

    def __init__(self, address, rest_port=None):
        self.rest_port = rest_port
        channel = grpc.insecure_channel(address, UNLIMITED)
        self.predictions = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        self.models = model_service_pb2_grpc.ModelServiceStub(channel)

    def predict(self, model, inputs, **choice):
        reply = self.predictions.Predict(predict_request(model, inputs, **choice), TIMEOUT)
        return {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}

    def factor(self, model, **choice):
        """That of a model from `export_scaler`."""
        return self.predict(model, {"x": np.float32([1])}, **choice)["y"][0]

    def http(self, path, body=None, headers=None, method=None):
        """The status and the JSON of a reply. A body that is not text or bytes is sent as JSON."""
        if isinstance(body, dict | list):
            body = json.dumps(body)
        connection = http.client.HTTPConnection("127.0.0.1", self.rest_port, TIMEOUT)
        try:
            connection.request(
                method or ("GET" if body is None else "POST"), path, body, headers or {}
            )
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            connection.close()
        is_json = text and reply.headers["Content-Type"] == "application/json"
        return reply.status, json.loads(text) if is_json else text

    def metrics(self, headers=None):
        """By the series' name and labels."""
        status, text = self.http("/metrics", headers=headers)
        assert status == 200, text
        pairs = (line.rsplit(" ", 1) for line in text.split("\n") if line and line[0] != "#")
        return {series: float(value) for series, value in pairs}

    def post(self, route, body):
        status, reply = self.http(f"/v1/models/{route}", body)
        assert status == 200, reply
        return reply

    def states(self, model):
        """By version, its state, or why it was refused."""
        _, reply = self.http(f"/v1/models/{model}")
        return {
            int(entry["version"]): entry["status"]["error_message"] or entry["state"]
            for entry in reply.get("model_version_status", [])
        }


class Server(Daemon, Clients):
    """A daemon on loopback that also has the REST API."""

    def __init__(self, bin_dir, *flags, rest_port=None, **options):
        rest_port = rest_port or free_ports(1)[0]
        Daemon.__init__(self, bin_dir, f"--rest_api_port={rest_port}", *flags, **options)
        Clients.__init__(self, self.address, rest_port)


def reload(server, path, **models):
    write_config(path, **models)
    request = model_management_pb2.ReloadConfigRequest()
    text_format.Parse(path.read_text(), request.config)
    assert server.models.HandleReloadConfigRequest(request, TIMEOUT).status.error_code == 0


@contextlib.contextmanager
def traffic(call, callers=3):
    """Gives the set of the calls' results. Any failure is raised at the end."""
    results, stop = set(), threading.Event()

    def work():
        while not stop.is_set():
            results.add(call())

    with concurrent.futures.ThreadPoolExecutor(callers) as pool:
        workers = [pool.submit(work) for _ in range(callers)]
        try:
            yield results
        finally:
            stop.set()
        for worker in workers:
            worker.result()


def refusal(method, request):
    """The code and the message with which a gRPC method fails."""
    with pytest.raises(grpc.RpcError) as error:
        method(request, TIMEOUT)
    return error.value.code(), error.value.details()
