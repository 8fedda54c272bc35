"""Special functions, and the rarer elementwise ops."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import INTEGERS, raw, sample

DTYPES = [np.float32, np.float64]
# Spread over every branch of the functions.
POSITIVE = np.geomspace(1e-3, 60, 120)
ANY = np.concatenate([POSITIVE, -POSITIVE, [0]])
EDGES = np.array([0, 1, -1, np.nan])
DOMAINS = {
    "Erfinv": np.linspace(-0.99, 0.99, 100),
    "Ndtri": np.linspace(0, 1, 100),
    **dict.fromkeys(["Dawsn", "FresnelCos", "FresnelSin"], ANY),
    **dict.fromkeys(["Expint", "Spence"], POSITIVE),
    **{f"Bessel{kind}": ANY for kind in ["I0", "I1", "I0e", "I1e", "J0", "J1"]},
    **{f"Bessel{kind}": POSITIVE for kind in ["K0", "K1", "K0e", "K1e", "Y0", "Y1"]},
}


def of_several_operands(dtype):
    a, x = sample((6, 1), dtype, 0.1, 9), sample((7,), dtype, 0.1, 12)
    for op in ["Igamma", "Igammac", "IgammaGradA"]:
        yield raw(op, a=a, x=x)
    yield raw("Zeta", x=a + 1, q=x)
    yield raw("Polygamma", a=np.floor(a / 2), x=x)
    yield raw("Betainc", a=x, b=x[::-1], x=sample((7,), dtype, 0, 1))
    yield raw("NextAfter", x1=a, x2=x, tolerance=0)


def sum_of(inputs, shape):
    return tf.add_n(inputs)


CASES = [
    *(raw(op, x=x.astype(dtype)) for op, x in DOMAINS.items() for dtype in DTYPES),
    *(raw(op, "edges", x=EDGES) for op in DOMAINS),
    *(case for dtype in DTYPES for case in of_several_operands(dtype)),
    raw("BesselI0e", "half", x=ANY.astype(np.float16)),
    *(raw(op, "edges", a=EDGES[:, None], x=EDGES) for op in ["Igamma", "Igammac"]),
    raw(
        "Zeta",
        "negative q",
        x=np.array([[2.0], [3], [2.5], [1]]),
        q=np.array([-1.25, -1000.25, -3]),
    ),
    raw("Polygamma", "bad orders", a=np.array([-1, 0.5, np.nan]), x=np.float64(2)),
    raw("Betainc", "scalars", a=np.float64(2), b=np.float64(0.5), x=np.array([[0, 0.3, 1, 2]])),
    raw("Betainc", a=EDGES, b=EDGES[:1], x=EDGES, refusal="must have shape"),
    *(raw("PopulationCount", x=sample((20,), dtype, -120, 120)) for dtype in INTEGERS),
    raw("AccumulateNV2", inputs=list(sample((3, 2, 4))), shape=[2, 4], reference=sum_of),
    raw("AccumulateNV2", inputs=list(sample((3, 4))), shape=[5], refusal="[5]"),
]
