import tempfile

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import FOLDER, Case, sample
from tests.conformance.ops.cases.text.strings import texts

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


def dense_table(keys, values, op="MutableDenseHashTableV2", **attrs):
    markers = [b"empty", b"deleted"] if keys.dtype == object else [-8, -9]
    empty, deleted = (np.full(keys.shape[1:], marker, keys.dtype) for marker in markers)
    defaults = {"empty_key": empty, "deleted_key": deleted, "initial_num_buckets": 4}
    if not op.startswith("Anonymous"):
        defaults["use_node_name_sharing"] = True
    return getattr(ops, op)(
        value_dtype=values.dtype, value_shape=values.shape[1:], **defaults | attrs
    )


def dense(keys, values, op="MutableDenseHashTableV2", refusal=None, **attrs):
    """Inserts all keys, removes the first, and finds them all."""

    def build(k, v):
        handle = write("LookupTableInsertV2", dense_table(keys, values, op, **attrs), k, v)
        handle = after(ops.LookupTableRemoveV2(table_handle=handle, keys=k[:1]), handle)
        found = ops.LookupTableFindV2(table_handle=handle, keys=k, default_value=v[-1])
        return found, ops.LookupTableSizeV2(table_handle=handle)

    return Case(op, build, [keys, values], refusal=refusal)


def dense_round_trip(keys, values):
    """Keys that do not collide lie in the very buckets that TensorFlow gives them."""

    def build(k, v):
        first, second = (
            dense_table(keys, values, "AnonymousMutableDenseHashTable", max_load_factor=0.01)
            for _ in range(2)
        )
        buckets = ops.LookupTableExportV2(
            table_handle=write("LookupTableInsertV2", first, k, v), Tkeys=k.dtype, Tvalues=v.dtype
        )
        second = write("LookupTableImportV2", second, *buckets)
        found = ops.LookupTableFindV2(table_handle=second, keys=k, default_value=v[0])
        return buckets, found, ops.LookupTableSizeV2(table_handle=second)

    return Case("LookupTableExportV2", build, [keys, values])


def text_file(content):
    with tempfile.NamedTemporaryFile(dir=FOLDER, delete=False) as file:
        file.write(content)
    return file.name


def from_file(content, keys, fallback, key_index=-2, value_index=-1, refusal=None, **attrs):
    def build(k):
        handle = table("HashTableV2", keys, fallback)
        fill = ops.InitializeTableFromTextFileV2(
            table_handle=handle,
            filename=text_file(content),
            key_index=key_index,
            value_index=value_index,
            **attrs,
        )
        handle = after(fill, handle)
        found = ops.LookupTableFindV2(table_handle=handle, keys=k, default_value=fallback)
        return found, ops.LookupTableSizeV2(table_handle=handle)

    return Case("InitializeTableFromTextFileV2", build, [keys], refusal=refusal)


def by_reference(kind, writer, values=NUMBERS, **attrs):
    """The ops of early TensorFlow 1, whose handle is a reference to strings."""

    def build(k, v):
        handle = table(kind, WORDS, values, **attrs)
        if writer == "InitializeTableFromTextFile":
            source = {"filename": text_file(b"z\na\n"), "key_index": -2, "value_index": -1}
        else:
            source = {"keys": k[:1], "values": v[:1]}
        with tf.control_dependencies([getattr(ops, writer)(table_handle=handle, **source)]):
            results = [
                ops.LookupTableFind(table_handle=handle, keys=k, default_value=v[1]),
                ops.LookupTableSize(table_handle=handle),
            ]
            if kind != "HashTable":
                results += ops.LookupTableExport(
                    table_handle=handle, Tkeys=k.dtype, Tvalues=v.dtype
                )
        return results

    readers = ["LookupTableFind", "LookupTableSize", "LookupTableExport"] if attrs else []
    return [Case(op, build, [WORDS, values]) for op in (kind, writer, *readers)]


VOCABULARY = texts(["a", "b c", "d\te", "z"])
ABSENT = np.int64(-1)
PAIRS = np.array([[1, 2], [2, 1], [-8, 0]])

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
    dense(np.arange(0, 6400, 64), sample((100,))),
    dense(WORDS, sample((3, 2), np.int64), "AnonymousMutableDenseHashTable"),
    dense(PAIRS, sample((3,), bool)),
    dense(sample((3, 2), object), sample((3, 4))),
    dense(np.array([1, -8]), NUMBERS[:2], refusal="key 1 is the table's empty_key"),
    dense(texts(["deleted"]), NUMBERS[:1], refusal="key 0 is the table's deleted_key"),
    dense(NUMBERS, NUMBERS, deleted_key=np.int64(-8), refusal="must differ"),
    dense(NUMBERS, NUMBERS, initial_num_buckets=12, refusal="power of 2"),
    dense(NUMBERS, NUMBERS, max_load_factor=1.0, refusal="between 0 and 1"),
    dense(PAIRS, NUMBERS, empty_key=NUMBERS, deleted_key=-NUMBERS, refusal="must have shape [3]"),
    dense_round_trip(NUMBERS, sample((3, 2))),
    dense_round_trip(NUMBERS[:2].astype(np.int32), sample((2,))),
    dense_round_trip(WORDS, NUMBERS),
    dense_round_trip(PAIRS, NUMBERS),
    dense_round_trip(sample((3, 2), object), NUMBERS),
    *(
        from_file(content, VOCABULARY, ABSENT)
        for content in (b"a\nb c\nd\te\n", b"a\r\nb c\r\nz", b"b\r c\na\r\r\nz\n\r", b"z\r")
    ),
    from_file("a\r\nz\r\n".encode("utf-8-sig"), texts(["a", "\ufeffa", "z"]), ABSENT),
    from_file("7\n".encode("utf-8-sig"), NUMBERS, ABSENT, refusal="starts with a byte order mark"),
    from_file("a\nz\n".encode("utf-16"), VOCABULARY, ABSENT, refusal="save it as UTF-8"),
    from_file(b"a\rz\r", VOCABULARY, ABSENT, refusal="end in CR alone"),
    from_file(b"a\nz\n\nb c\n", VOCABULARY, ABSENT, vocab_size=2, offset=10),
    from_file(b"a\nb\n", np.arange(3), texts("?"), -1, -2, offset=1),
    from_file(b"0.5,x,a\n-2,,z,more\n", VOCABULARY, np.float32(0), 2, 0, delimiter=","),
    from_file(b"a\t5\nz\t6\n", VOCABULARY, np.int32(0), 0, 1, offset=2),
    from_file(b"7\n-1\n", NUMBERS, ABSENT),
    from_file(b"a\n\nb\n", VOCABULARY, ABSENT, refusal="it is empty"),
    from_file(b"a\nb\na\n", VOCABULARY, ABSENT, refusal='key "a" is given twice'),
    from_file(b"a\n", VOCABULARY, ABSENT, vocab_size=2, refusal="has 1 lines"),
    from_file(b"", VOCABULARY, ABSENT, refusal="no lines"),
    from_file(
        b"a\t1\nb\n", VOCABULARY, ABSENT, 0, 1, refusal=r"no column 1 when it is split at '\t'"
    ),
    from_file(b"a\n", NUMBERS, ABSENT, refusal="'a' is not a valid int64"),
    from_file(b"a\n", VOCABULARY, np.float32(0), refusal="line numbers are int64"),
    *by_reference("HashTable", "InitializeTable"),
    *by_reference("HashTable", "InitializeTableFromTextFile"),
    *by_reference("MutableHashTable", "LookupTableImport"),
    *by_reference(
        "MutableHashTableOfTensors", "LookupTableInsert", sample((3, 2)), value_shape=[2]
    ),
]
