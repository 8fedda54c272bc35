"""TensorFlow Serving's REST API and the HTTP beneath it, through plain requests and curl."""

import base64
import gzip
import json
import socket
import subprocess

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.serving import TIMEOUT, predict_request, refusal


def test_rows_and_columns_of_several_tensors(server):
    rows = [{"a": [1, 2], "b": "x"}, {"b": {"b64": "/w=="}, "a": [3, 4.5]}]
    expected = [{"sum": 3.0, "b_bytes": {"b64": "eA=="}}, {"sum": 7.5, "b_bytes": {"b64": "/w=="}}]
    assert server.post("echo:predict", {"other": [{"a": None}], "instances": rows}) == {
        "predictions": expected
    }
    columns = {key: [row[key] for row in rows] for key in "ab"}
    outputs = {key: [row[key] for row in expected] for key in ("sum", "b_bytes")}
    assert server.post("echo:predict", {"inputs": columns}) == {"outputs": outputs}
    for given, returned in [(1.5, 1.5), ([], []), ([[], []], [[], []]), ({"x": [[1]]}, [[1.0]])]:
        assert server.post("echo:predict", {"signature_name": "float32", "inputs": given}) == {
            "outputs": returned
        }
    binary = {"signature_name": "string", "inputs": {"b64": "/w=="}}
    assert server.post("echo:predict", binary) == {"outputs": {"b64": "/w=="}}


def test_curl_sends_a_jpeg(server, tmp_path):
    noise = np.random.default_rng(0).integers(-40, 40, (200, 200, 3))
    jpeg = tf.io.encode_jpeg(np.uint8(noise + np.array([200, 120, 50]))).numpy()
    body = tmp_path / "body.json"
    body.write_text(json.dumps({"instances": [{"b64": base64.b64encode(jpeg).decode()}]}))
    expected = tf.reduce_mean(tf.image.resize(tf.io.decode_jpeg(jpeg, 3), [8, 8]), [0, 1])
    url = f"http://127.0.0.1:{server.rest_port}/v1/models/image:predict"
    for header in ("Accept: */*", "Expect: 100-continue", "Transfer-Encoding: chunked"):
        command = ["curl", "--silent", "--fail", "--noproxy", "*", "--expect100-timeout", "100"]
        reply = subprocess.check_output([*command, "-H", header, "-d", f"@{body}", url], timeout=60)
        np.testing.assert_allclose(json.loads(reply)["predictions"], [expected], atol=0.01)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "JSON Parse error"),
        ("[1]", "must be an object"),
        ("7", "must be an object"),
        ("{}", "Missing 'inputs' or 'instances' key"),
        ('{"instances": []}', "No values"),
        ('{"instances": 1}', "list/array"),
        ('{"instances": {"a": 1}}', "list/array"),
        ('{"instances": [1], "inputs": [1]}', "only one"),
        ('{"signature_name": 1, "inputs": 1}', "must be a string"),
        ('{"signature_name": ["x"], "inputs": 1}', "must be a string"),
        ('{"instances": [[1, 2]]}', "2 inputs"),
        ('{"inputs": {"a": [[1, 2], [3]], "b": []}}', "input 'a': its lists are ragged near [1]"),
        ('{"inputs": {"a": [[1, 2], 3], "b": []}}', "input 'a': its lists are ragged"),
        ('{"inputs": {"a": [[], [[]]], "b": []}}', "input 'a': its lists are ragged"),
        (
            '{"instances": [{"a": [1, 2], "b": ""}, {"a": [1], "b": ""}]}',
            "input 'a': its lists are ragged",
        ),
        (
            '{"instances": [{"a": [1, 2], "b": ""}, {"a": [1, 2]}]}',
            "element: 1 of 'instances' list: input 'b' is missing",
        ),
        (
            '{"instances": [{"a": [1, 2]}, {"a": [1, 2], "b": ""}]}',
            "element: 0 of 'instances' list: input 'b' is missing",
        ),
        ('{"instances": [{"a": [1, 2], "a": [1, 2]}]}', "input 'a': it is given twice"),
        ('{"instances": [{"a": [1, 2], "b": ""}, [1]]}', "mixes"),
        ('{"signature_name": "total", "instances": [[1], {"a": [1, 2]}]}', "mixes"),
        ('{"instances": [{"a": [1, 2], "b": "", "c": 1}]}', "does not have named input: c"),
        ('{"inputs": {"a": [[1, 2]]}}', "Missing named input: b"),
        ('{"inputs": {"a": [[1, "2"]], "b": []}}', "input 'a': element 1 is a string"),
        ('{"inputs": {"a": [[1, null]], "b": []}}', "input 'a': element 1 is null"),
        (
            '{"inputs": {"a": [], "b": [1]}}',
            "input 'b': element 0 is 1, which is not of expected type: string",
        ),
        ('{"inputs": {"a": [], "b": [{"b64": "?"}]}}', "input 'b': a \"b64\" string is not base64"),
        ('{"inputs": {"a": [], "b": [{"b64": 1}]}}', "input 'b'"),
        ('{"inputs": {"a": [], "b": [{"b64": "", "c": ""}]}}', "input 'b'"),
        ('{"inputs": {"a": [], "b": [{}]}}', "input 'b'"),
        ('{"signature_name": "string", "inputs": [{"a": 1}]}', "b64"),
        ('{"inputs": {"a": ' + "[" * 100_000, "JSON Parse error: Invalid value. at offset: 100017"),
        ('{"signature_name": "int8", "inputs": [1, 128]}', "input 'x': element 1 is 128"),
        ('{"signature_name": "int64", "inputs": [1.5]}', "input 'x': element 0 is the float 1.5"),
        ('{"signature_name": "int64", "inputs": [[1], 2]}', "input 'x': its lists are ragged"),
        ('{"signature_name": "total", "instances": [[1, 2]]}', "output 'y' has shape []"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_json(server, body, words):
    status, reply = server.http("/v1/models/echo:predict", body)
    assert status == 400
    assert words in reply["error"]


@pytest.mark.parametrize(
    "body",
    [
        "[",
        "[]",
        "{}",
        '{"examples": []}',
        '{"examples": [1]}',
        '{"examples": [{"x": [1.5, "a"]}]}',
        '{"examples": [{"x": [[1]]}]}',
        '{"examples": [{"x": 18446744073709551615}]}',
        "[" * 100_000,
    ],
    ids=lambda value: value[:40],
)
def test_bad_examples(server, body):
    body = body.replace("{", '{"signature_name": "regress", ', 1)
    assert server.http("/v1/models/old:regress", body)[0] == 400


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_an_editor_saved_it(server, encoding):
    assert server.post("scale:predict", '{"inputs":\r\n[2]}\r\n'.encode(encoding)) == {
        "outputs": [4]
    }


def test_utf16_without_a_byte_order_mark_is_refused_with_the_cause(server):
    status, reply = server.http("/v1/models/scale:predict", '{"inputs": [2]}'.encode("utf-16-le"))
    assert status == 400 and "byte order mark" in reply["error"]


def test_statuses_and_limits_of_http(server):
    route, large = "/v1/models/scale:predict", b'{"inputs": [' + b"1, " * 3_000_000 + b"1]}"
    packed = {"Content-Encoding": "gzip"}
    assert server.http(route, gzip.compress(b'{"inputs": [2]}'), packed) == (200, {"outputs": [4]})
    assert server.http(route, gzip.compress(b'{"inputs": [2]}')[:-9], packed)[0] == 400
    for body, headers in [(large, {}), (gzip.compress(large), packed), (iter([large]), {})]:
        status, reply = server.http(route, body, headers)
        assert (status, "larger than 1 MiB" in reply["error"]) == (413, True)
    paths = ["/v1/models/absent", "/v1/models/scale/versions/9", route, "/absent", "/v1/models/%"]
    assert [server.http(path)[0] for path in paths] == [404, 404, 400, 404, 404]
    assert server.http("/healthz") == server.http("/readyz") == (200, {"status": "ok"})
    assert (
        server.http("/healthz", method="HEAD") == server.http(route, method="OPTIONS") == (200, "")
    )
    endless = {"signature_name": "forever", "inputs": [[1, 2]]}
    assert server.http("/v1/models/echo:predict", endless)[0] == 504


def test_requests_that_come_together_or_in_pieces(server):
    def request(number):
        return (
            b'POST /v1/models/scale:predict HTTP/1.1\r\nContent-Length: 14\r\n\r\n{"inputs":[%d]}'
            % number
        )

    with socket.create_connection(("127.0.0.1", server.rest_port), TIMEOUT) as connection:
        connection.sendall(request(1) + request(2))
        for byte in request(3) + b"nonsense\r\n\r\n":
            connection.sendall(bytes([byte]))
        replies = connection.makefile("rb").read().decode().split("HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in replies] == ["200", "200", "200", "400"]
    assert [json.loads(reply.partition("\r\n\r\n")[2]) for reply in replies[:3]] == [
        {"outputs": [value]} for value in (2, 4, 6)
    ]
    assert "Access-Control-Allow-Origin: *" in replies[0]


def test_a_model_reads_only_its_own_files(server, root):
    def read(path):
        return server.http(
            "/v1/models/echo:predict", {"signature_name": "read", "inputs": [str(path)]}
        )[0]

    assert read(root / "echo/1/fingerprint.pb") == 200
    assert read(root / "config") == read(root / "echo/1/../../config") == 403


def test_metrics(server):
    def metrics():
        lines = server.http("/monitoring/prometheus/metrics")[1].splitlines()
        return dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))

    before = metrics()
    server.factor("scale")
    server.post("scale:predict", {"inputs": [1]})
    for name in ("made", "up"):
        refusal(server.predictions.Predict, predict_request(name, {}))
        refusal(server.predictions.Predict, predict_request("scale", {}, name))
    gains = {key: float(value) - float(before.get(key, 0)) for key, value in metrics().items()}
    theirs, scale, ours = ":tensorflow:serving:", 'model_name="scale"', "partita_signature_"
    for key, gain in {
        f'{theirs}request_count{{{scale},status="OK"}}': 2,
        f'{theirs}request_count{{model_name="",status="NOT_FOUND"}}': 2,
        f'{theirs}request_latency_count{{API="predict",entrypoint="REST",{scale}}}': 1,
        f'{theirs}runtime_latency_count{{API="Predict",{scale},runtime="TF1"}}': 2,
        f'{ours}requests_total{{model="scale",signature="",status="FAILED_PRECONDITION"}}': 2,
        f'{ours}queue_seconds_count{{model="scale",signature="serving_default"}}': 2,
    }.items():
        assert gains[key] == gain
    assert not any("made" in key for key in gains)
