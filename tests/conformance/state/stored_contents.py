"""What the stores in tests/data hold."""

import numpy as np
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.conformance.ops.cases.case import NUMBERS
from tests.harness.daemon import Native
from tests.harness.traced import read, run

from .stores import count, floats

v1 = tf.compat.v1


def check_contents(daemon):
    api, listed = Native(daemon.address), daemon.cli("containers").stdout.splitlines()
    assert [line.partition(", on ")[0] for line in listed] == [
        "default: sync, 5 functions, 20 resources",
        "lazy: periodic, 0 functions, 1 resources",
        "scratch: off, 0 functions, 0 resources",
        "localhost (sessions): sync, 0 functions, 3 resources",
    ]
    for dtype in [*NUMBERS, bool]:
        assert_array_equal(
            read(api, np.dtype(dtype).name),
            np.arange(6).reshape(2, 3).astype(dtype),
            strict=True,
        )
    assert api.ReadVariable(name="words")["value"]["string_values"] == ["é", ""]
    assert_array_equal(read(api, "long"), np.arange(70_000, dtype=np.int32))
    assert_array_equal(read(api, "patched"), [[0, 0], [3, 3], [0, 0], [1, 1]])
    assert count(api, 41, request_id="first") == 41
    assert read(api, "n") == 42
    assert_array_equal(run(api, "tally", [1, 2, 3], floats(0), "table")[0], [0, 21, 1])
    assert read(Native(daemon.address, "lazy"), "v") == 7
    with tf.Graph().as_default(), v1.Session(daemon.target) as session:

        def stored(name, dtype):
            handle = tf.raw_ops.VarHandleOp(dtype=dtype, shape=None, shared_name=name)
            return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)

        items = tf.raw_ops.TensorListStack(
            input_handle=stored("list", tf.variant), element_shape=-1, element_dtype=tf.float32
        )
        assert_array_equal(session.run(items), [0, 2.5])
        words = tf.raw_ops.HashTableV2(
            key_dtype=tf.string, value_dtype=tf.int32, shared_name="vocabulary"
        )
        found = tf.raw_ops.LookupTableFindV2(table_handle=words, keys=["b", "z"], default_value=-1)
        assert_array_equal(session.run(found), [1, -1])
        assert_array_equal(session.run(stored("pointer", tf.resource)).tobytes().count(b"list"), 1)
    assert "damaged" not in daemon.log
