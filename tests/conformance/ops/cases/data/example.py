import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, raw
from tests.conformance.ops.cases.text.strings import texts


def fill(feature, name, values):
    """The first letter of the name gives the dtype."""
    kind = {"f": "float_list", "i": "int64_list", "s": "bytes_list"}[name[0]]
    getattr(feature, kind).value.extend(values)


def record(**features):
    example = tf.train.Example()
    for name, values in features.items():
        fill(example.features.feature[name], name, values)
    return example.SerializeToString()


def sequence(context, **lists):
    # An Example's features are a SequenceExample's context.
    example = tf.train.SequenceExample.FromString(context)
    for name, steps in lists.items():
        feature_list = example.feature_lists.feature_list[name]
        for values in steps:
            fill(feature_list.feature.add(), name, values)
    return example.SerializeToString()


RECORDS = [
    record(f=[1.5, 2], i=[7], s=[b"a", b"", b"\xff"]),
    b"",
    record(i=[-1, 2, 3, 4], s=[b"b"]) + record(f=[3, 4], s=[b"later"]),
]


def parse(features, records=RECORDS, refusal=None):
    def build(serialized):
        serialized = tf.ensure_shape(serialized, np.shape(np.array(records, object)))
        return tf.io.parse_example(serialized, features)

    return Case("ParseExampleV2", build, [np.array(records, object)], refusal=refusal)


EVERY_FORM = {
    "f": tf.io.FixedLenFeature([2, 1], tf.float32, [[-1], [-2]]),
    "i": tf.io.RaggedFeature(tf.int64),
    "s": tf.io.VarLenFeature(tf.string),
    "absent": tf.io.VarLenFeature(tf.float32),
}

SEQUENCES = [
    sequence(RECORDS[0], f=[[1, 2], [3, 4], [5, 6]], s=[[b"a", b"b"], [], [b"c"]], i=[[1]]),
    sequence(b"", i=[], s2=[[b"a"], [], [b"b", b"c"]]),
    sequence(RECORDS[2], f=[[0, 0]], i=[[2], [3]], s2=[[b"e"]])
    + sequence(b"", f=[[7, 8]], s=[[b"d"]]),
]
EVERY_LIST = {
    "f": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True),
    "i": tf.io.FixedLenSequenceFeature([], tf.int64),
    "s": tf.io.VarLenFeature(tf.string),
    "ragged": tf.io.RaggedFeature(tf.string, "s2", row_splits_dtype=tf.int64),
}


def parse_sequences(lists=EVERY_LIST, records=SEQUENCES, refusal=None):
    records = texts(records)

    def build(serialized):
        serialized = tf.ensure_shape(serialized, records.shape)
        return tf.io.parse_sequence_example(serialized, EVERY_FORM, lists)

    return Case("ParseSequenceExampleV2", build, [records], refusal=refusal)


def old_form(op, serialized, **more):
    arguments = {
        "sparse_keys": ["s", "absent"],
        "sparse_types": [tf.string, tf.int64],
        "dense_keys": ["f", "i"],
        "dense_defaults": [np.array([-1, -2], np.float32), np.int64(9)],
        "dense_shapes": [[2], [None]],
    }
    return raw(op, serialized=texts(serialized), **arguments | more)


def old_sequence_form(op, serialized, **more):
    arguments = {
        "context_sparse_keys": ["s"],
        "context_sparse_types": [tf.string],
        "context_dense_keys": ["f"],
        "context_dense_defaults": [np.array([-1, -2], np.float32)],
        "context_dense_shapes": [[2]],
        "feature_list_sparse_keys": ["s"],
        "feature_list_sparse_types": [tf.string],
        "feature_list_dense_keys": ["f"],
        "feature_list_dense_types": [tf.float32],
        "feature_list_dense_shapes": [[2]],
        "feature_list_dense_missing_assumed_empty": ["f"],
    }
    if op == "ParseSequenceExample":
        kinds = ("context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense")
        arguments |= {f"N{kind}": 1 for kind in kinds}
    return raw(op, serialized=texts(serialized), **arguments | more)


JSON = """{"features": {"feature": {
    "s": {"bytesList": {"value": ["YQ==", ""]}},
    "i": {"int64_list": {"value": ["9007199254740993", -1]}},
    "f": {"floatList": {"value": [0.5, "Infinity"]}}}}}"""


def parse_json(text):
    """The order of fields in the bytes is free, so what they hold is compared."""
    serialized = tf.ensure_shape(tf.io.decode_json_example(text), [2])
    return tf.io.parse_example(serialized, EVERY_FORM)


CASES = [
    parse(EVERY_FORM),
    parse(EVERY_FORM, RECORDS[0]),
    parse(EVERY_FORM, []),
    parse(
        {
            "s": tf.io.FixedLenSequenceFeature([], tf.string, True, "pad"),
            "f": tf.io.FixedLenSequenceFeature([2], tf.float32, True),
        }
    ),
    parse(
        {"f": tf.io.FixedLenFeature([2], tf.float32)}, refusal="example 1: feature 'f' is required"
    ),
    parse({"i": tf.io.FixedLenFeature([], tf.int64, 0)}, refusal="has 4 values"),
    parse({"i": tf.io.VarLenFeature(tf.string)}, refusal="is int64, not string"),
    parse(EVERY_FORM, [b"\x0a\xff"], "not a serialised Example"),
    old_form("ParseExample", RECORDS, names=texts([])),
    old_form("ParseExample", RECORDS[0], names=texts([]), refusal="must have rank 1"),
    old_form(
        "ParseExample", [b"\xff"], names=texts(["first"]), refusal="example 'first': it is not"
    ),
    *(old_form("ParseSingleExample", one, num_sparse=2) for one in RECORDS),
    parse_sequences(),
    parse_sequences(records=SEQUENCES[0]),
    parse_sequences(records=[]),
    parse_sequences(records=[b"\x12\xff"], refusal="not a serialised SequenceExample"),
    parse_sequences(
        {"f": tf.io.FixedLenSequenceFeature([2], tf.float32)},
        refusal="example 1: feature 'f' is required",
    ),
    parse_sequences(
        {"s": tf.io.FixedLenSequenceFeature([2], tf.string, True)}, refusal="has 0 values"
    ),
    parse_sequences({"i": tf.io.VarLenFeature(tf.float32)}, refusal="is int64, not float32"),
    old_sequence_form("ParseSequenceExample", SEQUENCES, debug_name=texts([])),
    *(
        old_sequence_form("ParseSingleSequenceExample", one, debug_name=texts("name"))
        for one in SEQUENCES
    ),
    Case("DecodeJSONExample", parse_json, [texts([JSON, "{}"])]),
    raw("DecodeJSONExample", json_examples=texts('{"other": 1}'), refusal="not an Example in JSON"),
]
