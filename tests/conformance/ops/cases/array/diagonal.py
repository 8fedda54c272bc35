import numpy as np

from tests.conformance.ops.cases.case import raw

from .movement import WIDTHS, data, ints, name

ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]
# Each k, with the packed shape that it has in a 4 by 5 matrix.
BANDS = [
    (0, (4,)),
    (2, (3,)),
    ([-3], (1,)),
    ([-2, 3], (6, 4)),
    ([2, 4], (3, 3)),
    ([-3, -1], (3, 3)),
]
MATRICES = data((2, 4, 5))
PADDING = np.float32(-1)


def build(op, label, diagonal, k, rows=-1, columns=-1, **options):
    sizes = {"num_rows": ints(rows), "num_cols": ints(columns)}
    return raw(op, label, diagonal=diagonal, k=ints(k), padding_value=PADDING, **sizes, **options)


def band_cases(version, label, k, packed, **options):
    diagonal = -data((2, *packed))
    return [
        build(f"MatrixDiag{version}", label, diagonal, k, 4, 5, **options),
        raw(
            f"MatrixDiagPart{version}",
            label,
            input=MATRICES,
            k=ints(k),
            padding_value=PADDING,
            **options,
        ),
        raw(
            f"MatrixSetDiag{version}",
            label,
            input=MATRICES,
            diagonal=diagonal,
            k=ints(k),
            **options,
        ),
    ]


def band_part(label, value, lower, upper, **options):
    counts = {"num_lower": ints(lower, np.int64), "num_upper": ints(upper, np.int64)}
    return raw("MatrixBandPart", label, input=value, **counts, **options)


CASES = [
    *(raw("MatrixDiag", name(t), diagonal=data((2, 3), t)) for t in WIDTHS[:-1]),
    raw("MatrixDiag", "empty", diagonal=data((2, 0))),
    raw("MatrixDiagPart", input=MATRICES),
    raw("MatrixDiagPart", "empty", input=data((0, 3))),
    raw("MatrixSetDiag", input=MATRICES, diagonal=data((2, 4))),
    raw("MatrixSetDiag", "clash", input=MATRICES, diagonal=data((2, 5)), refusal="[2,4]"),
    *(case for k, packed in BANDS for case in band_cases("V3", f"{k}", k, packed)),
    *(case for a in ALIGNMENTS for case in band_cases("V3", a, [-2, 3], (6, 4), align=a)),
    *band_cases("V2", "", [-2, 3], (6, 4)),
    build("MatrixDiagV3", "square", data((2, 3)), [1, 2]),
    build("MatrixDiagV3", "rows given", data((3,)), -1, rows=6),
    build("MatrixDiagV3", "columns given", data((3,)), 1, columns=7),
    build("MatrixDiagV3", "too small", data((3,)), 0, 2, 3, refusal="do not fit"),
    build("MatrixDiagV3", "too large", data((3,)), 0, 4, 4, refusal="do not fit"),
    build("MatrixDiagV3", "wrong count", data((2, 3)), [0, 2], refusal="3 diagonals"),
    build("MatrixDiagV3", "backwards", data((2, 3)), [1, 0], refusal="[1,0]"),
    raw(
        "MatrixDiagPartV3",
        "outside",
        input=MATRICES,
        k=ints(5),
        padding_value=PADDING,
        refusal="no diagonal 5",
    ),
    raw("Diag", diagonal=data((2, 3), np.complex64)),
    *(raw("DiagPart", input=data((2, 3, 2, 3), dtype)) for dtype in (np.int64, np.float32)),
    raw("DiagPart", "uneven", input=data((2, 3)), refusal="[2,3]"),
    *(
        band_part(f"{k}", MATRICES, *k)
        for k in [(0, 0), (-1, 0), (0, -1), (1, 2), (-1, -1), (4, 5)]
    ),
    *(band_part(name(t), data((7, 3), t), 1, 0) for t in WIDTHS[:-1]),
    band_part("large", data((3, 250, 250)), -1, 0),
    band_part("too wide", MATRICES, 5, 0, refusal="num_lower"),
]
