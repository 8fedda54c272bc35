"""Reads a lookup table."""

from typing import Any

import numpy as np
import tensorflow as tf

from .. import _generated, _tensors
from .._state import TableState

_STATIC_OPS = {"HashTableV2", "AnonymousHashTable"}
_MUTABLE_OPS = {
    "MutableHashTableV2",
    "MutableHashTableOfTensorsV2",
    "AnonymousMutableHashTable",
    "AnonymousMutableHashTableOfTensors",
}


def state_of(resource: Any, handle: Any) -> TableState | None:
    """Reads a table's content. Returns None if the resource is not a table."""
    form = _form_of(resource)
    if form is None:
        return None
    key_dtype, value_dtype, is_static = form
    exported = tf.raw_ops.LookupTableExportV2(
        table_handle=handle, Tkeys=key_dtype, Tvalues=value_dtype
    )
    keys, values = (part.numpy() for part in exported)
    if isinstance(resource, tf.lookup.experimental.DenseHashTable):
        keys, values = _filled_buckets(resource, keys, values)
    name = (getattr(resource, "_name", None) or "").rstrip("/")
    if is_static:
        # A static table is part of the function, like a constant, so it is named by its content.
        order = np.argsort(keys)
        keys, values = keys[order], values[order]
        content = b"".join(_tensors.encode(part).SerializeToString() for part in (keys, values))
        name = f"tables/{_generated.digest(content)}"
    return TableState(
        handle=handle,
        name=name,
        is_named=True,
        is_constant=is_static,
        dtype=value_dtype.as_datatype_enum,
        read=lambda: values,
        key_dtype=key_dtype.as_datatype_enum,
        keys=keys,
    )


def _form_of(resource: Any) -> tuple[Any, Any, bool] | None:
    """Returns a table's key dtype, its value dtype, and whether it is static."""
    if hasattr(resource, "key_dtype"):
        is_static = isinstance(resource, tf.lookup.StaticHashTable)
        return resource.key_dtype, resource.value_dtype, is_static
    # A table from a SavedModel keeps only the function that creates it, so read that.
    for creator in getattr(resource._create_resource, "concrete_functions", ()):
        graph = creator.graph.as_graph_def()
        bodies = [graph.node, *(function.node_def for function in graph.library.function)]
        for node in (node for body in bodies for node in body):
            if node.op in _STATIC_OPS | _MUTABLE_OPS:
                key, value = (tf.as_dtype(node.attr[f"{x}_dtype"].type) for x in ("key", "value"))
                return key, value, node.op in _STATIC_OPS
    return None


def _filled_buckets(table: Any, keys: Any, values: Any) -> tuple[Any, Any]:
    """A dense table exports all of its buckets, each as a flat key and a flat value."""
    empty, deleted = (
        np.asarray(tf.constant(np.asarray(key), table.key_dtype).numpy(), keys.dtype)
        for key in (table._empty_key, table._deleted_key)
    )
    is_filled = (keys != empty).any(axis=1) & (keys != deleted).any(axis=1)
    count = int(is_filled.sum())
    return (
        keys[is_filled].reshape(count, *empty.shape),
        values[is_filled].reshape(count, *table._value_shape),
    )
