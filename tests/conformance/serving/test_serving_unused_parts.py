"""A fault refuses a version only if its default signature needs the faulty part."""

import contextlib
import shutil

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import struct_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import get_model_metadata_pb2, prediction_log_pb2

from tests.harness.serving import TIMEOUT, Server, export, predict_request, write_config

v1 = tf.compat.v1
DEFAULT = "serving_default"
X = {"x": np.float32([1, 2])}
SPEC = tf.TensorSpec([None], name="x")


@contextlib.contextmanager
def edited(folder):
    path = folder / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    yield saved.meta_graphs[0]
    path.write_bytes(saved.SerializeToString())


def export_graph(folder, build):
    """From the input, `build` makes the outputs of signature 'other', and an init op or None."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None], "x")
        outputs, main_op = build(x)
        signatures = {
            name: v1.saved_model.predict_signature_def({"x": x}, given)
            for name, given in {"plain": {"y": -x}, "other": outputs}.items()
        }
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=main_op)
        builder.save()


def export_functions(folder, other, *parts):
    export(
        folder, parts, plain=(lambda x: {"y": -x}, SPEC), other=(lambda x: {"y": other(x)}, SPEC)
    )


def local(value):
    return v1.Variable(value, name="forgotten", collections=["local_variables"])


def look_up(table, x):
    return table.lookup(tf.as_string(x))


def asset(folder):
    folder.mkdir(parents=True)
    (folder / "words.txt").write_text("oak\n")
    return tf.saved_model.Asset(str(folder / "words.txt"))


def with_input_dtype(number):
    def make(folder):
        export_graph(folder, lambda x: ({"y": x + 1}, None))
        with edited(folder) as meta:
            meta.signature_def["other"].inputs["x"].dtype = number

    return make


def pruned_tensor(folder):
    export_graph(folder, lambda x: ({"y": x + 1}, None))
    with edited(folder) as meta:
        meta.signature_def["other"].outputs["y"].name = "pruned:0"


def missing_op(folder):
    export_functions(folder, lambda x: tf.py_function(abs, [x], tf.float32))


def missing_op_in_init(folder):
    def build(x):
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1, checkpoint=False)
        fill = table.insert(["oak"], v1.py_func(lambda: [1], [], tf.int64))
        return {"y": look_up(table, x)}, tf.group(fill, tf.no_op())

    export_graph(folder, build)


def table_without_init(folder):
    def build(x):
        table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["oak"], [1]), -1)
        return {"y": look_up(table, x)}, None

    export_graph(folder, build)


def table_without_its_asset(folder):
    source = tf.lookup.TextFileInitializer(asset(folder), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(source, -1)
    export_functions(folder, lambda x: look_up(table, x), table)
    shutil.rmtree(folder / "assets")


def read_of_a_missing_asset(folder):
    words = asset(folder)
    export_functions(folder, lambda x: tf.io.read_file(words), words)
    shutil.rmtree(folder / "assets")


def counter_without_checkpoint(folder):
    count = tf.Variable(0.0)
    export_functions(folder, lambda x: count.assign_add(x[0]), count)
    shutil.rmtree(folder / "variables")


def table_without_checkpoint(folder):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    export_functions(folder, lambda x: look_up(table, x), table)
    (folder / "variables/variables.index").unlink()


def graph_of(output):
    return lambda folder: export_graph(folder, lambda x: ({"y": output(x)}, None))


# How to make a model whose signature 'other' cannot run, and the cause.
FAULTS = {
    "wrong_dtype": (with_input_dtype(3), "it was fed int32, but is float32"),
    "unknown_dtype": (with_input_dtype(99), "99 is not the number of a dtype"),
    "pruned_tensor": (pruned_tensor, "Tensor pruned:0, specified in either feed_devices"),
    "missing_op": (missing_op, "no such op or function: EagerPyFunc"),
    "missing_op_in_init": (missing_op_in_init, "initialising: no such op or function: PyFunc"),
    "unset_variable": (graph_of(lambda x: x * local(1.0)), "sets the variables: 'forgotten'"),
    "updated_variable": (graph_of(lambda x: x * local(1.0).assign_add(1)), "'forgotten'"),
    "unfed_placeholder": (graph_of(lambda x: x + v1.placeholder(tf.float32)), "must feed a value"),
    "sparse_output": (graph_of(tf.sparse.from_dense), "sparse or ragged"),
    "table_without_init": (table_without_init, "Table not initialized"),
    "table_without_its_asset": (table_without_its_asset, "words.txt is missing"),
    "read_of_a_missing_asset": (read_of_a_missing_asset, "words.txt is missing"),
    "counter_without_checkpoint": (counter_without_checkpoint, "variables.index is missing"),
    "table_without_checkpoint": (table_without_checkpoint, "variables.index is missing"),
}


def unused_files(folder):
    export_functions(folder, lambda x: x + 1, asset(folder), tf.Variable(1.0))
    shutil.rmtree(folder / "assets")
    shutil.rmtree(folder / "variables")


def weights_from_init(folder):
    def build(x):
        one = v1.Variable(1.0)
        return {"y": x + one}, v1.global_variables_initializer()

    export_graph(folder, build)
    shutil.rmtree(folder / "variables")


def loose_signature(folder):
    with_input_dtype(0)(folder)
    with edited(folder) as meta:
        meta.signature_def["other"].inputs["x"].tensor_shape.dim[0].size = -7
        meta.signature_def["other"].outputs["y"].dtype = 0


def unused_branch(folder):
    def build(x):
        forgotten = local(1.0)
        return {"y": tf.cond(x[0] > 0, lambda: x + 1, lambda: x * forgotten)}, None

    export_graph(folder, build)


# In these, 'other' adds one.
HARMLESS = [unused_files, weights_from_init, loose_signature, unused_branch]
# Each is a second output, beside one that adds one.
EXTRAS = {
    "python": lambda x: v1.py_func(abs, [x], tf.float32),
    "unset": lambda x: x * local(1.0),
    "labels": lambda x: x - v1.placeholder(tf.float32),
    "sparse": tf.sparse.from_dense,
}


@pytest.fixture(scope="module")
def server(bin_dir, tmp_path_factory):
    """Model NAME has 'plain' as its default, NAME_needed has 'other', and NAME_open has none."""
    root = tmp_path_factory.mktemp("unused")
    makers = {name: make for name, (make, _) in FAULTS.items()}
    makers |= {make.__name__: make for make in HARMLESS}
    for name, extra in EXTRAS.items():
        makers[name] = lambda folder, extra=extra: export_graph(
            folder, lambda x: ({"y": x + 1, "z": extra(x)}, None)
        )
    for name, make in makers.items():
        make(root / f"{name}_open/1")
        for suffix, default in {"": "plain", "_needed": "other"}.items():
            with edited(
                shutil.copytree(root / f"{name}_open/1", root / f"{name}{suffix}/1")
            ) as meta:
                meta.signature_def[DEFAULT].CopyFrom(meta.signature_def[default])
    with edited(shutil.copytree(root / "missing_op_open/1", root / "useless/1")) as meta:
        meta.signature_def["plain"].outputs["y"].name = "pruned:0"

    (root / "missing_op/1/assets.extra").mkdir()
    with tf.io.TFRecordWriter(
        f"{root}/missing_op/1/assets.extra/tf_serving_warmup_requests"
    ) as file:
        for log in ({"predict_log": {"request": predict_request("m", X, "other")}}, {}):
            file.write(prediction_log_pb2.PredictionLog(**log).SerializeToString())

    config = write_config(root / "config", **{base.name: [base] for base in root.iterdir()})
    with Server(bin_dir, config) as running:
        yield running


def problems(server, model):
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec={"name": model}, metadata_field=["signature_def"]
    )
    fields = server.predictions.GetModelMetadata(request, TIMEOUT).metadata
    rest = server.http(f"/v1/models/{model}/metadata")[1]["metadata"]
    assert set(fields) == set(rest)
    if list(fields) == ["signature_def"]:
        return None
    found = struct_pb2.Struct()
    assert fields["signature_problems"].Unpack(found)
    assert dict(found) == rest["signature_problems"]
    return dict(found)


@pytest.mark.parametrize("name", FAULTS)
def test_another_signature_fails_alone_and_says_why(server, name):
    cause = FAULTS[name][1]
    assert server.states(name) == {1: "AVAILABLE"}
    assert list(server.predict(name, X)["y"]) == [-1, -2]
    ((signature, problem),) = problems(server, name).items()
    assert (signature, cause in problem) == ("other", True), problem
    message = f"signature 'other' cannot run: {problem}"
    assert f"model '{name}', version 1: {message}" in server.log
    with pytest.raises(grpc.RpcError) as error:
        server.predict(name, X, signature="other")
    assert error.value.details() == message
    body = {"signature_name": "other", "inputs": [1, 2]}
    assert server.http(f"/v1/models/{name}:predict", body)[1] == {"error": message}


@pytest.mark.parametrize("name", FAULTS)
def test_the_default_signature_must_run(server, name):
    reason = server.states(f"{name}_needed")[1]
    assert reason.count(FAULTS[name][1]) == 2
    assert f"signature '{DEFAULT}'" in reason
    assert "signature 'other'" in reason


@pytest.mark.parametrize("name", FAULTS)
def test_without_a_default_one_signature_is_enough_unless_weights_are_missing(server, name):
    state = server.states(f"{name}_open")[1]
    assert (FAULTS[name][1] if name.endswith("checkpoint") else "AVAILABLE") in state


def test_some_signature_must_run(server):
    reason = server.states("useless")[1]
    assert ("EagerPyFunc" in reason, "pruned:0" in reason) == (True, True)


@pytest.mark.parametrize("name", [make.__name__ for make in HARMLESS])
def test_what_no_call_needs_does_no_harm(server, name):
    assert server.states(f"{name}_needed") == {1: "AVAILABLE"}
    assert list(server.predict(f"{name}_needed", X)["y"]) == [2, 3]
    assert problems(server, f"{name}_needed") is None


@pytest.mark.parametrize("name", EXTRAS)
def test_a_filter_gets_the_outputs_that_can_run(server, name):
    request = predict_request(name, X, "other")
    request.output_filter.append("y")
    assert server.predictions.Predict(request, TIMEOUT).outputs["y"].float_val == [2, 3]
    request.output_filter[:] = ["z"]
    with pytest.raises(grpc.RpcError):
        server.predictions.Predict(request, TIMEOUT)
    # No request could get these of any server, so their callers have a filter already.
    is_by_design = name in ("labels", "sparse")
    assert (server.states(f"{name}_needed") == {1: "AVAILABLE"}) == is_by_design
