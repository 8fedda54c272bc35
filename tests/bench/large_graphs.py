"""GraphDefs of any size, written node by node, since tracing that many would take minutes.

Each form takes about the number of nodes to make, and computes its own answer with NumPy.
"""

import numpy as np
import tensorflow as tf

WIDTH = 4
INPUT = np.random.default_rng(0).uniform(-1, 1, (WIDTH, WIDTH)).astype(np.float32)
FLOAT, INT = ({"type": dtype.as_datatype_enum} for dtype in (tf.float32, tf.int32))


class LargeGraph:
    """It is fed INPUT as `x`. Once `setup` has run, `result` first gives `expected`."""

    def __init__(self):
        self.definition = tf.compat.v1.GraphDef(versions={"producer": tf.version.GRAPH_DEF_VERSION})
        self.add("Placeholder", name="x", dtype=FLOAT)
        self.setup = self.result = self.expected = None
        self._rng = np.random.default_rng(1)

    def add(self, op, *inputs, name=None, **attrs):
        name = name or f"n{len(self.definition.node)}"
        attrs = {key: tf.compat.v1.AttrValue(**fields) for key, fields in attrs.items()}
        self.definition.node.add(name=name, op=op, input=inputs, attr=attrs)
        return name

    def constant(self, array):
        dtype = FLOAT if array.dtype == np.float32 else INT
        return self.add("Const", dtype=dtype, value={"tensor": tf.make_tensor_proto(array)})

    def vector(self):
        """No two are equal, so that no two nodes can be merged."""
        values = self._rng.uniform(-1, 1, WIDTH).astype(np.float32)
        return self.constant(values), values

    def rotation(self):
        values = np.linalg.qr(self._rng.standard_normal((WIDTH, WIDTH))).Q.astype(np.float32)
        return self.constant(values), values

    def permutation(self):
        values = self._rng.permutation(WIDTH).astype(np.int32)
        return self.constant(values), values

    def finish(self, result, expected, setup=()):
        self.setup = self.add("NoOp", *(f"^{name}" for name in setup))
        self.result, self.expected = f"{result}:0", expected
        return self


def elementwise_chain(nodes):
    graph, last, value = LargeGraph(), "x", INPUT
    for _ in range(nodes // 3):
        name, offset = graph.vector()
        last = graph.add("Tanh", graph.add("AddV2", last, name, T=FLOAT), T=FLOAT)
        value = np.tanh(value + offset)
    return graph.finish(last, value)


def wide_fan(nodes):
    graph, arms, total = LargeGraph(), [], np.zeros(INPUT.shape)
    for _ in range(nodes // 3):
        name, scale = graph.vector()
        arms.append(graph.add("Cos", graph.add("Mul", "x", name, T=FLOAT), T=FLOAT))
        total += np.cos(INPUT * scale)
    result = graph.add("AddN", *arms, T=FLOAT, N={"i": len(arms)})
    return graph.finish(result, total.astype(np.float32))


def updated_variables(nodes):
    graph, setup, reads, total = LargeGraph(), [], [], np.zeros(INPUT.shape)
    shape = {"shape": tf.TensorShape(INPUT.shape).as_proto()}
    start = graph.constant(np.ones_like(INPUT))
    for index in range(nodes // 6):
        name, scale = graph.vector()
        handle = graph.add(
            "VarHandleOp", dtype=FLOAT, shape=shape, shared_name={"s": b"%d" % index}
        )
        setup.append(graph.add("AssignVariableOp", handle, start, dtype=FLOAT))
        change = graph.add("Mul", "x", name, T=FLOAT)
        update = graph.add("AssignAddVariableOp", handle, change, dtype=FLOAT)
        reads.append(graph.add("ReadVariableOp", handle, f"^{update}", dtype=FLOAT))
        total += 1 + INPUT * scale
    result = graph.add("AddN", *reads, T=FLOAT, N={"i": len(reads)})
    return graph.finish(result, total.astype(np.float32), setup)


def small_products(nodes):
    graph, last, value = LargeGraph(), "x", INPUT
    for _ in range(nodes // 2):
        name, matrix = graph.rotation()
        last, value = graph.add("MatMul", last, name, T=FLOAT), value @ matrix
    return graph.finish(last, value)


def unfusable_chain(ops):
    """Products and gathers in turn. Their constants come on top of `ops`."""
    graph, last, value = LargeGraph(), "x", INPUT
    axis = graph.constant(np.array(0, np.int32))
    for _ in range(ops // 2):
        (weights, matrix), (indices, order) = graph.rotation(), graph.permutation()
        product = graph.add("MatMul", last, weights, T=FLOAT)
        last = graph.add("GatherV2", product, indices, axis, Tparams=FLOAT, Tindices=INT, Taxis=INT)
        value = (value @ matrix)[order]
    return graph.finish(last, value)


FORMS = [elementwise_chain, wide_fan, updated_variables, small_products]
