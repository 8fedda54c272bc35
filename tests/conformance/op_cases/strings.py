import numpy as np

from .case import raw, sample

WORDS = sample((2, 3), object)
ONE = np.array(b"s3://b\xc3\xa9", object)

CASES = [
    raw("StringJoin", inputs=[WORDS, ONE, WORDS], separator="/"),
    raw("StringJoin", inputs=[ONE, ONE]),
    raw("StringJoin", inputs=[WORDS, WORDS[0]], refusal="must have shape [2,3]"),
    raw("StaticRegexFullMatch", input=WORDS, pattern=r"w-\d.*"),
    raw("StaticRegexFullMatch", input=ONE, pattern="^s3://.."),
    raw("StaticRegexFullMatch", input=ONE, pattern="(", refusal="malformed"),
    raw("ShardedFilename", basename=ONE, shard=np.int32(3), num_shards=np.int32(123456)),
]
