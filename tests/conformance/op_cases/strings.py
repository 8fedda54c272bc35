import numpy as np

from .case import raw, sample

WORDS = sample((2, 3), object)
ONE = np.array(b"s3://b\xc3\xa9", object)

# Every length that the hash treats in its own way.
LENGTHS = np.array([np.random.default_rng(n).bytes(n) for n in range(300)], object)
TEXT = np.array(["São PAULO, a1 b22".encode(), b""], object)

CASES = [
    *(raw("StringToHashBucketFast", input=LENGTHS, num_buckets=n) for n in (1000, 2**63 - 1)),
    *(raw(op, input=TEXT) for op in ("StringLower", "StringUpper")),
    raw("StringLower", input=TEXT, encoding="utf-8", refusal="only ASCII"),
    raw("RegexFullMatch", input=TEXT, pattern=np.array(b"S.*", object)),
    raw(
        "RegexReplace",
        input=TEXT,
        pattern=np.array(rb"(\d)+", object),
        rewrite=np.array(rb"<\1>", object),
    ),
    raw("StaticRegexReplace", input=TEXT, pattern=r"\d*", rewrite="#", replace_global=False),
    raw("StringJoin", inputs=[WORDS, ONE, WORDS], separator="/"),
    raw("StringJoin", inputs=[ONE, ONE]),
    raw("StringJoin", inputs=[WORDS, WORDS[0]], refusal="must have shape [2,3]"),
    raw("StaticRegexFullMatch", input=WORDS, pattern=r"w-\d.*"),
    raw("StaticRegexFullMatch", input=ONE, pattern="^s3://.."),
    raw("StaticRegexFullMatch", input=ONE, pattern="(", refusal="malformed"),
    raw("ShardedFilename", basename=ONE, shard=np.int32(3), num_shards=np.int32(123456)),
]
