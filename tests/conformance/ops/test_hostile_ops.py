"""Every op survives wrong ranks, sizes, indices and attributes.

Each trial spoils a node of a valid case, and sends it with no TensorFlow client in between to check
it. The daemon may compute it or refuse it, but must answer. `./dev test --full` runs this under
ASan and UBSan. --trials and --seed search further.
"""

import collections
import dataclasses
import random
import warnings

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tests.conformance.ops.cases.case import FOLDER
from tests.harness.daemon import Daemon, Native
from tests.harness.mutations import DTYPES, mutate

from .cases import all_cases

v1 = tf.compat.v1
CASES_PER_OP = 4
STEP_TIMEOUT_MS, PATIENCE_SECONDS = 500, 60
OUR_FAULT = {tf.errors.INTERNAL, tf.errors.UNKNOWN, tf.errors.UNAVAILABLE}

CASES = collections.defaultdict(list)
for module, case in all_cases():
    if case.refusal is None:
        CASES[module, case.op].append(case)


class Master:
    """tensorflow.MasterService, on a daemon that is started anew if it dies."""

    def __init__(self, bin_dir):
        self._bin_dir = bin_dir
        self.start()

    def start(self):
        flags = [f"--file_root={FOLDER}", "--specialize_after=1", "--memory_limit_mb=64"]
        self.daemon = Daemon(self._bin_dir, *flags)
        api = Native(self.daemon.address, service="tensorflow.MasterService")
        self._methods = {
            name: api.prepare(name) for name in ("CreateSession", "RunStep", "CloseSession")
        }

    def _call(self, name, fill=lambda _: None, **fields):
        stub, example = self._methods[name]
        request = type(example)(**fields)
        fill(request)
        return stub(request, PATIENCE_SECONDS)

    def run(self, graph, feeds, steps):
        """Runs each list of nodes in a new session. Gives the last step's reply."""

        def add_graph(request):
            request.graph_def.ParseFromString(graph.SerializeToString())
            request.config.isolate_session_state = True
            request.config.operation_timeout_in_ms = STEP_TIMEOUT_MS

        def add_feeds(request):
            for name, tensor in feeds.items():
                request.feed.add(name=name).tensor.ParseFromString(tensor.SerializeToString())

        handle = self._call("CreateSession", add_graph).session_handle
        common = {"session_handle": handle, "store_errors_in_response_body": True}
        replies = [self._call("RunStep", add_feeds, target=step, **common) for step in steps]
        self._call("CloseSession", session_handle=handle)
        return replies[-1]


@pytest.fixture(scope="module")
def master(bin_dir):
    running = Master(bin_dir)
    yield running
    # Under ASan, a leak fails the exit.
    assert running.daemon.stop() == 0, running.daemon.log


def encode(array):
    if array.size:
        return tf.make_tensor_proto(array, shape=array.shape)
    tensor = tf.make_tensor_proto(array.reshape(0))
    tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
    return tensor


@dataclasses.dataclass
class Specimen:
    """A valid graph, one node of which is to be spoilt."""

    graph: v1.GraphDef
    op: str
    node_name: str
    feeds: dict
    # What a trial may change: the node's own inputs where they can be fed, or else the feeds.
    inputs: dict
    setup: list
    results: list

    def node_in(self, graph):
        bodies = [graph.node, *(function.node_def for function in graph.library.function)]
        nodes = (node for body in bodies for node in body if node.op == self.op)
        return next(node for node in nodes if self.node_name in ("", node.name))


def prepare(case, daemon, rng):
    with tf.Graph().as_default() as graph:
        arrays = [np.asarray(value) for value in case.inputs]
        placeholders = [v1.placeholder(tf.as_dtype(array.dtype)) for array in arrays]
        results = tf.nest.flatten(case.build(*placeholders), expand_composites=True)
        setup = [variable.initializer for variable in v1.global_variables()]
        setup += v1.get_collection(v1.GraphKeys.TABLE_INITIALIZERS)
    feeds = {tensor.name: array for tensor, array in zip(placeholders, arrays, strict=True)}
    candidates = [op for op in graph.get_operations() if op.type == case.op]
    target = rng.choice(candidates) if candidates else None
    specimen = Specimen(
        graph.as_graph_def(),
        case.op,
        target.name if target else "",
        feeds,
        dict(feeds),
        [getattr(item, "op", item).name for item in setup],
        [getattr(item, "op", item).name for item in results],
    )
    # Inside TensorFlow 1's loops and branches, nothing can be fed or fetched.
    if target is not None and target._get_control_flow_context() is None and case.op != "Merge":
        feed_inputs_directly(specimen, target, daemon)
    return specimen


def feed_inputs_directly(specimen, target, daemon):
    """Gives each plain input of the node a placeholder of its own, with the value that it had."""
    wanted = {i: tensor for i, tensor in enumerate(target.inputs) if tensor.dtype in DTYPES}
    if not wanted or not all(target.graph.is_fetchable(tensor) for tensor in wanted.values()):
        return
    config = v1.ConfigProto(isolate_session_state=True)
    with v1.Session(daemon.target, target.graph, config) as session:
        session.run(specimen.setup, specimen.feeds)
        values = session.run(wanted, specimen.feeds)
    node, specimen.inputs = specimen.node_in(specimen.graph), {}
    for i, value in values.items():
        name, dtype = f"spoilt_input_{i}", wanted[i].dtype
        node.input[i] = name
        # What gave the input may have effects that the node needs.
        node.input.append(f"^{wanted[i].op.name}")
        specimen.graph.node.add(name=name, op="Placeholder").attr["dtype"].type = dtype._type_enum
        specimen.inputs[f"{name}:0"] = np.asarray(value, dtype.as_numpy_dtype)


def follow_dtypes(graph, node, inputs):
    """Gives the node's own placeholders the dtypes that its attributes now ask for."""
    dtypes = []
    for arg in op_def_registry.get(node.op).input_arg:
        count = min(node.attr[arg.number_attr].i, len(node.input)) if arg.number_attr else 1
        if arg.type_list_attr:
            dtypes += node.attr[arg.type_list_attr].list.type
        else:
            dtypes += [node.attr[arg.type_attr].type if arg.type_attr else arg.type] * count
    placeholders = {other.name: other for other in graph.node if other.name.startswith("spoilt_")}
    for name, dtype in zip(node.input, map(tf.as_dtype, dtypes), strict=False):
        array = inputs.get(f"{name}:0")
        if name in placeholders and dtype != tf.string and array.dtype != object:
            placeholders[name].attr["dtype"].type = dtype.as_datatype_enum
            with warnings.catch_warnings(action="ignore"):
                inputs[f"{name}:0"] = array.astype(dtype.as_numpy_dtype)


def attempt(master, specimen, rng=None):
    """With no `rng`, nothing is spoilt. Gives the reply, and what was changed."""
    graph, inputs = v1.GraphDef(), dict(specimen.inputs)
    graph.CopyFrom(specimen.graph)
    node = specimen.node_in(graph)
    changes = mutate(rng, node, inputs) if rng else []
    follow_dtypes(graph, node, inputs)
    feeds = {name: encode(array) for name, array in (specimen.feeds | inputs).items()}
    # The node alone, since its users may no longer fit it; then with them, on both kinds of plan.
    steps = [specimen.setup, [specimen.node_name], specimen.results, specimen.results]
    try:
        return master.run(graph, feeds, [step for step in steps if any(step)]), changes
    except grpc.RpcError as error:
        log, shapes = master.daemon.log, {name: array.shape for name, array in inputs.items()}
        master.daemon.process.kill()
        master.start()
        pytest.fail(f"{error.code()} after {changes}\ninputs: {shapes}\n{log[:6000]}", False)


@pytest.mark.parametrize(("module", "op"), CASES, ids=map("-".join, CASES))
def test_spoilt_nodes_get_an_answer(master, request, module, op):
    rng = random.Random(f"{request.config.getoption('--seed')} {module} {op}")
    trials = request.config.getoption("--trials")
    cases = CASES[module, op]
    cases = rng.sample(cases, min(len(cases), max(CASES_PER_OP, trials // 20)))
    for case in cases:
        specimen = prepare(case, master.daemon, rng)
        reply, _ = attempt(master, specimen)
        # A trial proves nothing unless the graph ran before it was spoilt.
        limits = (tf.errors.RESOURCE_EXHAUSTED, tf.errors.DEADLINE_EXCEEDED)
        assert reply.status_code in (tf.errors.OK, *limits), reply.status_error_message
        for _ in range(trials // len(cases)):
            reply, changes = attempt(master, specimen, rng)
            assert reply.status_code not in OUR_FAULT, (changes, reply.status_error_message)
