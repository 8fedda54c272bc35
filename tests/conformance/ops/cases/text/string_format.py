import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import (
    COMPLEXES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    REALS,
    Case,
    raw,
    sample,
)

from .strings import texts

ODD = np.array([0, -0.0, 0.1, 1 / 3, 1e-7, 123456.5, 16777216, 1e30, np.inf, -np.inf, np.nan])
WORDS = texts(["é\n", "", 'say "hi"', b"\xff\x01"])


def formatted(*inputs, template="<%s>", **more):
    return raw("StringFormat", inputs=list(inputs), template=template, **more)


def with_extra_placeholder(text):
    """Python would refuse to make such a node."""
    result = tf.raw_ops.StringFormat(inputs=[text], template="%s")
    result.op._set_attr("template", tf.compat.v1.AttrValue(s=b"%s%s"))
    return result


def print_v2(refusal=None, **attrs):
    def build(text):
        with tf.control_dependencies([tf.raw_ops.PrintV2(input=text, **attrs)]):
            return tf.identity(text)

    return Case("PrintV2", build, [texts("shown")], refusal=refusal)


CASES = [
    *(raw("AsString", input=sample((2, 2), dtype, -99, 99)) for dtype in [*NUMBERS, bool, object]),
    *(
        raw("AsString", input=np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype), width=5)
        for dtype in INTEGERS
    ),
    *(
        raw("AsString", input=x, width=12, fill=fill)
        for x in (np.array([-7, 7]), np.array([7], np.uint8), ODD, np.array([True]), WORDS)
        for fill in " 0+-#"
    ),
    *(
        raw("AsString", input=ODD.astype(dtype), **attrs)
        for dtype in [*FLOATS[:2], COMPLEXES[0]]
        for attrs in ({"precision": 0}, {"scientific": True, "precision": 3}, {"shortest": True})
    ),
    raw("AsString", input=WORDS, width=3, precision=1),
    raw("AsString", input=np.zeros((0, 2))),
    raw("AsString", input=np.array([1]), precision=2, refusal="takes no precision"),
    raw("AsString", input=ODD, scientific=True, shortest=True, refusal="cannot be both"),
    raw("AsString", input=ODD, fill="n", refusal="'fill'"),
    raw("AsString", input=np.zeros(10_000), width=999_999_999, refusal="out of memory"),
    *(formatted(sample((3,), dtype)) for dtype in [*REALS, bool]),
    *(formatted(ODD.astype(dtype), summarize=-1) for dtype in FLOATS[:2]),
    *(formatted(np.arange(140).reshape(4, 5, 7), summarize=n) for n in (-1, 0, 1, 2, 3)),
    *(formatted(np.zeros(shape)) for shape in [(), (0,), (2, 0), (0, 2)]),
    formatted(np.int32(4), summarize=0),
    formatted(WORDS, texts("x"), template="{}%s and {}", placeholder="{}"),
    formatted(template="no inputs"),
    Case("StringFormat", with_extra_placeholder, [WORDS], refusal="has 2 placeholders"),
    raw("Print", input=sample((2,)), data=[WORDS, np.int32(1)], message="shown", first_n=0),
    print_v2(output_stream="log(info)", end=""),
    print_v2("not an output stream", output_stream="printer"),
    print_v2("use WriteFile", output_stream="file://printed"),
]
