import numpy as np

from tests.conformance.ops.cases.case import raw

from .strings import texts

CASED = texts(["São PAULO, a1", "", "Straße ǆ ŉ ﬁ ᾀ", "ΟΔΟΣ ΣΑΣ. İI", b"A\xffz"])
GOOD = texts([["aé€😀", ""], ["\x01tab\t", "\ufffd\ufeff"]])
BAD = texts([b"a\xffb", b"\xe2\x82", b"\xed\xa0\x80\x02", b"\xf0\x9f\x98z\xc0\x80"])
POINTS = np.array([97, 0, 0xE9, 0x20AC, 0x1F600, 0xD800, 0xFFFE, -1, 0x110000], np.int32)
OUTPUTS = ["UTF-8", "UTF-16-BE", "UTF-32-BE"]
DECODERS = ["UnicodeDecode", "UnicodeDecodeWithOffsets"]
POLICIES = [
    {},
    {"errors": "ignore", "replace_control_characters": True},
    {"replacement_char": 0x1F600, "replace_control_characters": True},
]


def encode(splits=(0, 2, 2, 9), values=POINTS, output_encoding="UTF-8", **more):
    return raw(
        "UnicodeEncode",
        input_values=values,
        input_splits=np.asarray(splits),
        output_encoding=output_encoding,
        **more,
    )


def transcode(text, source="UTF-8", target="UTF-8", **more):
    return raw(
        "UnicodeTranscode", input=text, input_encoding=source, output_encoding=target, **more
    )


CASES = [
    *(
        raw(op, input=CASED, encoding=encoding)
        for op in ("StringLower", "StringUpper")
        for encoding in ("", "utf-8")
    ),
    raw("StringLower", input=CASED, encoding="latin-1", refusal="'encoding'"),
    raw("UnicodeScript", input=np.append(POINTS, np.int32([0x411, 0x82B8, 0x5D0, 44]))),
    *(
        raw(op, input=text, input_encoding="UTF-8", **policy)
        for op in DECODERS
        for text in (GOOD, BAD)
        for policy in POLICIES
    ),
    *(raw(op, input=GOOD[:0], input_encoding="utf8") for op in DECODERS),
    raw("UnicodeDecode", input=GOOD, input_encoding="UTF-8", errors="strict", Tsplits=np.int32),
    raw(DECODERS[1], input=texts("aé😀".encode("utf-16")), input_encoding="UTF-16"),
    raw(DECODERS[0], input=BAD, input_encoding="UTF-8", errors="strict", refusal="at byte 1"),
    raw(DECODERS[0], input=BAD, input_encoding="../klingon", refusal="not a known encoding"),
    raw(DECODERS[0], input=BAD, input_encoding="UTF-8", replacement_char=-1, refusal="code point"),
    *(encode(output_encoding=encoding) for encoding in OUTPUTS),
    *(encode(output_encoding=encoding, errors="ignore") for encoding in OUTPUTS),
    encode(np.array([0, 9], np.int32), replacement_char=63),
    encode([0], POINTS[:0]),
    encode(errors="strict", refusal="55296 is not the code point"),
    encode([0, 10], refusal="end at 10, but there are 9"),
    *(transcode(GOOD, target=encoding) for encoding in OUTPUTS),
    *(transcode(BAD, **policy) for policy in POLICIES),
    *(
        transcode(texts([text.encode(codec), b"\x00\xd8\xff"]), encoding)
        for text, codec, encoding in [
            ("aé😀", "utf-16-le", "UTF-16-LE"),
            ("aé😀", "utf-32-be", "UTF-32-BE"),
            ("aé", "latin-1", "ISO-8859-1"),
            ("ab", "ascii", "US-ASCII"),
            ("a日本語", "shift_jis", "shift_jis"),
        ]
    ),
    transcode(GOOD, errors="strict", replace_control_characters=True, refusal="control character"),
]
