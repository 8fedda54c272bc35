import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import raw


def texts(values):
    """A string tensor, from nested lists of str or bytes."""
    nested = tf.nest.map_structure(tf.compat.as_bytes, values)
    return np.array(nested, object)


def substr(pos, length, dtype=np.int32, **more):
    more.setdefault("input", WORDS)
    return raw("Substr", pos=np.array(pos, dtype), len=np.array(length, dtype), **more)


WORDS = texts([["hello", "né€😀x"], ["ünï", "a\0b c"]])
LINES = texts(["a b  c ", "", " \t lead,,and;trail\n", ",", "é<>ü<><>", "   "])
NONE = np.zeros((0,), object)
UNITS = ["BYTE", "UTF8_CHAR"]

CASES = [
    *(raw("StringLength", input=x, unit=unit) for x in (WORDS, LINES, NONE) for unit in UNITS),
    raw("StringLength", input=texts(b"\x80\xffa\xe2"), unit="UTF8_CHAR"),
    raw("StringStrip", input=LINES),
    raw("StringStrip", input=texts("\v\f\r\u00a0x\0 ")),
    *(
        substr(pos, length, unit=unit)
        for pos, length in [(0, 2), (1, 99), (3, 1), (-3, 2), (-1, 5), (1, -1), (2, 0)]
        for unit in UNITS
    ),
    substr([[0, 1], [-2, 2]], [[1, 2], [3, 2**40]], np.int64, unit="UTF8_CHAR"),
    substr([0, 2], [2, 1]),
    substr([[0], [1], [2]], [[3], [2], [1]], input=WORDS[0]),
    substr(0, 1, input=NONE),
    substr(4, 1, unit="UTF8_CHAR", refusal="position 4 is out of range"),
    substr(-(2**63), 1, np.int64, refusal="out of range"),
    substr([0, 1], 1, refusal="'len' must have shape [2]"),
    *(
        raw("StringSplit", input=LINES, delimiter=texts(delimiter), skip_empty=skip)
        for delimiter in ("", " ", ",; ")
        for skip in (False, True)
    ),
    raw("StringSplit", input=NONE, delimiter=texts(" ")),
    raw("StringSplit", input=WORDS, delimiter=texts(" "), refusal="must have rank 1"),
    *(
        raw("StringSplitV2", input=LINES, sep=texts(separator), maxsplit=most)
        for separator in ("", ",", "<>")
        for most in (-1, 0, 1, 3)
    ),
    raw("StringSplitV2", input=NONE, sep=texts("")),
    raw("StringSplitV2", input=LINES, sep=LINES, refusal="must be a scalar"),
]
