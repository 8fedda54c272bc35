"""Axes, and lists by axis, from one layout to another."""

import numpy as np

from tests.conformance.ops.cases.case import raw, sample

VOLUMES = {"src_format": "NDHWC", "dst_format": "CWDNH"}


def permute(label, shape, dtype=np.int32, **attrs):
    return raw("DataFormatVecPermute", label, x=sample(shape, dtype, 0, 1000), **attrs)


CASES = [
    raw("DataFormatDimMap", x=np.arange(-4, 4, dtype=np.int32).reshape(2, 4)),
    raw("DataFormatDimMap", "volumes", x=np.arange(-5, 5), **VOLUMES),
    raw("DataFormatDimMap", "out of range", x=np.int32(4), refusal="axis 4"),
    permute("vector", (4,)),
    permute("pairs", (5, 2), np.int64, **VOLUMES),
    permute("spatial", (3,), **VOLUMES),
    permute("spatial pairs", (2, 2), dst_format="WNCH"),
    permute("wrong length", (3,), refusal="each axis"),
    permute("triples", (4, 3), refusal="pairs"),
    permute("no spatial axes", (2,), src_format="abcd", dst_format="dcba", refusal="each axis"),
    permute("other letters", (4,), dst_format="NCHX", refusal="same 4 or 5 letters"),
    permute("repeats", (4,), src_format="NNHW", dst_format="NHWN", refusal="same 4 or 5 letters"),
]
