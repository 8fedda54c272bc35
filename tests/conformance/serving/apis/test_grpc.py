"""TensorFlow Serving's gRPC API through its own client, and that REST gives the same answers."""

import math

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

from tests.harness.serving import TIMEOUT, predict_request, refusal

from .models import ECHOED

Code = grpc.StatusCode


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
