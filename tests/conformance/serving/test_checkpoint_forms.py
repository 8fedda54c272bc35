"""Checkpoints from early TensorFlow and from big-endian machines."""

import numpy as np
import pytest
import tensorflow as tf

from tests.conformance.ops.cases.case import COMPLEXES, INTEGERS, sample
from tests.harness.checkpoint_files import SNAPPY, snappy, varint, write_checkpoint

DTYPES = [np.float16, np.float32, np.float64, *INTEGERS, *COMPLEXES, bool, object]
TENSORS = {f"network/layer/{np.dtype(t).name}": sample((2, 3), t, -100, 100) for t in DTYPES}


def restore(prefix, tensors, slices=None):
    return tf.raw_ops.RestoreV2(
        prefix=prefix,
        tensor_names=list(tensors),
        shape_and_slices=slices or [""] * len(tensors),
        dtypes=[tf.as_dtype(value.dtype) for value in tensors.values()],
    )


@pytest.mark.parametrize("form", [{"compression": SNAPPY}, {"order": ">"}], ids=str)
def test_restores_what_tensorflow_does(session, tmp_path, form):
    prefix = write_checkpoint(tmp_path / "model", TENSORS, **form)
    reference = tf.train.load_checkpoint(prefix)
    wholes = session.run(restore(prefix, TENSORS))
    rows = session.run(restore(prefix, TENSORS, ["2 3 1,1:-"] * len(TENSORS)))
    for (name, want), whole, row in zip(TENSORS.items(), wholes, rows, strict=True):
        np.testing.assert_array_equal(reference.get_tensor(name), want)
        np.testing.assert_array_equal(whole, want)
        np.testing.assert_array_equal(row, want[1:])


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"compression": SNAPPY, "compress": lambda block: snappy(block)[:-1]}, "not valid Snappy"),
        ({"compression": SNAPPY, "compress": lambda block: b""}, "not valid Snappy"),
        ({"compression": SNAPPY, "compress": lambda block: varint(2**32 - 1)}, "far more than"),
        ({"compression": 2}, "unknown compression type 2"),
    ],
)
def test_refuses_a_bad_compressed_block(session, tmp_path, form, cause):
    prefix = write_checkpoint(tmp_path / "model", TENSORS, **form)
    with pytest.raises(tf.errors.DataLossError, match=cause):
        session.run(restore(prefix, TENSORS))


def test_does_not_relabel_big_endian_data_by_merging(session, tmp_path):
    prefix = write_checkpoint(tmp_path / "model", TENSORS, order=">")
    merge = tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=[prefix], destination_prefix=str(tmp_path / "merged")
    )
    with pytest.raises(tf.errors.UnimplementedError, match="big-endian"):
        session.run(merge)
