from tests.conformance.ops.cases.case import raw, sample

from .strings import texts

WORDS = sample((2, 3), object)
ONE = texts("s3://bé")
TEXT = texts(["São PAULO, a1 b22", ""])

CASES = [
    raw("RegexFullMatch", input=TEXT, pattern=texts("S.*")),
    raw("RegexReplace", input=TEXT, pattern=texts(r"(\d)+"), rewrite=texts(r"<\1>")),
    raw("StaticRegexReplace", input=TEXT, pattern=r"\d*", rewrite="#", replace_global=False),
    raw("StaticRegexFullMatch", input=WORDS, pattern=r"w-\d.*"),
    raw("StaticRegexFullMatch", input=ONE, pattern="^s3://.."),
    raw("StaticRegexFullMatch", input=ONE, pattern="(", refusal="malformed"),
]
