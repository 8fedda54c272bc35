"""TensorFlow Serving's gRPC and REST APIs, through its own client, plain HTTP and curl."""

import base64
import gzip
import json
import math
import socket
import subprocess

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    input_pb2,
    regression_pb2,
)

from tests.harness.serving import (
    TIMEOUT,
    Server,
    export,
    export_scaler,
    predict_request,
    write_config,
)

v1 = tf.compat.v1
Code = grpc.StatusCode
ECHOED = ["float32", "float64", "float16", "int8", "uint8", "int16", "uint16", "int32", "uint32"]
ECHOED += ["int64", "uint64", "bool", "string"]


def export_echo(folder):
    signatures = {
        dtype: (lambda x: {"y": tf.identity(x)}, tf.TensorSpec(None, dtype, "x"))
        for dtype in ECHOED
    }
    pair = [tf.TensorSpec([None, 2], name="a"), tf.TensorSpec([None], tf.string, "b")]
    export(
        folder,
        serving_default=(lambda a, b: {"sum": tf.reduce_sum(a, 1), "b_bytes": b}, *pair),
        product=(lambda a: {"y": a @ tf.ones([2, 3])}, pair[0]),
        total=(lambda a: {"y": tf.reduce_sum(a)}, pair[0]),
        read=(lambda b: {"y": tf.io.read_file(b[0])[tf.newaxis]}, pair[1]),
        forever=(lambda a: {"y": tf.while_loop(lambda x: True, lambda x: [-x], [a])[0]}, pair[0]),
        **signatures,
    )


def export_image_model(folder):
    def brightness(jpeg):
        return tf.reduce_mean(tf.image.resize(tf.io.decode_jpeg(jpeg, 3), [8, 8]), [0, 1])

    def serve(images):
        return {"colour": tf.map_fn(brightness, images, fn_output_signature=tf.float32)}

    export(folder, serving_default=(serve, tf.TensorSpec([None], tf.string, "image_bytes")))


def export_estimator(folder, vocabulary):
    """As TensorFlow 1 wrote them: reference variables, shards, an asset, a table and an init op."""
    with (
        tf.Graph().as_default(),
        v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session,
    ):
        path = tf.constant(str(vocabulary))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, path)
        source = tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1)
        table = v1.lookup.StaticHashTable(source, 0)
        with tf.device("/cpu:0"):
            weights = v1.Variable([1.0, 2.0, 3.0], name="weights", use_resource=False)
        with tf.device("/cpu:1"):
            bias = v1.Variable(0.5, name="bias", use_resource=False)
        records = v1.placeholder(tf.string, [None])
        schema = {
            "word": tf.io.FixedLenFeature([], tf.string),
            "x": tf.io.FixedLenFeature([], tf.float32),
        }
        parsed = tf.io.parse_example(records, schema)
        value = tf.gather(weights, table.lookup(parsed["word"])) * parsed["x"] + bias
        classes = tf.tile([["yes", "no"]], [tf.size(value), 1])
        scale = v1.placeholder(tf.float32, [])
        signatures = {
            "classify": v1.saved_model.classification_signature_def(
                records, classes, tf.stack([value, -value], 1)
            ),
            "regress": v1.saved_model.regression_signature_def(records, value),
            "scaled": v1.saved_model.predict_signature_def(
                {"scale": scale}, {"y": weights * scale}
            ),
        }
        signatures["scaled"].defaults["scale"].CopyFrom(tf.make_tensor_proto(10.0))
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            signatures,
            v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=v1.tables_initializer(),
            clear_devices=False,
        )
        builder.save()
    assert len(list(folder.glob("variables/*.data-*"))) == 2


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    export_echo(root / "echo/1")
    export_image_model(root / "image/1")
    (root / "words.txt").write_text("one\ntwo\nthree\n")
    export_estimator(root / "old/7", root / "words.txt")
    (root / "words.txt").unlink()
    export_scaler(root / "scale/1", 1)
    export_scaler(root / "scale/2", 2)
    return root


@pytest.fixture(scope="module")
def server(bin_dir, root):
    both = 'model_version_policy { all {} } version_labels { key: "a b" value: 1 }'
    models = {name: [root / name] for name in ("echo", "image", "old")}
    config = write_config(root / "config", **models, scale=[root / "scale", both])
    (root / "monitoring").write_text("prometheus_config { enable: true }")
    flags = [f"--monitoring_config_file={root}/monitoring", "--rest_api_max_body_mb=1"]
    flags += ["--rest_api_timeout_in_ms=3000", "--rest_api_enable_cors_support"]
    with Server(bin_dir, config, *flags) as running:
        yield running


def refusal(method, request):
    with pytest.raises(grpc.RpcError) as error:
        method(request, TIMEOUT)
    return error.value.code(), error.value.details()


def examples(*rows, context=None):
    def example(features):
        kinds = {bytes: "bytes_list", float: "float_list"}
        fields = {
            k: tf.train.Feature(**{kinds[type(x)]: {"value": [x]}}) for k, x in features.items()
        }
        return tf.train.Example(features={"feature": fields})

    listed = {"examples": list(map(example, rows))}
    if context is None:
        return input_pb2.Input(example_list=listed)
    return input_pb2.Input(example_list_with_context=listed | {"context": example(context)})


def extremes(dtype):
    if dtype in ("bool", "string"):
        return (
            np.array([True, False])
            if dtype == "bool"
            else np.array(['é"\n\0'.encode(), b""], object)
        )
    if np.dtype(dtype).kind != "f":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    bits = np.random.default_rng(0).bytes(2000 * np.dtype(dtype).itemsize)
    special = np.array([np.nan, np.inf, -np.inf, -0.0, 3, np.finfo(dtype).max], dtype)
    return np.concatenate([special, np.frombuffer(bits, dtype)])


@pytest.mark.parametrize("dtype", ECHOED)
def test_every_value_comes_back_exactly(server, dtype):
    values = extremes(dtype)
    reply = server.predictions.Predict(predict_request("echo", {"x": values}, dtype), TIMEOUT)
    assert not reply.outputs["y"].tensor_content
    np.testing.assert_array_equal(tf.make_ndarray(reply.outputs["y"]), values, strict=True)
    listed = [x.decode() for x in values] if dtype == "string" else values.tolist()
    for given, returned in (("instances", "predictions"), ("inputs", "outputs")):
        (echoed,) = server.post("echo:predict", {given: listed, "signature_name": dtype}).items()
        assert echoed[0] == returned
        assert {type(x) for x in echoed[1]} == {type(listed[0])}
        if dtype == "string":
            assert echoed[1] == listed
        else:
            np.testing.assert_array_equal(np.array(echoed[1], dtype), values)
    if dtype.startswith("float"):
        assert math.copysign(1, echoed[1][3]) == -1


def test_predict_names_what_it_used_and_filters(server):
    request = predict_request("echo", {"a": np.float32([[1, 2]]), "b": [b"\xff"]})
    reply = server.predictions.Predict(request, TIMEOUT)
    spec = reply.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("echo", 1, "serving_default")
    assert (reply.outputs["sum"].float_val, reply.outputs["b_bytes"].string_val) == ([3], [b"\xff"])
    request.output_filter.append("sum")
    assert list(server.predictions.Predict(request, TIMEOUT).outputs) == ["sum"]
    for more, word in (
        ("sum", "duplicate output tensor alias: sum"),
        ("nothing", "output tensor alias not found in signature: nothing Outputs expected"),
    ):
        request.output_filter[:] = ["sum", more]
        code, message = refusal(server.predictions.Predict, request)
        assert (code, word in message) == (Code.INVALID_ARGUMENT, True)


@pytest.mark.parametrize(
    ("model", "inputs", "choice", "code", "words"),
    [
        ("", {}, {}, Code.INVALID_ARGUMENT, "Missing ModelSpec"),
        ("", {}, {"version": 1}, Code.INVALID_ARGUMENT, "ModelSpec has no name specified."),
        ("absent", {}, {}, Code.NOT_FOUND, "'absent'"),
        ("scale", {}, {"version": 3}, Code.NOT_FOUND, "version 3"),
        ("scale", {}, {"label": "canary"}, Code.INVALID_ARGUMENT, "'canary'"),
        (
            "scale",
            {},
            {"signature": "other"},
            Code.FAILED_PRECONDITION,
            """Serving signature key "other" not found. Model 'scale' has {serving_default}""",
        ),
        (
            "scale",
            {},
            {},
            Code.INVALID_ARGUMENT,
            "Missing but required: {x}. (input 'x' is missing)",
        ),
        (
            "scale",
            {"x": [1.0], "z": 1},
            {},
            Code.INVALID_ARGUMENT,
            "input size does not match signature: 2!=1 len({x,z}) != len({x}). Sent extra: {z}.",
        ),
        (
            "scale",
            {"z": 1},
            {},
            Code.INVALID_ARGUMENT,
            "Signature input alias: x(feed name: serving_default_x:0) not found in request",
        ),
        (
            "scale",
            {"z": 1},
            {},
            Code.INVALID_ARGUMENT,
            "input tensor alias not found in signature: z. Inputs expected to be in the set {x}.",
        ),
        (
            "old",
            {"z": 1},
            {"signature": "scaled"},
            Code.INVALID_ARGUMENT,
            "Inputs contains invalid name",
        ),
        (
            "scale",
            {"x": [1]},
            {},
            Code.INVALID_ARGUMENT,
            "Expects arg[0] to be float but int32 is provided (input 'x' is int32",
        ),
        (
            "echo",
            {"a": [[1.0]]},
            {"signature": "product"},
            Code.INVALID_ARGUMENT,
            "input 'a' has shape",
        ),
    ],
)
def test_a_bad_prediction(server, model, inputs, choice, code, words):
    got, message = refusal(server.predictions.Predict, predict_request(model, inputs, **choice))
    assert got == code
    assert words in message


def test_tensors_are_read_as_tensorflow_reads_them(server):
    request = predict_request("scale", {"x": np.float32([1, 2])})
    request.inputs["x"].tensor_shape.unknown_rank = True
    assert server.predictions.Predict(request, TIMEOUT).outputs["y"].float_val == [2, 4]
    request.inputs["x"].tensor_content = b"odd"
    code, message = refusal(server.predictions.Predict, request)
    assert (code, message.startswith("tensor parsing error: x")) == (Code.INVALID_ARGUMENT, True)


@pytest.mark.parametrize(
    ("route", "signature", "words"),
    [
        ("old:classify", "absent", "No signature was found with the name: absent"),
        ("old:classify", "regress", 'to contain at least one of "classes" or "scores"'),
        ("old:regress", "classify", "No regression outputs found in SignatureDef"),
        ("old:regress", "scaled", "No regression inputs found in SignatureDef"),
        ("echo:classify", "", "Expected one input Tensor."),
        ("old:predict", "absent", 'Serving signature name: "absent" not found in signature def'),
    ],
)
def test_a_signature_that_does_not_suit_the_method(server, route, signature, words):
    given = {"inputs": 1} if route.endswith("predict") else {"examples": [{"x": 1.0}]}
    status, reply = server.http(f"/v1/models/{route}", given | {"signature_name": signature})
    assert status == 400
    assert words in reply["error"]


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({}, Code.INVALID_ARGUMENT, "Duplicate evaluation of signature: regress"),
        ({"name": ""}, Code.INVALID_ARGUMENT, "Found ModelSpec with an empty model name."),
        ({"name": "echo"}, Code.INVALID_ARGUMENT, "must access the same model name."),
        (
            {"signature_name": "absent"},
            Code.INVALID_ARGUMENT,
            "Requested signature not found in model graph: absent",
        ),
        (
            {"signature_name": "classify"},
            Code.UNIMPLEMENTED,
            "Unsupported signature method_name: guess",
        ),
    ],
)
def test_a_bad_second_task(server, change, code, words):
    spec = {"name": "old", "signature_name": "regress"}
    tasks = [
        {"model_spec": spec, "method_name": "tensorflow/serving/regress"},
        {"model_spec": spec | change, "method_name": "guess"},
    ]
    request = inference_pb2.MultiInferenceRequest(tasks=tasks, input=examples({"x": 1.0}))
    got, message = refusal(server.predictions.MultiInference, request)
    assert got == code
    assert words in message


def test_status_and_metadata_of_what_is_not_there(server):
    for route, message in {
        "absent": "Could not find any versions of model absent",
        "absent/versions/1": "Could not find version 1 of model absent",
        "scale/versions/9": "Could not find version 9 of model scale",
    }.items():
        assert server.http(f"/v1/models/{route}") == (404, {"error": message})
    for fields, words in [
        ([], "must specify at least one metadata_field"),
        (["signature_def", "size"], "Metadata field size is not supported"),
    ]:
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec={"name": "scale"}, metadata_field=fields
        )
        assert words in refusal(server.predictions.GetModelMetadata, request)[1]


def test_versions_and_labels(server):
    choices = [{}, {"version": 1}, {"label": "a b"}]
    assert [server.factor("scale", **choice) for choice in choices] == [2, 1, 1]
    routes = ["scale:predict", "scale/versions/1:PREDICT", "sc%61le/labels/a%20b:predict?x=1"]
    assert [server.post(route, {"inputs": [1]})["outputs"] for route in routes] == [[2], [1], [1]]


def test_a_model_of_tensorflow_1(server):
    np.testing.assert_array_equal(server.predict("old", {}, signature="scaled")["y"], [10, 20, 30])
    defaulted = server.post("old:predict", {"signature_name": "scaled", "inputs": {}})
    assert defaulted == {"outputs": [10, 20, 30]}
    given = examples({"word": b"three"}, {"word": b"two", "x": 10.0}, context={"x": 2.0})
    spec = {"name": "old", "signature_name": "regress"}
    request = regression_pb2.RegressionRequest(model_spec=spec, input=given)
    regressed = server.predictions.Regress(request, TIMEOUT)
    assert [row.value for row in regressed.result.regressions] == [6.5, 20.5]
    assert regressed.model_spec.version.value == 7

    other = spec | {"signature_name": "classify"}
    request = classification_pb2.ClassificationRequest(model_spec=other, input=given)
    classified = server.predictions.Classify(request, TIMEOUT).result
    assert [(c.label, c.score) for c in classified.classifications[0].classes] == [
        ("yes", 6.5),
        ("no", -6.5),
    ]

    tasks = [
        {"model_spec": s, "method_name": f"tensorflow/serving/{s['signature_name']}"}
        for s in (spec, other)
    ]
    both = server.predictions.MultiInference(
        inference_pb2.MultiInferenceRequest(tasks=tasks, input=given), TIMEOUT
    )
    assert (both.results[0].regression_result, both.results[1].classification_result) == (
        regressed.result,
        classified,
    )
    twice = inference_pb2.MultiInferenceRequest(tasks=tasks * 2, input=given)
    assert refusal(server.predictions.MultiInference, twice)[0] == Code.INVALID_ARGUMENT
    for wrong in ({"model_spec": spec, "input": given}, {"model_spec": other, "input": examples()}):
        request = classification_pb2.ClassificationRequest(**wrong)
        assert refusal(server.predictions.Classify, request)[0] == Code.INVALID_ARGUMENT

    body = {
        "context": {"x": 2.0},
        "examples": [{"word": {"b64": "dGhyZWU="}}, {"word": ["two"], "x": 10.0}],
    }
    assert server.post("old:regress", body | {"signature_name": "regress"}) == {
        "results": [6.5, 20.5]
    }
    results = server.post("old:classify", body | {"signature_name": "classify"})["results"]
    assert results == [[["yes", 6.5], ["no", -6.5]], [["yes", 20.5], ["no", -20.5]]]


def test_status_and_metadata(server):
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "scale"})
    statuses = server.models.GetModelStatus(request, TIMEOUT).model_version_status
    assert [(s.version, s.State.Name(s.state)) for s in statuses] == [
        (2, "AVAILABLE"),
        (1, "AVAILABLE"),
    ]
    entry = {
        "version": "1",
        "state": "AVAILABLE",
        "status": {"error_code": "OK", "error_message": ""},
    }
    for route in ("scale/versions/1", "scale/labels/a%20b"):
        assert server.http(f"/v1/models/{route}") == (200, {"model_version_status": [entry]})

    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "scale"})
    assert refusal(server.predictions.GetModelMetadata, request)[0] == Code.INVALID_ARGUMENT
    request.metadata_field.append("signature_def")
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert (
        server.predictions.GetModelMetadata(request, TIMEOUT)
        .metadata["signature_def"]
        .Unpack(signatures)
    )
    assert signatures.signature_def["serving_default"].inputs["x"].name == "serving_default_x:0"
    _, metadata = server.http("/v1/models/scale/metadata")
    assert metadata["model_spec"] == {"name": "scale", "signature_name": "", "version": "2"}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert signature["method_name"] == "tensorflow/serving/predict"
    shape = {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}
    assert signature["inputs"] == {
        "x": {"dtype": "DT_FLOAT", "tensor_shape": shape, "name": "serving_default_x:0"}
    }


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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_body_as_an_editor_saved_it(server, encoding):
    assert server.post("scale:predict", '{"inputs":\r\n[2]}\r\n'.encode(encoding)) == {
        "outputs": [4]
    }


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
