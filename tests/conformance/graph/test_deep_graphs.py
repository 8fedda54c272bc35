"""However deep a caller nests things, the daemon answers or refuses."""

import grpc
import numpy as np
import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon, Native
from tests.harness.traced import run

DEPTH = 5000
FLOAT = "value { type: DT_FLOAT }"
FLOATS = "value { list { type: DT_FLOAT } }"


def function(name, nodes, result):
    return f"""function {{
      signature {{ name: "{name}" input_arg {{ name: "x" type: DT_FLOAT }}
                   output_arg {{ name: "y" type: DT_FLOAT }} }}
      {nodes} ret {{ key: "y" value: "{result}" }} }}"""


def node(name, op, inputs, **attrs):
    parts = [f'input: "{each}"' for each in inputs]
    parts += [f'attr {{ key: "{key}" {value} }}' for key, value in attrs.items()]
    return f'node_def {{ name: "{name}" op: "{op}" {" ".join(parts)} }}'


def func(name):
    return f'value {{ func {{ name: "{name}" }} }}'


def call(inner):
    return node("n", "PartitionedCall", ["x"], f=func(inner), Tin=FLOATS, Tout=FLOATS)


def branch(inner):
    arms = {"then_branch": func(inner), "else_branch": func("f0")}
    return node("n", "If", ["x", "x"], Tcond=FLOAT, Tin=FLOATS, Tout=FLOATS, **arms)


def loop(inner):
    return node("n", "While", ["x"], cond=func(inner), body=func("f0"), T=FLOATS)


def gradient(inner):
    both = "value { list { type: [DT_FLOAT, DT_FLOAT] } }"
    return node("n", "SymbolicGradient", ["x", "x"], f=func(inner), Tin=both, Tout=FLOATS)


def run_nested(api, nest):
    library = [function("f0", "", "x")]
    library += [function(f"f{i + 1}", nest(f"f{i}"), "n:output:0") for i in range(DEPTH)]
    api.RegisterFunctions(library_text="".join(library))
    return run(api, f"f{DEPTH}", np.float32(1))[0]


def test_calls_within_calls(api):
    assert [run_nested(api, call) for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("nest", [branch, loop, gradient])
def test_functions_within_functions(api, nest):
    for _ in range(2):
        with pytest.raises(grpc.RpcError, match="deep"):
            run_nested(api, nest)


def test_a_long_run_of_reshapes_is_hoisted(bin_dir):
    def constant(name, dtype, tensor):
        value = f"value {{ tensor {{ dtype: {dtype} {tensor} }} }}"
        return node(name, "Const", [], dtype=f"value {{ type: {dtype} }}", value=value)

    count = 100_000
    nodes = [
        node("v", "VarHandleOp", [], dtype=FLOAT, shape="value { shape {} }"),
        node("read", "ReadVariableOp", ["v:resource:0"], dtype=FLOAT),
        constant("shape", "DT_INT32", "tensor_shape { dim { size: 1 } } int_val: 1"),
        node("r0", "Identity", ["read:value:0"], T=FLOAT),
        *(
            node(f"r{i + 1}", "Reshape", [f"r{i}:output:0", "shape:output:0"], T=FLOAT)
            for i in range(count)
        ),
        node("square", "Square", [f"r{count}:output:0"], T=FLOAT),
    ]
    with Daemon(bin_dir, "--specialize_after=0", "--disable_passes=simplify") as daemon:
        api = Native(daemon.address)
        api.CreateVariable(name="v", value={"dtype": "FLOAT32", "values": [3]})
        api.RegisterFunctions(library_text=function("f", "".join(nodes), "square:y:0"))
        assert run(api, "f", np.float32(0))[0] == [9]


def test_a_variant_that_stands_for_more_than_the_quota_is_not_stored(daemon):
    with tf.Graph().as_default(), tf.compat.v1.Session(daemon.target) as session:
        value = tf.raw_ops.OptionalFromValue(components=[1.0])
        for _ in range(90):
            value = tf.raw_ops.OptionalFromValue(components=[value, value])
        home = tf.raw_ops.VarHandleOp(dtype=tf.variant, shape=(), shared_name="doubled")
        with pytest.raises(tf.errors.ResourceExhaustedError, match="max_stored_mb"):
            session.run(tf.raw_ops.AssignVariableOp(resource=home, value=value))


def test_a_ragged_tensor_of_too_many_axes(session):
    splits = tf.constant([0, 1], tf.int64)
    dense = tf.raw_ops.RaggedTensorToTensor(
        shape=tf.compat.v1.placeholder_with_default(tf.constant(-1, tf.int64), None),
        values=tf.compat.v1.placeholder_with_default([1.0], None),
        default_value=0.0,
        row_partition_tensors=[splits] * DEPTH,
        row_partition_types=["ROW_SPLITS"] * DEPTH,
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="254"):
        session.run(dense)
