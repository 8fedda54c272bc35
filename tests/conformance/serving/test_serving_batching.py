"""Batching changes no answer. Here a batch waits until it is full, so its members are known."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf

from tests.harness.serving import (
    TIMEOUT,
    Server,
    eventually,
    export,
    export_scaler,
    predict_request,
    write_config,
)

ROWS = [1, 2, 1, 4]
WEIGHTS = np.random.default_rng(0).standard_normal((6, 6)).astype("f")


def count(x):
    return tf.shape(x)[0]


def recur(x):
    def step(state, column):
        return tf.tanh(state + column @ WEIGHTS)

    return tf.transpose(
        tf.scan(step, tf.transpose(x, [1, 0, 2]), tf.zeros([count(x), 6])), [1, 0, 2]
    )


# Each takes [rows, 4, 6].
APART = {
    "dense": lambda x: tf.nn.softmax(tf.nn.relu(x @ WEIGHTS + 1)),
    "flattened": lambda x: tf.reshape(tf.reshape(x, [-1, 6]) @ WEIGHTS, [count(x), 24]),
    "tensordot": lambda x: tf.tensordot(x, WEIGHTS, 1),
    "attention": lambda x: tf.nn.softmax(tf.einsum("bid,bjd->bij", x, x)) @ x,
    "normalized": lambda x: tf.nn.batch_normalization(
        x, *tf.nn.moments(x, [2], keepdims=True), 0, 1, 1e-3
    ),
    "image": lambda x: tf.nn.max_pool2d(
        tf.nn.conv2d(x[..., None], WEIGHTS[:3, :3, None, None], 1, "SAME"), 2, 2, "SAME"
    ),
    "embedded": lambda x: tf.gather(WEIGHTS, tf.argmax(x, 2)),
    "moved": lambda x: tf.concat([x[:, 1:], tf.reverse(x, [1]), tf.ones([count(x), 1, 6])], 1),
    "recurrent": recur,
    "best": lambda x: tf.cumsum(tf.math.top_k(x, 2).values, 1),
}
MIXING = {
    "centred": lambda x: x - tf.reduce_mean(x, 0),
    "across": lambda x: tf.transpose(tf.nn.softmax(tf.transpose(x))),
    "running": lambda x: tf.cumsum(x),
    "reversed": lambda x: tf.reverse(x, [-3]),
    "backwards": lambda x: x[::-1],
    "rolled": lambda x: tf.roll(x, 1, 0),
    "shifted": lambda x: tf.concat([x[1:], x[:1]], 0),
    "counted": lambda x: x / tf.cast(count(x), x.dtype),
    "sized": lambda x: x * tf.cast(tf.size(x), x.dtype),
    "numbered": lambda x: x + tf.cast(tf.range(count(x)), x.dtype)[:, None, None],
    "filled": lambda x: x + tf.cast(tf.fill(tf.shape(x), count(x)), x.dtype),
    "branching": lambda x: tf.cond(count(x) > 4, lambda: x, lambda: -x),
    "repeated": lambda x: tf.while_loop(
        lambda i, y: i > 0, lambda i, y: (i - 1, y + 1), (count(x), x)
    )[1],
    "cropped": lambda x: tf.reduce_sum(x[:, : count(x)], 1),
    "gram": lambda x: tf.reduce_sum(tf.matmul(x[:, 0], x[:, 0], transpose_b=True), 1),
    "summed": lambda x: tf.einsum("aij,bij->ai", x, x),
    "scrambled": lambda x: tf.transpose(tf.reshape(x, [24, -1])),
    "picked": lambda x: tf.gather(x, tf.zeros([count(x)], tf.int32)),
    "smoothed": lambda x: tf.nn.avg_pool2d(x[None], [3, 1], 1, "SAME")[0],
    "squeezed": lambda x: tf.reduce_sum(tf.squeeze(x), 1),
    "scanned": lambda x: tf.scan(lambda total, row: total + row, x),
    "trained": lambda x: tf.compat.v1.nn.fused_batch_norm(x[:, None], [1.0] * 6, [0.0] * 6)[0],
    "noisy": lambda x: x + tf.random.stateless_uniform(tf.shape(x), [1, 2]),
}


@pytest.fixture(scope="module")
def server(bin_dir, tmp_path_factory):
    root = tmp_path_factory.mktemp("batching")
    spec, total = tf.TensorSpec([None, 4, 6], name="x"), tf.Variable(0.0)
    functions = APART | MIXING | {"stateful": lambda x: x * total.assign_add(1)}
    export(
        root / "m/1",
        [total],
        lookup=(lambda x: {"y": tf.gather(WEIGHTS, x)}, tf.TensorSpec([None, None], tf.int32, "x")),
        **{name: (lambda x, f=f: {"y": f(x)}, spec) for name, f in functions.items()},
    )
    (root / "m/1/batching_params.pbtxt").write_text(
        f"max_batch_size {{ value: {sum(ROWS)} }} batch_timeout_micros {{ value: 20000000 }}"
    )
    (root / "monitoring").write_text("prometheus_config { enable: true path: '/metrics' }")
    flags = [
        "--enable_batching",
        "--enable_per_model_batching_parameters",
        f"--monitoring_config_file={root}/monitoring",
    ]
    with Server(bin_dir, "--model_name=m", f"--model_base_path={root}/m", *flags) as running:
        yield running


def together(server, signature, inputs, timeout=TIMEOUT):
    calls = [
        server.predictions.Predict.future(predict_request("m", {"x": x}, signature), timeout)
        for x in inputs
    ]
    return [call.exception() or tf.make_ndarray(call.result().outputs["y"]) for call in calls]


def batched_requests(server, signature):
    pattern = rf'partita_signature_batch_rows_count{{model="m",signature="{signature}"}} (\d+)'
    found = re.search(pattern, server.http("/metrics")[1])
    return int(found[1]) if found else 0


@pytest.mark.parametrize("name", APART | MIXING)
def test_each_request_gets_its_own_answer(server, name):
    rng = np.random.default_rng(1)
    # The first is a whole batch, and settles whether its shape may be batched.
    for sizes in ([sum(ROWS)], ROWS):
        inputs = [rng.standard_normal((rows, 4, 6), np.float32) for rows in sizes]
        for x, y in zip(inputs, together(server, name, inputs), strict=True):
            np.testing.assert_allclose(
                y, (APART | MIXING)[name](tf.constant(x)), atol=1e-4, strict=True
            )
    assert batched_requests(server, name) == (1 + len(ROWS) if name in APART else 0), server.log
    assert (f"'{name}' runs without batching" in server.log) == (name in MIXING)


def test_what_changes_state_runs_singly(server):
    results = together(server, "stateful", [np.ones((1, 4, 6), "f")] * 8)
    assert sorted(y[0, 0, 0] for y in results) == list(range(1, 9))


def test_shapes_are_kept_apart_and_a_bad_request_fails_alone(server):
    for length in (2, 3):
        together(server, "lookup", [np.zeros((8, length), "i")])
    inputs = [np.full((2, length), row, "i") for row in range(4) for length in (2, 3)]
    inputs[2][1, 1] = 99
    for index, (x, y) in enumerate(zip(inputs, together(server, "lookup", inputs), strict=True)):
        if index == 2:
            assert (y.code(), "99" in y.details()) == (grpc.StatusCode.INVALID_ARGUMENT, True)
        else:
            np.testing.assert_array_equal(y, WEIGHTS[x])
    assert batched_requests(server, "lookup") == 2 + 4


def test_a_request_gives_up_at_its_deadline_and_a_large_one_does_not_wait(server):
    (late,) = together(server, "dense", [np.ones((1, 4, 6), "f")], timeout=0.2)
    assert late.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    (large,) = together(server, "dense", [np.ones((9, 4, 6), "f")], timeout=15)
    assert large.shape == (9, 4, 6)


def test_requests_outlast_the_one_that_opened_their_batch(server):
    inputs = np.random.default_rng(2).standard_normal((8, 1, 4, 6), np.float32)
    together(server, "flattened", [inputs[:, 0]])
    before = batched_requests(server, "flattened")

    def start(x):
        request = predict_request("m", {"x": x}, "flattened")
        return server.predictions.Predict.future(request, TIMEOUT)

    # The pauses only make the order likely. Any order must give these answers.
    opener = start(inputs[0])
    time.sleep(0.2)
    calls = [start(x) for x in inputs[:3]]
    time.sleep(0.2)
    opener.cancel()
    cancelled = 'request_count{model_name="m",status="CANCELLED"}'
    eventually(lambda: cancelled in server.http("/metrics")[1])
    calls += [start(x) for x in inputs[3:]]
    for x, call in zip(inputs, calls, strict=True):
        y = tf.make_ndarray(call.result().outputs["y"])
        np.testing.assert_allclose(y, APART["flattened"](x), atol=1e-4, strict=True)
    assert batched_requests(server, "flattened") == before + 8


def test_rest_and_grpc_requests_share_a_batch(server):
    inputs = np.random.default_rng(3).standard_normal((4, 2, 4, 6), np.float32)
    together(server, "tensordot", [inputs.reshape(8, 4, 6)])
    before = batched_requests(server, "tensordot")

    def over_rest(x):
        body = {"signature_name": "tensordot", "inputs": x.tolist()}
        return server.http("/v1/models/m:predict", body)[1]["outputs"]

    with ThreadPoolExecutor() as pool:
        rest = pool.map(over_rest, inputs[:2])
        results = [*together(server, "tensordot", inputs[2:]), *rest]
    np.testing.assert_allclose(results, inputs[[2, 3, 0, 1]] @ WEIGHTS, atol=1e-4)
    assert batched_requests(server, "tensordot") == before + 4


def rows_batched(server, model, rows):
    """Sends one request, and says whether it went through a batch."""
    series = f'partita_signature_batch_rows_count{{model="{model}",signature="serving_default"}}'
    before = server.metrics().get(series, 0)
    assert list(server.predict(model, {"x": np.ones(rows, "f")})["y"]) == [2] * rows
    return server.metrics().get(series, 0) > before


def test_a_version_has_its_own_parameters_or_the_daemons_and_never_a_mix(bin_dir, tmp_path):
    files = {
        "empty": "",
        "small": "max_batch_size { value: 3 } num_batch_threads { value: 0 }",
        "unsorted": "max_batch_size { value: 8 } allowed_batch_sizes: [4, 0, 2, 8]",
        "unlimited": "max_batch_size { value: -1 } max_enqueued_batches { value: -1 }",
        "patient": f"max_batch_size {{ value: 4 }} batch_timeout_micros {{ value: {2**63 - 1} }}",
        "bad": "max_batch_size { value: 0 }",
    }
    export_scaler(tmp_path / "none/1", 2)
    for name, text in files.items():
        folder = shutil.copytree(tmp_path / "none/1", tmp_path / name / "1")
        (folder / "batching_params.pbtxt").write_text(text)
    config = write_config(tmp_path / "config", **{m: [tmp_path / m] for m in ["none", *files]})
    (tmp_path / "all").write_text("max_batch_size { value: 2 }")
    flags = [config, "--enable_batching", f"--batching_parameters_file={tmp_path}/all"]
    with Server(bin_dir, *flags, "--enable_per_model_batching_parameters") as server:
        assert "at least 1" in server.states("bad")[1]
        assert not rows_batched(server, "none", 2)
        assert [rows_batched(server, "small", rows) for rows in (3, 4)] == [True, False]
        for name in ("empty", "unsorted", "unlimited", "patient"):
            assert rows_batched(server, name, 4), name
    with Server(bin_dir, *flags) as server:
        for name in ("none", "small", "bad"):
            assert [rows_batched(server, name, rows) for rows in (2, 3)] == [True, False]
