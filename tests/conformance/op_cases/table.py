import numpy as np
import tensorflow as tf

from .case import Case, sample

ops = tf.raw_ops
WORDS = np.array([b"a", b"", b"long" * 20], object)
NUMBERS = np.array([7, -1, 2**40])


def table(op, keys=WORDS, values=NUMBERS, **attrs):
    if not op.startswith("Anonymous"):
        attrs["use_node_name_sharing"] = True
    return getattr(ops, op)(key_dtype=keys.dtype, value_dtype=values.dtype, **attrs)


def after(op, handle):
    with tf.control_dependencies([op]):
        return tf.identity(handle)


def write(op, handle, keys, values):
    return after(getattr(ops, op)(table_handle=handle, keys=keys, values=values), handle)


def look_up(kind, writer, keys, values, refusal=None, **attrs):
    """Fills a table with all but the last key, and finds them all."""

    def build(k, v):
        handle = write(writer, table(kind, keys, values, **attrs), k[:-1], v[:-1])
        found = ops.LookupTableFindV2(table_handle=handle, keys=[k, k[::-1]], default_value=v[0])
        return found, ops.LookupTableSizeV2(table_handle=handle)

    return [Case(op, build, [keys, values], refusal=refusal) for op in (kind, writer)]


def remove_and_export(keys, values):
    handle = write("LookupTableInsertV2", table("MutableHashTableV2"), keys, values)
    handle = after(
        ops.LookupTableRemoveV2(table_handle=handle, keys=[keys[0], keys[2], "no"]), handle
    )
    return ops.LookupTableExportV2(table_handle=handle, Tkeys=tf.string, Tvalues=tf.int64)


def count_up(keys, values):
    """Each run sees what the one before left, and each key has its own default."""
    handle = table("MutableHashTableV2")
    found = ops.LookupTableFindV2(table_handle=handle, keys=keys, default_value=values)
    return ops.LookupTableSizeV2(
        table_handle=write("LookupTableInsertV2", handle, keys, found + 1)
    ), found


def find_in(build_handle, refusal):
    def build(keys, values):
        handle = build_handle(keys, values)
        return ops.LookupTableFindV2(table_handle=handle, keys=keys, default_value=values[0])

    return Case("LookupTableFindV2", build, [WORDS, NUMBERS], refusal=refusal)


def hidden(handle):
    """The handle, without the types by which the client would refuse it itself."""
    return tf.compat.v1.placeholder_with_default(handle, ())


def initialized(keys, values):
    return write("InitializeTableV2", table("HashTableV2"), keys, values)


CASES = [
    *look_up("HashTableV2", "InitializeTableV2", WORDS, NUMBERS),
    *look_up("AnonymousHashTable", "LookupTableImportV2", NUMBERS, WORDS),
    *look_up("MutableHashTableV2", "LookupTableInsertV2", np.arange(2000), sample((2000,))),
    *look_up("AnonymousMutableHashTable", "LookupTableImportV2", WORDS, sample((3,), bool)),
    *look_up(
        "MutableHashTableOfTensorsV2", "LookupTableInsertV2", WORDS, sample((3, 4)), value_shape=[4]
    ),
    *look_up(
        "AnonymousMutableHashTableOfTensors",
        "LookupTableInsertV2",
        NUMBERS,
        sample((3, 2), object),
        value_shape=[2],
    ),
    *look_up(
        "MutableHashTableV2", "LookupTableInsertV2", WORDS, sample((3, 4)), "must have shape [2]"
    ),
    *look_up("HashTableV2", "LookupTableInsertV2", WORDS, NUMBERS, "cannot change"),
    *(
        Case(op, remove_and_export, [WORDS, NUMBERS])
        for op in ("LookupTableRemoveV2", "LookupTableExportV2")
    ),
    *(Case(op, count_up, [WORDS, NUMBERS]) for op in ("LookupTableFindV2", "LookupTableSizeV2")),
    find_in(lambda k, v: table("HashTableV2"), "not initialized"),
    find_in(lambda k, v: hidden(table("MutableHashTableV2", NUMBERS)), "maps int64 to int64"),
    find_in(lambda k, v: initialized([k[0], k[0]], v[:2]), "given twice"),
    find_in(lambda k, v: write("InitializeTableV2", initialized(k, v), k, -v), "cannot change"),
]
