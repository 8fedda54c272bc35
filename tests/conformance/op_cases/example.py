import numpy as np
import tensorflow as tf

from .case import Case


def record(**features):
    example = tf.train.Example()
    for name, values in features.items():
        kind = {"f": "float_list", "i": "int64_list", "s": "bytes_list"}[name[0]]
        getattr(example.features.feature[name], kind).value.extend(values)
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
]
