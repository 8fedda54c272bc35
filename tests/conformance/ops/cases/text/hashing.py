import numpy as np

from tests.conformance.ops.cases.case import raw, sample

from .strings import texts

# Every length that a hash treats in its own way.
LENGTHS = texts([np.random.default_rng(n).bytes(n) for n in range(300)])
BUCKETS = (1000, 2**63 - 1)


def fingerprint(data, method="farmhash64", **more):
    return raw("Fingerprint", data=data, method=texts(method), **more)


CASES = [
    *(raw("StringToHashBucketFast", input=LENGTHS, num_buckets=n) for n in BUCKETS),
    *(raw("StringToHashBucket", string_tensor=LENGTHS, num_buckets=n) for n in BUCKETS),
    *(
        raw("StringToHashBucketStrong", input=LENGTHS, num_buckets=n, key=[-98765, 2**62 + 1])
        for n in BUCKETS
    ),
    raw("StringToHashBucketFast", input=sample((40, 50), object), num_buckets=7),
    raw("StringToHashBucketFast", input=LENGTHS[:0], num_buckets=1),
    raw("StringToHashBucketStrong", input=LENGTHS, num_buckets=9, key=[1], refusal="2 integers"),
    *(fingerprint(sample((3, 2, 5), dtype)) for dtype in (np.float16, np.int64, bool, object)),
    *(fingerprint(data) for data in (LENGTHS, LENGTHS[:4, None], LENGTHS[:0], np.zeros((2, 0)))),
    fingerprint(LENGTHS, "md5", refusal="not 'md5'"),
    fingerprint(np.float32(1), refusal="rank 1 or more"),
]
