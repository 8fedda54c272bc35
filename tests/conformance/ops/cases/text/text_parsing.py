import numpy as np

from tests.conformance.ops.cases.case import raw

from .strings import texts

FRACTIONS = ["0", " -1.5 ", "+.5e1", "5.", "0xF", "1e39", "-1e400", "1e-400", "nan", "-INF", "0.1"]
REQUIRED = np.zeros(0, np.int32)
DEFAULTS = [np.int32(-1), np.array([0.5], np.float32), texts(["none"])]


def to_number(strings, dtype, **more):
    return raw("StringToNumber", string_tensor=texts(strings), out_type=dtype, **more)


def csv(records, defaults=DEFAULTS, **more):
    return raw("DecodeCSV", records=texts(records), record_defaults=defaults, **more)


CASES = [
    *(to_number(FRACTIONS, dtype) for dtype in (np.float32, np.float64)),
    *(
        to_number([[str(np.iinfo(dtype).min), " 007\n", str(np.iinfo(dtype).max)]], dtype)
        for dtype in (np.int32, np.int64, np.uint32, np.uint64)
    ),
    to_number([], np.int32),
    *(to_number(text, np.int32, refusal="not a valid int32") for text in ("", "2.5", "2147483648")),
    to_number("1.5x", np.float32, refusal="'1.5x' is not a valid float32"),
    csv([["1,2.5,a b", ",,"], [' 3 ,"4","x,""y""\n"', '5,,""']]),
    csv("\r\n1,2,\nc"),
    csv([]),
    csv(
        ['9007199254740993;0.1;"'],
        [np.int64(0), np.float64(0), texts("")],
        field_delim=";",
        use_quote_delim=False,
    ),
    csv(["NA,NA,NA", "1,2,NAN"], na_value="NA"),
    csv(['x,1,"y,",2,z,ignored"', "x,1,y,2,"], select_cols=[1, 3, 4]),
    csv(["1,2,a", "1,2"], refusal="record 1: it has only 2 of the 3 fields"),
    csv(["1,2,a,"], refusal="more than 3 fields"),
    csv([""], [REQUIRED], refusal="only 0 of the 1"),
    csv(["1,"], [REQUIRED, REQUIRED], refusal="field 1: it is required"),
    csv(["x,2,a"], refusal="field 0: 'x' is not a valid int32"),
    csv(['1,2,a"b'], refusal="not quoted holds a quote"),
    csv(['1,2,"a"b"'], refusal="must be doubled"),
    csv(['1,2,"a""'], refusal="no closing quote"),
    csv(["1,2,3"], select_cols=[0, 2, 2], refusal="must rise"),
    csv(["1,2,3"], field_delim="", refusal="must be one byte"),
    csv(["1"], [np.zeros(2)], refusal="one default or none"),
]
