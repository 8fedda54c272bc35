import gzip
import zlib

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import BFLOAT16, NUMBERS, SIGNED, raw, sample

from .strings import texts

RAW = texts([[bytes(range(32))], [bytes(range(32, 0, -1))]])
UNEVEN = texts([b"", b"\x01\x02", bytes(range(20))])
BYTES = texts([b"\xfb\xff\xfe?>"[:n] for n in range(6)])
LONG = b"partita " * 5000
RAW_TYPES = [dtype for dtype in NUMBERS if dtype not in (np.uint32, np.uint64)]


def padded(length, dtype, strings=UNEVEN, **more):
    return raw(
        "DecodePaddedRaw",
        input_bytes=strings,
        fixed_length=np.int32(length),
        out_type=dtype,
        **more,
    )


def decompress(kind, *packed, **more):
    return raw("DecodeCompressed", bytes=texts(list(packed)), compression_type=kind, **more)


def parse(value, dtype=None, **more):
    proto = tf.make_tensor_proto(value, shape=more.pop("shape", None))
    serialized = texts(proto.SerializeToString())
    return raw("ParseTensor", serialized=serialized, out_type=dtype or value.dtype, **more)


CASES = [
    *(
        raw("DecodeRaw", bytes=RAW, out_type=dtype, little_endian=order)
        for dtype in RAW_TYPES
        for order in (True, False)
    ),
    raw("DecodeRaw", bytes=texts(b"\0\1\1"), out_type=bool),
    *(raw("DecodeRaw", bytes=x, out_type=np.int32) for x in (RAW[:0], texts(["", ""]))),
    raw("DecodeRaw", bytes=UNEVEN, out_type=np.uint8, refusal="must have one length"),
    raw("DecodeRaw", bytes=UNEVEN[2:], out_type=np.int64, refusal="not a multiple of 8"),
    *(padded(16, dtype) for dtype in [*SIGNED, np.float32, BFLOAT16]),
    padded(8, np.uint16, little_endian=False),
    padded(4, np.int32, UNEVEN[:0]),
    *(padded(length, np.int32, refusal="positive multiple of 4") for length in (6, 0, -4)),
    decompress("", b"plain"),
    decompress("ZLIB", zlib.compress(LONG), zlib.compress(b""), b"", zlib.compress(b"a") + b"rest"),
    decompress("GZIP", gzip.compress(LONG), gzip.compress(b"two ") + gzip.compress(b"members")),
    decompress("ZLIB", zlib.compress(bytes(range(200)))[:-20]),
    decompress("GZIP", zlib.compress(LONG), refusal="damaged"),
    decompress("RAR", b"", refusal="'compression_type'"),
    *(raw("EncodeBase64", input=BYTES, pad=pad) for pad in (False, True)),
    raw("DecodeBase64", input=texts(["", "-w", "-w==", "-_8", "-_8=", "-__-Pz4"])),
    *(
        raw("DecodeBase64", input=texts(text), refusal="not base64")
        for text in ("a", "ab+/", "ab cd", "ab..", "ab=c")
    ),
    *(raw("SerializeTensor", tensor=sample((2, 3), dtype)) for dtype in [*NUMBERS, bool, object]),
    *(raw("SerializeTensor", tensor=x) for x in (np.int32(3), np.zeros((0, 2)), texts(""))),
    *(parse(sample((2, 3), dtype)) for dtype in (np.float16, np.uint8, np.complex64, bool, object)),
    parse(np.float32(2.5), shape=[2, 2]),
    parse(np.float32(2.5), np.int32, refusal="the value is float32"),
    raw("ParseTensor", serialized=texts("bogus"), out_type=np.int32, refusal="not a serialised"),
]
