"""Batching, JSON, and swapping versions under traffic."""

import http.client
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.harness.daemon import Native
from tests.harness.processes import memory_bytes, resident_at_rest
from tests.harness.serving import Server, export, predict_request, reload, traffic

from .load import compare
from .models import make_model, normal, perceptron, save, served

PREDICT = "/tensorflow.serving.PredictionService/Predict"
# Full batches of half the callers, so that one fills while another runs.
TUNED_BATCHING = """
max_batch_size { value: 16 }
batch_timeout_micros { value: 2000 }
num_batch_threads { value: 2 }
"""


def batching(bin_dir, folder):
    network = perceptron(512, [1600, 1600, 400], 10)
    model = served(network, normal(1, 512))
    inputs = model.draw(np.random.default_rng(0))
    save(model, inputs, str(folder / "1"))
    print(f"32 callers of one row each, on {network.count_params() / 1e6:.1f} million weights:")
    flags = ["--model_name=m", f"--model_base_path={folder}"]
    request = predict_request("m", inputs).SerializeToString()
    (folder / "batching.config").write_text(TUNED_BATCHING)
    tuning = f"--batching_parameters_file={folder}/batching.config"
    with (
        Server(bin_dir, *flags) as off,
        Server(bin_dir, *flags, "--enable_batching") as on,
        Server(bin_dir, *flags, "--enable_batching", tuning) as tuned,
    ):
        servers = {"no batching": off, "batching": on, "tuned batching": tuned}
        loads = {name: (server, PREDICT, request, 32) for name, server in servers.items()}
        without, *rates = (rate.calls_per_second for rate in compare(bin_dir, loads))
    print(f"  {rates[0] / without:.2f}x the calls, and {rates[1] / without:.2f}x when tuned")


def parsing(bin_dir, folder):
    spec = tf.TensorSpec(None, name="x")
    export(folder / "1", serving_default=(lambda x: {"y": tf.size(x)}, spec))
    values = np.random.default_rng(0).standard_normal((1000, 1000), np.float32)
    forms = {
        "floats of 17 digits": values.tolist(),
        "floats of 4 digits": values.astype(float).round(3).tolist(),
        "integers to 255": (values * 1e4 % 256).astype(int).tolist(),
    }
    print("A REST call with a million numbers, from sending to the reply:")
    with Server(bin_dir, "--model_name=m", f"--model_base_path={folder}") as server:
        connection = http.client.HTTPConnection("127.0.0.1", server.rest_port)
        for name, numbers in forms.items():
            body, seconds = json.dumps({"inputs": numbers}).encode(), []
            for _ in range(9):
                start = time.perf_counter()
                connection.request("POST", "/v1/models/m:predict", body)
                reply = json.load(connection.getresponse())
                seconds.append(time.perf_counter() - start)
                if reply != {"outputs": values.size}:
                    raise RuntimeError(reply)
            start = time.perf_counter()
            json.loads(body)
            python = time.perf_counter() - start
            ours = np.median(seconds)
            rate = len(body) / ours / 1e6
            print(f"  {name:21}{rate:5.0f} MB/s, {python / ours:.1f}x Python's json.loads")


def swapping(bin_dir, folder, cycles=30):
    model = make_model("resnet50")
    inputs = model.draw(np.random.default_rng(0))
    save(model, inputs, str(folder / "m/1"))
    (folder / "m/2").symlink_to("1")
    readings, calls = [], []

    def swap(cycle):
        policy = f"model_version_policy {{ specific {{ versions: {1 + cycle % 2} }} }}"
        reload(server, folder / "config", m=[folder / "m", policy])

    def call():
        calls.append(server.predict("m", inputs)["y"].argmax())
        return calls[-1]

    with Server(bin_dir) as server:
        empty = memory_bytes(server.process, "VmRSS")
        swap(0)
        for cycle in range(1, cycles + 1):
            with traffic(call, callers=2) as answers:
                swap(cycle)
                enough = len(calls) + 8
                while len(calls) < enough and server.process.poll() is None:
                    time.sleep(0.01)
            if len(answers) != 1:
                raise RuntimeError(f"the answers differ: {answers}")
            if cycle in (1, cycles):
                resident = resident_at_rest(server.process)
                readings.append((resident, Native(server.address).memory_in_use()))
        reload(server, folder / "config")
        unloaded = resident_at_rest(server.process)
    first, last = np.divide(readings, 1e6)
    print(f"{cycles} swaps of resnet50 under traffic: {len(calls)} calls, and none failed")
    growth = last[0] / first[0]
    print(f"  resident: {first[0]:.0f} MB after the first, {last[0]:.0f} after all: {growth:.2f}x")
    print(f"  tensors: {first[1]:.0f} and {last[1]:.0f} MB")
    print(f"  with no model: {empty / 1e6:.0f} MB before, {unloaded / 1e6:.0f} after")


def main(bin_dir):
    for benchmark in (batching, parsing, swapping):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(bin_dir, Path(folder))
