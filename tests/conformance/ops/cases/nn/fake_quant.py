"""Ops that round floats to the levels of a narrow integer."""

import numpy as np

from tests.conformance.ops.cases.case import raw, sample

X = sample((4, 5, 3))
GRADIENT = sample(X.shape, seed=1)
# A range around zero, one that has seen no data, and one that must move to reach zero.
LOWS, HIGHS = np.float32([-1.1, 0, 0.5]), np.float32([2, 0, 2.5])
SCALARS = {"input_min": LOWS[0], "input_max": HIGHS[0]}


def fake_quant(form, **arguments):
    yield raw(f"FakeQuantWithMinMax{form}", inputs=X, **arguments)
    yield raw(f"FakeQuantWithMinMax{form}Gradient", gradients=GRADIENT, inputs=X, **arguments)


CASES = [
    *fake_quant("Args"),
    *fake_quant("Args", min=-1.0, max=0.7, num_bits=3, narrow_range=True),
    *(case for a, b in zip(LOWS, HIGHS, strict=True) for case in fake_quant("Vars", min=a, max=b)),
    *fake_quant("VarsPerChannel", min=LOWS, max=HIGHS, num_bits=4),
    *fake_quant("Args", min=1.0, max=0.0, refusal="less than"),
    *fake_quant("Vars", min=LOWS[0], max=HIGHS[0], num_bits=17, refusal="num_bits"),
    *fake_quant("VarsPerChannel", min=LOWS[:2], max=HIGHS, refusal="must have shape"),
    raw("FakeQuantWithMinMaxArgs", "empty", inputs=X[:0]),
    *(
        raw(f"QuantizeAndDequantize{version}", f"{attrs}", input=X, **SCALARS, **attrs)
        for version in ["V2", "V4"]
        for attrs in [
            {},
            {"axis": 1, "num_bits": 4, "narrow_range": True},
            {"range_given": True, "signed_input": False},
        ]
    ),
    *(
        raw(
            "QuantizeAndDequantizeV2",
            mode,
            input=np.arange(-9, 9) / 2,
            input_min=np.float64(-4),
            input_max=np.float64(3),
            num_bits=3,
            range_given=True,
            round_mode=mode,
        )
        for mode in ["HALF_UP", "HALF_TO_EVEN"]
    ),
    raw(
        "QuantizeAndDequantizeV3",
        input=X,
        input_min=LOWS,
        input_max=HIGHS,
        num_bits=np.int32(5),
        axis=2,
    ),
    raw("QuantizeAndDequantizeV3", input=X, **SCALARS, num_bits=np.int32(62), refusal="num_bits"),
    raw("QuantizeAndDequantizeV4", input=X, **SCALARS, axis=3, refusal="axis 3"),
    raw("QuantizeAndDequantizeV4Grad", gradients=GRADIENT, input=X, **SCALARS),
    raw(
        "QuantizeAndDequantizeV4Grad",
        gradients=GRADIENT,
        input=X,
        input_min=LOWS,
        input_max=HIGHS,
        axis=2,
    ),
]
