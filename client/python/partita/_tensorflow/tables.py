"""Reads a lookup table, and builds the function that fills its copy on the daemon."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from .. import _generated, _tensors
from .._generated import Library
from .._state import TableState
from .library import Argument, export_library

_STATIC_OPS = {"HashTableV2", "AnonymousHashTable"}
_MUTABLE_OPS = {
    "MutableHashTableV2",
    "MutableHashTableOfTensorsV2",
    "AnonymousMutableHashTable",
    "AnonymousMutableHashTableOfTensors",
}


def state_of(resource: Any, handle: Any) -> TableState | None:
    """None if the resource is not a table."""
    form = _form_of(resource)
    if form is None:
        return None
    key_dtype, value_dtype, is_static = form
    exported = tf.raw_ops.LookupTableExportV2(
        table_handle=handle, Tkeys=key_dtype, Tvalues=value_dtype
    )
    keys, values = (part.numpy() for part in exported)
    name = (getattr(resource, "_name", None) or "").rstrip("/")
    if is_static:
        # It is as much a part of the function as a constant: other content is another table.
        order = np.argsort(keys)
        keys, values = keys[order], values[order]
        content = b"".join(_tensors.encode(part).SerializeToString() for part in (keys, values))
        name = f"tables/{_generated.digest(content)}"
    return TableState(
        handle=handle,
        name=name,
        is_named=True,
        is_constant=is_static,
        keys=keys,
        values=values,
        make_loader=functools.partial(_loader, resource, key_dtype, value_dtype),
    )


def _form_of(resource: Any) -> tuple[Any, Any, bool] | None:
    """The dtypes of its keys and values, and whether it is static."""
    if hasattr(resource, "key_dtype"):
        is_static = isinstance(resource, tf.lookup.StaticHashTable)
        return resource.key_dtype, resource.value_dtype, is_static
    # Of a table from a SavedModel, only the function that creates it is left.
    for creator in getattr(resource._create_resource, "concrete_functions", ()):
        graph = creator.graph.as_graph_def()
        bodies = [graph.node, *(function.node_def for function in graph.library.function)]
        for node in (node for body in bodies for node in body):
            if node.op in _STATIC_OPS | _MUTABLE_OPS:
                key, value = (tf.as_dtype(node.attr[f"{x}_dtype"].type) for x in ("key", "value"))
                return key, value, node.op in _STATIC_OPS
    return None


def _loader(
    resource: Any,
    key_dtype: Any,
    value_dtype: Any,
    function_name: str,
    table_name: str,
    overwrite: bool,
) -> Library:
    def load(new_keys: Any, new_values: Any, table: Any) -> None:
        if isinstance(resource, tf.lookup.experimental.DenseHashTable):
            # Its export is of buckets, which only a dense table can take apart.
            table = _dense_table(resource, table_name)

        def fill() -> None:
            tf.raw_ops.LookupTableImportV2(table_handle=table, keys=new_keys, values=new_values)

        # Another process may have made the table, and changed it, since we looked.
        is_empty = tf.raw_ops.LookupTableSizeV2(table_handle=table) == 0
        tf.cond(is_empty | overwrite, fill, lambda: None)

    specs = [tf.TensorSpec(None, dtype) for dtype in (key_dtype, value_dtype, tf.resource)]
    concrete = tf.function(load, autograph=False).get_concrete_function(*specs)
    arguments = [Argument("keys"), Argument("values"), Argument("table", variable=table_name)]
    return export_library(concrete, function_name, arguments)


def _dense_table(resource: Any, name: str) -> Any:
    def marker(key: Any) -> Any:
        return tf.constant(np.asarray(key), resource.key_dtype)

    return tf.raw_ops.MutableDenseHashTableV2(
        empty_key=marker(resource._empty_key),
        deleted_key=marker(resource._deleted_key),
        value_dtype=resource.value_dtype,
        value_shape=resource._value_shape,
        shared_name=name,
    )
