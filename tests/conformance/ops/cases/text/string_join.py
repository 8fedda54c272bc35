import numpy as np

from tests.conformance.ops.cases.case import raw, sample

from .strings import texts

WORDS = sample((2, 3), object)
CUBE = sample((2, 3, 2), object)
ONE = texts("s3://bé")
TOKENS = texts(["a", "bb", "", "d", "e", "f"])


def reduce_join(axes, inputs=CUBE, **more):
    return raw("ReduceJoin", inputs=inputs, reduction_indices=np.array(axes, np.int32), **more)


def segment_join(inputs, ids, count, **more):
    return raw(
        "UnsortedSegmentJoin",
        inputs=inputs,
        segment_ids=np.array(ids),
        num_segments=np.int32(count),
        separator="+",
        **more,
    )


def ngrams(widths, pad_width, short=False, data=TOKENS, splits=(0, 4, 4, 5, 6), **more):
    return raw(
        "StringNGrams",
        data=data,
        data_splits=np.asarray(splits),
        separator="|",
        ngram_widths=widths,
        left_pad="<",
        right_pad=">>",
        pad_width=pad_width,
        preserve_short_sequences=short,
        **more,
    )


CASES = [
    raw("StringJoin", inputs=[WORDS, ONE, WORDS], separator="/"),
    raw("StringJoin", inputs=[ONE, ONE]),
    raw("StringJoin", inputs=[WORDS, WORDS[0]], refusal="must have shape [2,3]"),
    *(reduce_join(axes, separator=", ") for axes in (1, [-1], [0, 2], [2, 0], [1, 2, 0], [])),
    reduce_join([0, 1], keep_dims=True),
    reduce_join(1, np.zeros((2, 0), object), separator="-"),
    reduce_join(1, np.zeros((0, 2), object)),
    reduce_join(3, refusal="axis 3 is not in"),
    reduce_join([0, -3], refusal="given twice"),
    segment_join(TOKENS, [2, 0, 3, 3, 2, 0], 5),
    segment_join(CUBE, [[1, 0, 1], [0, 0, 1]], 2),
    segment_join(np.zeros((0, 2), object), np.zeros(0, np.int32), 2),
    segment_join(WORDS, [0, 2], 2, refusal="segment id 2"),
    segment_join(WORDS, [0, 0], 0, refusal="segment id 0"),
    segment_join(WORDS, [0, 0, 0], 1, refusal="must have shape [2]"),
    *(ngrams([1, 3, 2], pad_width) for pad_width in (-1, 0, 1, 5)),
    *(ngrams(widths, pad, short=True) for widths in ([5], []) for pad in (0, 1)),
    ngrams([2], 0, splits=np.array([0, 6], np.int32)),
    ngrams([2], -1, data=TOKENS[:0], splits=[0, 0, 0]),
    ngrams([2], 0, splits=[0, 5, 4, 6], refusal="must ascend from 0"),
    ngrams([0], 0, refusal="width must be from 1"),
    ngrams([], -1, short=True, refusal="must not be negative"),
    ngrams([2**30], -1, refusal="out of memory"),
]
