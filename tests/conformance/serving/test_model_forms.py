"""SavedModels as other releases and tools write them. TensorFlow runs each for reference."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format, wrappers_pb2
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tests.conformance.ops.cases.case import sample
from tests.harness.checkpoint_files import SNAPPY, write_checkpoint
from tests.harness.serving import Server

v1 = tf.compat.v1
X = sample((3, 3)) + 8 * np.eye(3, dtype=np.float32)


@pytest.fixture(scope="module")
def server(bin_dir):
    with Server(bin_dir) as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "1"


@pytest.fixture
def dataflow_loops():
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


def export(folder, build):
    """`build` gives the outputs for a placeholder. The result is for `check`, once edited."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, X.shape, "x")
        outputs = dict(zip("abcdefghijklmnop", build(x), strict=False))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder), {"x": x}, outputs)
    return SavedModel.FromString((folder / "saved_model.pb").read_bytes())


def graph_of(model, producer):
    graph = model.meta_graphs[0].graph_def
    graph.versions.producer = producer
    for node in graph.node:
        node.attr.pop("_output_shapes", None)
    return graph


def check(server, folder, model, as_text=False):
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    with tf.Graph().as_default(), v1.Session() as session:
        signatures = v1.saved_model.load(session, ["serve"], str(folder)).signature_def
        outputs = {name: info.name for name, info in signatures["serving_default"].outputs.items()}
        wants = [session.run(outputs, {"x:0": X}) for _ in range(3)]
    if as_text:
        (folder / "saved_model.pb").unlink()
        (folder / "saved_model.pbtxt").write_text(text_format.MessageToString(model))
    name = folder.parent.name
    added = server.cli("models", "add", name, folder.parent)
    assert added.returncode == 0, added.stderr
    for want in wants:
        got = server.predict(name, {"x": X})
        assert got.keys() == want.keys()
        for key, value in want.items():
            np.testing.assert_allclose(got[key], value, 1e-4, 1e-4, strict=True)


def scaled(x):
    scale = v1.get_variable("scale", initializer=X, use_resource=False)
    return [x * scale, scale._ref()]


@pytest.mark.parametrize("form", [{"compression": SNAPPY}, {"order": ">"}], ids=str)
def test_checkpoint(server, folder, form):
    model = export(folder, scaled)
    write_checkpoint(folder / "variables/variables", {"scale": 2 * X}, **form)
    check(server, folder, model)


def test_text_with_a_reference_dtype(server, folder):
    model = export(folder, scaled)
    assert "DT_FLOAT_REF" in text_format.MessageToString(model)
    check(server, folder, model, as_text=True)


def test_text_with_a_collection_of_an_unknown_type(server, folder):
    model = export(folder, lambda x: [-x])
    notes = model.meta_graphs[0].collection_def["notes"].any_list.value
    notes.add().Pack(tf.train.ClusterDef(job=[{"name": "worker"}]))
    notes.add().Pack(wrappers_pb2.BytesValue(value=b"a note"))
    check(server, folder, model, as_text=True)


def test_a_graph_with_other_tags_may_have_a_signature_without_dtypes(server, folder):
    model = export(folder, lambda x: [-x])
    other = model.meta_graphs.add()
    other.CopyFrom(model.meta_graphs[0])
    other.meta_info_def.tags[:] = ["eval"]
    other.signature_def["serving_default"].inputs["x"].ClearField("dtype")
    check(server, folder, model)


def test_linear_algebra_with_batch_in_its_names(server, folder):
    def build(x):
        ops, square = tf.raw_ops, x @ tf.transpose(x)
        return [
            ops.Cholesky(input=square),
            ops.MatrixBandPart(input=x, num_lower=np.int64(1), num_upper=np.int64(0)),
            ops.MatrixDeterminant(input=x),
            ops.MatrixDiag(diagonal=x),
            ops.MatrixDiagPart(input=x),
            ops.MatrixInverse(input=x),
            ops.MatrixSetDiag(input=x, diagonal=x[0]),
            ops.MatrixSolve(matrix=x, rhs=square),
            ops.MatrixSolveLs(matrix=x, rhs=square, l2_regularizer=np.float64(0.5)),
            ops.MatrixTriangularSolve(matrix=x, rhs=square),
            ops.SelfAdjointEigV2(input=square).e,
            ops.Svd(input=x).s,
        ]

    model = export(folder, build)
    for node in graph_of(model, 12).node:
        if node.op.startswith(("Matrix", "Cholesky", "SelfAdjoint", "Svd")):
            node.op = f"Batch{node.op}"
            node.attr.pop("Tindex", None)
    check(server, folder, model)


def test_early_placeholders_and_poisson_draws(server, folder):
    model = export(folder, lambda x: [tf.random.poisson([2], abs(x), seed=1)])
    by_op = {node.op: node for node in graph_of(model, 21).node}
    by_op["Placeholder"].op = "PlaceholderV2"
    by_op["RandomPoissonV2"].op = "RandomPoisson"
    del by_op["RandomPoissonV2"].attr["R"]
    check(server, folder, model)


def test_temporary_variables(server, folder):
    def build(x):
        total = tf.raw_ops.TemporaryVariable(shape=X.shape, dtype=tf.float32, var_name="total")
        total = tf.raw_ops.Assign(ref=total, value=x)
        with tf.control_dependencies([tf.raw_ops.AssignAdd(ref=total, value=x**n) for n in (2, 3)]):
            return [tf.raw_ops.DestroyTemporaryVariable(ref=total, var_name="total")]

    check(server, folder, export(folder, build))


def use_string_handles(graph, suffix):
    """Turns arrays and stacks into their forms of that suffix. The first ones take references."""
    nodes = {node.name: node for node in graph.node}
    flows = {}
    for node in nodes.values():
        if "T" in node.attr and node.attr["T"].type == tf.resource.as_datatype_enum:
            node.attr["T"].type = tf.string.as_datatype_enum
            source = nodes[node.input[0]]
            while source.op.endswith("Enter"):
                source = nodes[source.input[0]]
            if not suffix or source.op.startswith("Stack"):
                node.op = f"Ref{node.op}"
        if node.op in ("TensorArrayV3", "TensorArrayGradV3"):
            flow = graph.node.add(name=f"{node.name}/flow", op="Const", input=[f"^{node.name}"])
            flow.attr["dtype"].type = tf.float32.as_datatype_enum
            flow.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(0.0))
            flows[f"{node.name}:1"] = flow.name
            node.attr.pop("identical_element_shapes", None)
        if node.op == "StackV2":
            node.input[0] = f"^{node.input[0]}"
        if node.op.startswith(("TensorArray", "Stack")):
            node.op = node.op[:-2] + (suffix if node.op.startswith("TensorArray") else "")
    for node in graph.node:
        node.input[:] = [flows.get(name, name) for name in node.input]


@pytest.mark.parametrize("suffix", ["", "V2"])
def test_loops_with_early_arrays_and_stacks(server, folder, dataflow_loops, suffix):
    def build(x):
        states = tf.scan(lambda state, row: tf.sin(state * row), x)
        pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(states, [1, 2])
        return [pieces.concat(), pieces.size(), *tf.gradients(states, x)]

    model = export(folder, build)
    graph = graph_of(model, 15)
    use_string_handles(graph, suffix)
    assert {"StackPush", f"TensorArrayGrad{suffix}"} <= {node.op for node in graph.node}
    check(server, folder, model)


def fuse_dense_layer(nodes):
    """Makes one node of a layer, as Grappler does. It takes the activation's place."""
    by_op = {node.op: node for node in nodes}
    fused = by_op["Relu"]
    fused.op = "_FusedMatMul"
    fused.input[:] = [*by_op["MatMul"].input, by_op["BiasAdd"].input[1]]
    fused.attr["num_args"].i = 1
    fused.attr["fused_ops"].list.s[:] = [b"BiasAdd", b"Relu"]


def dense_layer(x):
    return [tf.nn.relu(tf.nn.bias_add(x @ sample((3, 4)), sample((4,))))]


def test_fused_ops_in_the_graph(server, folder):
    model = export(folder, dense_layer)
    fuse_dense_layer(model.meta_graphs[0].graph_def.node)
    check(server, folder, model)


def test_fused_ops_in_a_function(server, folder):
    model = export(folder, tf.function(dense_layer))
    (function,) = model.meta_graphs[0].graph_def.library.function
    fuse_dense_layer(function.node_def)
    for node in function.node_def:
        node.input[:] = [name.replace(":activations:", ":product:") for name in node.input]
    check(server, folder, model)


def test_composed_ops(server, folder):
    def build(x):
        hashes = tf.strings.to_hash_bucket_fast(tf.as_string(tf.cast(100 * x, tf.int32)), 97)
        return [tf.exp(tf.sin(-x)), hashes]

    model = export(folder, build)
    by_op = {node.op: node for node in model.meta_graphs[0].graph_def.node}
    chain, hashing = by_op["Exp"], by_op["StringToHashBucketFast"]
    chain.op, chain.input[0] = "_UnaryOpsComposition", "x"
    chain.attr["op_names"].list.s[:] = [b"Neg", b"Sin", b"Exp"]
    hashing.op, hashing.input[0] = "_TensorToHashBucketFast", by_op["Cast"].name
    hashing.attr["T"].type = tf.int32.as_datatype_enum
    check(server, folder, model)
