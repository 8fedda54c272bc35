"""The JSON that TensorFlow Serving takes, its words for what it refuses, and the list of models."""

import contextlib
import http.client
import json
import math
import random

import pytest
import tensorflow as tf

from tests.harness.serving import TIMEOUT, Server, export, export_scaler, write_config

DEEP = "[" * 500_000 + "]" * 500_000
TOKEN = "a-token-that-covers-one-model"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    echoes = {
        dtype: (lambda x: {"y": tf.identity(x)}, tf.TensorSpec(None, dtype, "x"))
        for dtype in ("float32", "float64", "int32", "string")
    }
    pair = [tf.TensorSpec(None, tf.int32, "a"), tf.TensorSpec(None, tf.string, "b64")]

    def regress(inputs):
        parsed = tf.io.parse_example(inputs, {"x": tf.io.FixedLenFeature([], tf.float32)})
        return {"outputs": parsed["x"]}

    export(
        root / "echo/1",
        serving_default=echoes["float32"],
        pair=(lambda a, b64: {"a": a, "b": b64}, *pair),
        regress=(regress, tf.TensorSpec([None], tf.string, "inputs")),
        **echoes,
    )
    export_scaler(root / "scale/3", 2)
    (root / "none").mkdir()
    return root


@pytest.fixture(scope="module")
def config(root):
    return write_config(root / "config", **{x: [root / x] for x in ("echo", "none", "scale")})


@pytest.fixture(scope="module")
def server(bin_dir, config):
    with Server(bin_dir, config) as running:
        yield running


def regression(examples):
    return f'{{"signature_name": "regress", "examples": {examples}}}'


@pytest.mark.parametrize("tail", [b"\0", b"\n\0\0", b" x", b"}", b'{"inputs": [2]}', b"\xff"])
def test_what_follows_the_document_is_ignored(server, tail):
    assert server.post("echo:predict", b'{"inputs": [1]}' + tail) == {"outputs": [1]}
    assert server.post("echo:regress", regression('[{"x": 1.0}]').encode() + tail) == {
        "results": [1]
    }


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Inf", math.inf),
        ("-Inf", -math.inf),
        ("Infinity", math.inf),
        ("-Infinity", -math.inf),
        ("NaN", math.nan),
        ("-NaN", math.nan),
        ("1.7976931348623157e308", math.inf),
        ("-1e308", -math.inf),
        ("1e-999", 0.0),
        ("-0.0", -0.0),
        ("25E-1", 2.5),
        ("36893488147419103232", 3.689349e19),
    ],
)
def test_numbers(server, text, value):
    (predicted,) = server.post("echo:predict", f'{{"instances": [{text}]}}')["predictions"]
    (regressed,) = server.post("echo:regress", regression(f'[{{"x": {text}}}]'))["results"]
    assert repr(predicted) == repr(regressed) == repr(value)


@pytest.mark.parametrize(
    "unused",
    [
        "null",
        "[1, null]",
        "[[1, 2], [3]]",
        '[1, "a", [true]]',
        '{"x": {"b64": 1}, "]": "}\\"\\\\"}',
        '{"b64": "?"}',
        "[{}, -Inf]",
        DEEP,
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_used_need_only_be_json(server, unused):
    for body in (
        '{"inputs": {"u": %s, "x": [1]}}',
        '{"inputs": {"x": [1], "u": %s}}',
        '{"inputs": {"x": [1], "x": %s}}',
        '{"u": %s, "inputs": [1]}',
        '{"inputs": [1], "inputs": %s}',
        '{"signature_name": "", "inputs": [1], "signature_name": %s}',
    ):
        assert server.post("echo:predict", body % unused) == {"outputs": [1]}
    body = regression(f'[{{"x": 1.0}}], "u": {unused}')
    assert server.post("echo:regress", body) == {"results": [1]}


def test_an_input_may_be_named_b64(server):
    body = {"instances": [{"b64": "x", "a": 1}], "signature_name": "pair"}
    assert server.post("echo:predict", body) == {"predictions": [{"a": 1, "b": "x"}]}
    assert server.post("echo:predict", {"inputs": {"b64": "?", "x": 1}}) == {"outputs": 1}


def test_strings(server):
    choose = random.Random(0)
    letters = 'ab "\\/\b\f\n\r\t\0é€😀]}'
    texts = ["".join(choose.choices(letters, k=size)) for size in range(100)]
    texts += ["a" * size + '"\\' for size in range(70)]
    for is_ascii in (True, False):
        body = {"inputs": {"u": texts, "x": texts}, "signature_name": "string"}
        text = json.dumps(body, ensure_ascii=is_ascii, indent=1).replace("/", "\\/")
        assert server.post("echo:predict", text.encode()) == {"outputs": texts}
    escaped = r'{"signature_name": "string", "inputs": {"b64": "\/w\u003d="}}'
    assert server.post("echo:predict", escaped) == {"outputs": {"b64": "/w=="}}


def test_a_document_that_is_cut_short_is_refused(server):
    body = r'{"u" : [true, null, {"\ud83d\ude00\n": -1.5e+3}], "inputs": [-Infinity, NaN] }'
    assert server.http("/v1/models/echo:predict", body)[0] == 200
    for size in range(len(body)):
        status, reply = server.http("/v1/models/echo:predict", body[:size])
        assert (status, reply["error"].startswith("JSON Parse error: ")) == (400, True), size


def test_floats_are_written_as_tensorflow_serving_writes_them(server):
    numbers = "9e+06, 999999.0, 100000.0, 1234567.0, 0.5, 0.0003, 3e-05, 555557.5"
    connection = http.client.HTTPConnection("127.0.0.1", server.rest_port, TIMEOUT)
    with contextlib.closing(connection):
        connection.request("POST", "/v1/models/echo:predict", f'{{"inputs": [{numbers}]}}')
        assert connection.getresponse().read().decode() == f'{{"outputs": [{numbers}]}}\n'


def pairs(*rows):
    return json.dumps({"signature_name": "pair", "instances": rows})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "JSON Parse error: The document is empty"),
        ("instances = [1, 2]", "JSON Parse error: Invalid value. at offset: 0"),
        ('{"inputs": [inf]}', "Invalid value. at offset: 12"),
        ('{"inputs": [1,]}', "Invalid value"),
        ('{"inputs": [01]}', "Missing a comma or ']'"),
        ('{"inputs": [1.]}', "fraction"),
        ('{"inputs": [1], "u": [1}}', "Missing a comma or ']'"),
        ("{'inputs': [1]}", "Missing a name for object member"),
        ('{"inputs": "\\ud800"}', "surrogate"),
        ('{"inputs": "\\udc00"}', "surrogate"),
        ('{"inputs": "\\x"}', "escape"),
        ('{"inputs": "\n"}', "Invalid encoding in string"),
        (f'{{"signature_name": {DEEP}}}', "'signature_name' key must be a string value."),
        (f'{{"inputs": {DEEP}}}', "more than 64 levels"),
        ('{"instances": [1], "inputs": [1]}', "Not formatted correctly"),
        ('{"instances": [[1, 2], [3, 4, 5]]}', "Expecting tensor size: 2 but got: 3"),
        ('{"instances": [[1, 2], [[3, 4]]]}', "Expecting shape [2] but got: [1,2]"),
        ('{"instances": [1, [1]]}', "Expecting shape"),
        ('{"instances": [1, "x"]}', "Failed to process element: 1 of 'instances' list"),
        ('{"instances": ["x"]}', "is not of expected type: float"),
        ('{"signature_name": "int32", "inputs": 2147483648}', "not of expected type: int32"),
        ('{"instances": [[1], {"x": [1]}]}', "Expecting value/list but got object"),
        ('{"instances": [{"x": 1, "u": null}]}', "does not have named input: u"),
        ('{"inputs": {"u": 1}}', "Missing named input: x in 'inputs' object"),
        (pairs({"a": 1, "b64": ""}, [1]), "Expecting object but got list"),
        (pairs({"a": 1}), "keys must be equal to: a,b64"),
        (pairs([1]), "instances is a plain list"),
    ],
    ids=lambda value: value[:40],
)
def test_the_words_for_a_bad_prediction(server, body, words):
    status, reply = server.http("/v1/models/echo:predict", body)
    assert status == 400
    assert words in reply["error"]


@pytest.mark.parametrize(
    ("examples", "words"),
    [
        ("{}", "list/array"),
        ("[[{}]]", "Example must be JSON object"),
        ('[{}], "context": [1]', "Example must be JSON object"),
        ('[{"x": [1, null]}]', "x has element with unexpected JSON type: Null"),
        ('[{"x": [1, {"a": 1}]}]', "x has element with unexpected JSON type: Object"),
        ('[{"x": [[1], 2]}]', "x has element with unexpected JSON type: Array"),
        ('[{"x": [1, "a"]}]', "feature: x expecting type: int64"),
        ('[{"x": [true, 1.5]}]', "feature: x expecting type: int64"),
        ('[{"x": [1.5, true]}]', "feature: x expecting type: float"),
        ('[{"x": ["a", 1]}]', "feature: x expecting type: bytes"),
        ('[{"x": [1, 18446744073709551603]}]', "Only int64_t is supported"),
    ],
)
def test_the_words_for_bad_examples(server, examples, words):
    status, reply = server.http("/v1/models/echo:regress", regression(examples))
    assert status == 400
    assert words in reply["error"]


@pytest.mark.parametrize(
    ("method", "path", "words"),
    [
        ("GET", "/v1/echo", "Malformed request"),
        ("POST", "/v1/models", "Malformed request"),
        ("GET", "/v1/models/echo:predict", "Malformed request"),
        ("POST", "/v1/models/echo/metadata", "Malformed request"),
        ("POST", "/v1/models/echo/versions/1/labels/a:regress", "Malformed request"),
        ("POST", f"/v1/models/echo/versions/{2**64 - 1}:regress", "Failed to convert version"),
    ],
)
def test_the_words_for_a_bad_route(server, method, path, words):
    status, reply = server.http(path, method=method)
    assert status == 400
    assert words in reply["error"]


def test_the_list_of_models(server):
    echo, scale = (server.http(f"/v1/models/{name}")[1] for name in ("echo", "scale"))
    assert scale["model_version_status"][0]["version"] == "3"
    listed = [
        {"name": "echo"} | echo,
        {"name": "none", "model_version_status": []},
        {"name": "scale"} | scale,
    ]
    assert server.http("/v1/models") == server.http("/v1/models/") == (200, {"models": listed})


def test_the_list_has_only_what_the_token_covers(bin_dir, config, tmp_path):
    (tmp_path / "tokens").write_text(f"a call model:scale {TOKEN}\nb call other {TOKEN}-not\n")
    with Server(bin_dir, config, f"--tokens_file={tmp_path}/tokens") as server:
        assert server.http("/v1/models")[0] == 401
        for token, names in ((TOKEN, ["scale"]), (f"{TOKEN}-not", [])):
            _, reply = server.http("/v1/models", headers={"Authorization": f"Bearer {token}"})
            assert [model["name"] for model in reply["models"]] == names
