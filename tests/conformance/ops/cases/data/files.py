import functools
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import FOLDER, NUMBERS, Case, raw, sample
from tests.conformance.ops.cases.text.strings import texts

DTYPES = [*NUMBERS, bool, object]
TABLE = sample((200, 3))


@functools.cache
def checkpoint():
    """Written by TensorFlow, in two shards: one tensor of each dtype, and one in slices."""
    first, second, prefix = (f"{FOLDER}/{name}" for name in ("a", "b", "merged"))
    names = [np.dtype(dtype).name for dtype in DTYPES]
    tensors = [sample((4, 5), dtype) for dtype in DTYPES]
    # Enough long names for the index to need several blocks.
    names += [f"{i:04}" * 100 for i in range(1500)]
    tensors += [np.int32(i) for i in range(1500)]
    slices = [""] * len(names) + ["200 3 0,100:-"]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        save = tf.raw_ops.SaveV2
        session.run(
            save(
                prefix=first,
                tensor_names=[*names, "table"],
                shape_and_slices=slices,
                tensors=[*tensors, TABLE[:100]],
            )
        )
        session.run(
            save(
                prefix=second,
                tensor_names=["table"],
                shape_and_slices=["200 3 100,100:0,3"],
                tensors=[TABLE[100:]],
            )
        )
        session.run(
            tf.raw_ops.MergeV2Checkpoints(
                checkpoint_prefixes=[first, second], destination_prefix=prefix
            )
        )
    return prefix


def restore(name, dtype, part="", refusal=None):
    def build(parts):
        return tf.raw_ops.RestoreV2(
            prefix=checkpoint(), tensor_names=[name], shape_and_slices=parts, dtypes=[dtype]
        )

    return Case(
        "RestoreV2", build, [np.array([part], object)], label=f"{name[:12]}{part}", refusal=refusal
    )


def read_file():
    path = Path(FOLDER, "bytes")
    path.write_bytes(bytes(range(256)))
    return tf.io.read_file(str(path))


def write_and_read(contents):
    path = f"{tempfile.mkdtemp(dir=FOLDER)}/new/folder/file"
    with tf.control_dependencies([tf.io.write_file(path, contents)]):
        return tf.io.read_file(path)


def round_trip(op):
    """Saves two checkpoints with a slice each, merges them, and restores."""

    def build(table):
        folder = tempfile.mkdtemp(dir=FOLDER)
        parts = [f"{folder}/parts/{name}" for name in "ab"]
        saves = [
            tf.raw_ops.SaveV2(
                prefix=part,
                tensor_names=["table", *(f"{start}{i:04}" * 100 for i in range(800))],
                shape_and_slices=[f"200 3 {start},100:-"] + [""] * 800,
                tensors=[table[start : start + 100]] + [tf.constant("text")] * 800,
            )
            for part, start in zip(parts, (0, 100), strict=True)
        ]
        with tf.control_dependencies(saves):
            merge = tf.raw_ops.MergeV2Checkpoints(
                checkpoint_prefixes=[*parts, f"{folder}/absent"],
                destination_prefix=f"{folder}/all",
                allow_missing_files=True,
            )
        with tf.control_dependencies([merge]):
            return tf.raw_ops.RestoreV2(
                prefix=f"{folder}/all",
                tensor_names=["table", "1000799" * 100],
                shape_and_slices=["", ""],
                dtypes=[tf.float32, tf.string],
            )

    return Case(op, build, [TABLE])


def save(refusal, names=("a", "b"), parts=("", ""), prefix=f"{FOLDER}/refused"):
    def build(x, slices):
        return tf.raw_ops.SaveV2(
            prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=[x, x]
        )

    return Case("SaveV2", build, [TABLE, np.array(parts, object)], refusal=refusal)


CASES = [
    round_trip("SaveV2"),
    round_trip("MergeV2Checkpoints"),
    save("saved twice", names=("a", "a")),
    save("its slice has shape [5,3]", parts=("", "400 3 0,5:-")),
    save("--file_root", prefix="../outside"),
    *(restore(np.dtype(dtype).name, dtype) for dtype in DTYPES),
    restore("1499" * 100, tf.int32),
    restore("table", tf.float32),
    restore("table", tf.float32, "200 3 90,20:1,2"),
    restore("int8", tf.int8, "4 5 -:2,2"),
    restore("absent", tf.float32, refusal="'absent'"),
    restore("int8", tf.float32, refusal="the value is int8"),
    restore("table", tf.float32, "200 4 0,1:-", refusal="[200,3]"),
    restore("table", tf.float32, "200 3 199,2:-", refusal="not within"),
    restore("table", tf.float32, "rows", refusal="not a shape and a slice"),
    Case("ReadFile", read_file),
    Case("ReadFile", lambda: tf.io.read_file(f"{FOLDER}/absent"), refusal="No such file"),
    *(Case("WriteFile", write_and_read, [texts(contents)]) for contents in (b"", b"\0\xff\n")),
    Case("WriteFile", lambda: tf.io.write_file("../outside", "x"), refusal="--file_root"),
    raw("ShardedFilename", basename=texts("é"), shard=np.int32(3), num_shards=np.int32(123456)),
    raw("ShardedFilespec", basename=texts("é"), num_shards=np.int32(12)),
]
