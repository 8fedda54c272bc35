"""The dtypes that are only stored and moved, and their casts."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import FLOATS, Case

FLOAT8 = [tf.dtypes.experimental.float8_e5m2, tf.dtypes.experimental.float8_e4m3fn]
NIBBLES = [tf.dtypes.experimental.int4, tf.dtypes.experimental.uint4]
QUANTISED = [tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32]
# Every value of both formats, each tie between two of them, and values beyond them.
LEVELS = np.ldexp(np.arange(16, 32)[:, None] / 16, np.arange(-20, 18)).ravel()
VALUES = np.concatenate([LEVELS, -LEVELS, LEVELS * 1.001, [0, np.inf, -np.inf, np.nan]])


def moved(dtype):
    """Python writes a repeated value in a typed field, and others as bytes."""
    values = np.array([[1, 2], [3, 7]]).astype(dtype.as_numpy_dtype)
    parts = [tf.constant(values, dtype), tf.constant(values[1, :1], dtype, (1, 2))]
    return [tf.identity(tf.reshape(part, [-1])) for part in parts]


CASES = [
    *(
        Case("Const", lambda d=dtype: moved(d), label=dtype.name)
        for dtype in FLOAT8 + NIBBLES + QUANTISED
    ),
    *(
        Case(
            "Cast",
            lambda x, d=narrow: tf.cast(tf.cast(x, d), x.dtype),
            [
                np.clip(VALUES, -6e4, 6e4).astype(wide)
                if wide == np.float16
                else VALUES.astype(wide)
            ],
            f"{np.dtype(wide)} through {narrow.name}",
            tolerance=0,
        )
        for narrow in FLOAT8
        for wide in FLOATS
    ),
    *(
        Case(
            "Cast",
            lambda x, d=dtype: tf.cast(tf.cast(x, d), tf.int32),
            [np.float32([0, 7.9, 100])],
            dtype.name,
        )
        for dtype in QUANTISED
    ),
    Case("Cast", lambda: tf.cast(tf.constant(1, FLOAT8[0]), tf.int32), refusal="float8_e5m2"),
]
