"""Every op gives TensorFlow's results, and is declared as TensorFlow declares it."""

import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tests.harness.reference import ISOLATED, PLAIN, assert_same

from .cases import all_cases

v1 = tf.compat.v1
CASES = list(all_cases())
# The generic plan runs first, then the specialised one, and then that again.
RUNS = 3
# cuDNN passes over every NaN in a window. TensorFlow's CPU kernel keeps one that comes first.
ONLY_ON_THE_CPU = {("MaxPool", "special values float32")}


def op_types(graph):
    graph_def = graph.as_graph_def()
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    return {node.op for body in bodies for node in body}


def evaluate(build, inputs, target="", config=PLAIN):
    """The results of each run, and the ops in the graph."""
    with tf.Graph().as_default() as graph:
        inputs = [np.asarray(value) for value in inputs]
        placeholders = [v1.placeholder(tf.as_dtype(value.dtype)) for value in inputs]
        outputs = tf.nest.flatten(build(*placeholders), expand_composites=True)
        feed = dict(zip(placeholders, inputs, strict=True))
        with v1.Session(target, config=config) as session:
            if setup := [v.initializer for v in v1.global_variables()] + v1.get_collection(
                v1.GraphKeys.TABLE_INITIALIZERS
            ):
                session.run(setup, feed)
            return [session.run(outputs, feed) for _ in range(RUNS)], op_types(graph)


@pytest.mark.parametrize(
    "case", [pytest.param(case, id=f"{module}-{case.op}-{case.label}") for module, case in CASES]
)
def test_case(daemon, gpu_daemon, case):
    targets = [daemon.target]
    if (case.op, case.label) not in ONLY_ON_THE_CPU:
        targets.append(gpu_daemon.target)
    if case.refusal is not None:
        for target in targets:
            with pytest.raises(tf.errors.OpError) as refusal:
                evaluate(case.build, case.inputs, target, ISOLATED)
            assert case.refusal in refusal.value.message.partition("[[{{node")[0]
            assert refusal.value.error_code not in (tf.errors.UNAVAILABLE, tf.errors.INTERNAL)
        return
    want, _ = evaluate(case.reference or case.build, case.inputs)
    assert want[0], "the case has no results to compare"
    for target in targets:
        got, ops = evaluate(case.build, case.inputs, target, ISOLATED)
        assert case.op in ops
        for ours, theirs in zip(got, want, strict=True):
            for x, y in zip(ours, theirs, strict=True):
                assert_same(x, y, case.tolerance)


@pytest.fixture(scope="module")
def declarations(bin_dir):
    """For each op, its inputs, its outputs and its attributes, as `partita ops` prints them."""
    listing = subprocess.run(
        [bin_dir / "partita", "ops"], check=True, capture_output=True, text=True
    )
    rows = [
        re.fullmatch(r"(\w+)\((.*)\) -> \((.*)\) \{(.*)\}", row)
        for row in listing.stdout.splitlines()
    ]
    return {row[1]: (row[2], row[3], set(row[4].split("; ")) - {""}) for row in rows}


def test_every_op_has_a_case(declarations):
    covered = {case.op for _, case in CASES if case.refusal is None}
    assert set(declarations) - covered == set()


def format_args(args):
    def one(arg):
        dtype = arg.type_attr or arg.type_list_attr or tf.as_dtype(arg.type).name
        count = f"{arg.number_attr} * " if arg.number_attr else ""
        return f"{arg.name}: {'ref ' if arg.is_ref else ''}{count}{dtype}"

    return ", ".join(map(one, args))


def format_value(kind, value):
    if kind == "list":
        fields = value.ListFields()
        return f"[{', '.join(format_value(f.name, item) for f, items in fields for item in items)}]"
    if kind == "shape":
        return "[...]" if value.unknown_rank else f"[{','.join(str(d.size) for d in value.dim)}]"
    if kind == "s":
        return "'" + value.decode().encode("unicode_escape").decode().replace('"', '\\"') + "'"
    if kind == "f":
        forms = (np.format_float_positional, np.format_float_scientific)
        return min((form(np.float32(value), trim="-") for form in forms), key=len)
    return tf.as_dtype(value).name if kind == "type" else str(value).lower()


def format_attr(attr):
    kind = attr.default_value.WhichOneof("value")
    default = f" = {format_value(kind, getattr(attr.default_value, kind))}" if kind else ""
    return f"{attr.name}: {attr.type}{default}"


def test_ops_are_declared_as_in_tensorflow(declarations):
    def in_tensorflow(name):
        op = op_def_registry.get(name)
        return format_args(op.input_arg), format_args(op.output_arg), set(map(format_attr, op.attr))

    assert declarations == {name: in_tensorflow(name) for name in declarations}
