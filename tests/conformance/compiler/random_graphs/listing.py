"""A graph as text, a node to a line."""

import numpy as np
import tensorflow as tf


def shape_text(shape):
    if shape.unknown_rank:
        return "[...]"
    return "[" + ",".join("?" if dim.size < 0 else str(dim.size) for dim in shape.dim) + "]"


def attr_text(attr):
    """Empty for dtypes and the like, which only crowd the line."""
    match attr.WhichOneof("value"):
        case "tensor":
            values = tf.make_ndarray(attr.tensor)
            return str(values.tolist()) if np.size(values) <= 8 else ""
        case "func":
            return attr.func.name
        case "list":
            return ",".join([*map(str, attr.list.i), *(func.name for func in attr.list.func)])
        case "s":
            return attr.s.decode(errors="replace")
        case "i" | "f" | "b" as kind:
            return str(getattr(attr, kind) or "")
    return ""


def node_text(node):
    public = sorted(name for name in node.attr if not name.startswith("_"))
    attrs = [f"{name}={text}" for name in public if (text := attr_text(node.attr[name]))]
    dtypes = [node.attr[name].type for name in ("DstT", "dtype", "T") if name in node.attr]
    dtype = tf.as_dtype(dtypes[0]).name if dtypes and dtypes[0] else ""
    shapes = " ".join(map(shape_text, node.attr["_output_shapes"].list.shape))
    return f"  {node.name} = {node.op}({', '.join([*node.input, *attrs])})  {dtype}{shapes}"


def listing(graph):
    definition = graph.as_graph_def(add_shapes=True)
    lines = ["graph:", *map(node_text, definition.node)]
    for function in definition.library.function:
        signature = function.signature
        lines.append(f"{signature.name}({', '.join(arg.name for arg in signature.input_arg)}):")
        lines += map(node_text, function.node_def)
        lines.append(f"  return {', '.join(function.ret[a.name] for a in signature.output_arg)}")
    return "\n".join(lines)
