"""Arithmetic, comparisons, activations, selection and casts."""

import inspect

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import (
    BFLOAT16,
    COMPLEXES,
    INTEGERS,
    NUMBERS,
    Case,
    raw,
    sample,
)

WIDE = [np.float32, np.float64]
FLOATS = [*WIDE, np.float16]
INEXACT = FLOATS + COMPLEXES
INDICES = [np.int32, np.int64]
SIGNED = [np.int8, *INDICES]
REALS = [*FLOATS, *SIGNED, np.uint8, np.uint64]

SPECIAL = np.array([0, -0.0, 0.5, -0.5, 1, -1, 2.5, -7, 80, -80, 1e30, np.inf, -np.inf, np.nan])
# Whole vectors and a remainder, on every instruction set.
SHAPE = (3, 23)


def per_dtype(op, dtypes, *makers, label="", **attrs):
    """One case that runs `op` once for each dtype; makers give its inputs for a dtype."""
    inputs = [np.asarray(make(dtype)) for dtype in dtypes for make in makers]
    names = list(inspect.signature(getattr(tf.raw_ops, op)).parameters)[: len(makers)]

    def build(*fed):
        groups = [fed[i : i + len(names)] for i in range(0, len(fed), len(names))]
        return [
            getattr(tf.raw_ops, op)(**dict(zip(names, group, strict=True)), **attrs)
            for group in groups
        ]

    return Case(op, build, inputs, label or "dtypes")


def values(shape=SHAPE, low=-3.0, high=3.0, seed=0):
    return lambda dtype: sample(shape, dtype, low, high, seed)


def divisors(dtype):
    divisor = sample(SHAPE[1:], dtype, -4, 5, seed=1)
    return np.where(divisor == 0, dtype(3), divisor)


def special(shape=SPECIAL.shape):
    return lambda dtype: np.resize(SPECIAL, shape).astype(dtype)


def unary():
    dtypes_of = {
        "Neg Sign Square": INEXACT + SIGNED,
        "Abs": FLOATS + INDICES,
        "Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Sigmoid": [*INEXACT, BFLOAT16],
        "Sin Cos Tan Sinh Cosh Tanh": INEXACT,
        "Asinh Acosh Atanh": WIDE + COMPLEXES,
        "Asin Acos Atan Rint": WIDE,
        "Erf Erfc Lgamma Digamma Floor Ceil Round IsNan IsInf IsFinite": FLOATS,
        "Relu Relu6": REALS,
        "LeakyRelu Elu Selu Softplus Softsign": FLOATS,
        "LogicalNot": [np.bool_],
        "Invert": INTEGERS,
        "Conj": COMPLEXES,
    }
    for ops, dtypes in dtypes_of.items():
        for op in ops.split():
            yield per_dtype(op, dtypes, values())
            if np.float32 in dtypes:
                yield per_dtype(op, WIDE, special(), label="special")
    for op, name in {"ComplexAbs": "x", "Real": "input", "Imag": "input", "Angle": "input"}.items():
        for dtype, part in zip(COMPLEXES, WIDE, strict=True):
            yield raw(op, part.__name__, **{name: sample(SHAPE, dtype)}, Tout=part)
    yield raw(
        "Real", "precision", input=sample(SHAPE, np.complex64), Tout=np.float64, refusal="float64"
    )
    # TensorFlow's kernel turns integers into zeros; tf.round leaves them as they are.
    yield raw("Round", "integers", x=sample(SHAPE, np.int32), reference=tf.round)
    yield raw("LeakyRelu", "alpha", features=sample(SHAPE), alpha=-1.5)
    yield raw("Tanh", "large", x=sample((301, 333)))
    yield raw("Exp", "large half", x=sample((301, 333), np.float16))
    yield raw("Exp", "empty", x=sample((0, 3)))
    for op in ["CheckNumerics", "CheckNumericsV2"]:
        yield per_dtype(op, FLOATS, values(), message="loss")
        for bad, word in [(np.nan, "NaN"), (-np.inf, "Inf")]:
            tensor = np.append(sample((5000,)), np.float32(bad))
            yield raw(op, word, tensor=tensor, message="loss", refusal=word)


def gradients():
    for op in ["SqrtGrad", "RsqrtGrad", "TanhGrad", "SigmoidGrad", "ReciprocalGrad", "InvGrad"]:
        yield per_dtype(op, WIDE + COMPLEXES, values(), values(seed=1))
    for op in ["Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"]:
        yield per_dtype(op + "Grad", FLOATS, values(), values(low=-7, high=7, seed=1))
    for op in ["ReluGrad", "Relu6Grad"]:
        yield per_dtype(op, SIGNED, values(), values(low=-7, high=8, seed=1), label="integers")
    yield raw(
        "LeakyReluGrad", "alpha", gradients=sample(SHAPE), features=sample(SHAPE, seed=1), alpha=3.0
    )


def binary():
    dtypes_of = {
        "Add AddV2 Sub Mul": [*INEXACT, *SIGNED, np.uint8, BFLOAT16],
        "Div": [*INEXACT, *INDICES, np.uint8],
        "RealDiv DivNoNan MulNoNan Xdivy": INEXACT,
        "Xlogy Xlog1py": WIDE + COMPLEXES,
        "FloorDiv FloorMod TruncateDiv Maximum Minimum": REALS,
        "Less LessEqual Greater GreaterEqual": REALS,
        "Equal NotEqual": REALS + COMPLEXES,
        "Mod TruncateMod": WIDE + INDICES,
        "SquaredDifference": WIDE + INDICES + COMPLEXES,
        "Atan2": FLOATS,
        "BitwiseAnd BitwiseOr BitwiseXor": INTEGERS,
    }
    for ops, dtypes in dtypes_of.items():
        for op in ops.split():
            yield per_dtype(op, dtypes, values(), divisors)
            if np.float32 in dtypes:
                yield per_dtype(op, WIDE, special((len(SPECIAL), 1)), special(), label="special")
    for op in ["LeftShift", "RightShift"]:
        yield per_dtype(op, INTEGERS, values(low=-100, high=100), values(low=-3, high=70, seed=1))
    for op in ["LogicalAnd", "LogicalOr", "Equal", "NotEqual"]:
        yield per_dtype(op, [np.bool_], values((3, 99)), values((99,)), label="bool")
    for op in ["Add", "Equal", "NotEqual"]:
        yield per_dtype(op, [object], values((70, 3), 0, 0.03), values((3,), 0, 0.03), label="text")
    for part, dtype in zip(WIDE, COMPLEXES, strict=True):
        real, imag = sample(SHAPE, part), sample((3, 1), part)
        yield raw("Complex", part.__name__, real=real, imag=imag, Tout=dtype)
    yield per_dtype("ApproximateEqual", WIDE, values(), values(seed=1), tolerance=1.5)
    for op in ["Div", "FloorDiv", "TruncateDiv", "Mod", "FloorMod", "TruncateMod"]:
        yield raw(op, "by zero", x=np.int32([4, 5]), y=np.int32([1, 0]), refusal="zero")


def powers():
    yield per_dtype("Pow", INEXACT, values(low=0.1), values(low=-2, high=2, seed=1))
    yield per_dtype("Pow", SIGNED, values(), values(low=0, high=50, seed=1), label="integers")
    for exponent in [2, 3, 0.5, -1]:
        yield raw("Pow", f"to {exponent}", x=sample(SHAPE), y=np.float32(exponent))
    yield raw("Pow", "by row", x=sample(SHAPE), y=np.float32([[2], [3], [0.5]]))
    yield raw("Pow", "negative", x=np.int32([2]), y=np.int32([-1]), refusal="negative")


def broadcasts():
    for x, y in [
        ((), ()),
        ((), (70,)),
        ((2, 101, 99, 3), (3,)),
        ((5,), (333, 5)),
        ((333, 200), (333, 1)),
        ((4, 1, 3, 1, 2), (5, 1, 2, 1)),
        ((0, 3), (1, 1)),
    ]:
        for op in ["Sub", "Less"]:
            dtypes = [np.float32, np.float16, np.int16]
            yield per_dtype(op, dtypes, values(x), values(y, seed=1), label=f"{x} {y}")
    for op in ["Equal", "NotEqual"]:
        yield raw(
            op, "incompatible", x=sample((2,)), y=sample((3,)), incompatible_shape_error=False
        )
    yield per_dtype("BiasAdd", NUMBERS, values((2, 4, 3)), values((3,)))
    yield raw("BiasAdd", "NCHW", value=sample((2, 3, 4, 5)), bias=sample((3,)), data_format="NCHW")
    yield raw("BiasAddV1", value=sample(SHAPE), bias=sample(SHAPE[1:]))


def selections():
    widths = [np.bool_, np.float16, np.float32, np.int64, np.complex128, object]

    def flags(shape):
        return lambda _: sample(shape, np.bool_, seed=2)

    for shape in [SHAPE, SHAPE[:1], ()]:
        yield per_dtype("Select", widths, flags(shape), values(), values(seed=1), label=f"{shape}")
    for shapes in [(SHAPE, (), SHAPE), ((23,), (3, 1), ()), ((3, 1), (23,), (2, 1, 1))]:
        condition, t, e = shapes
        yield per_dtype(
            "SelectV2", widths, flags(condition), values(t), values(e, seed=1), label=f"{shapes}"
        )
    large = (301, 333)
    yield raw("SelectV2", "large", condition=sample(large) > 0, t=sample(large), e=np.float32(7))
    for low, high in [((), ()), (SHAPE, ()), ((), SHAPE), (SHAPE, SHAPE)]:
        makers = values(), values(low, -2, 0), values(high, 0, 2)
        yield per_dtype("ClipByValue", INEXACT + SIGNED, *makers, label=f"{low} {high}")
    for count in [1, 2, 9]:
        for dtype in [np.float32, np.int64, np.complex128]:
            inputs = [sample((3, 700), dtype, seed=seed) for seed in range(count)]
            yield raw("AddN", f"{count} {dtype.__name__}", inputs=inputs)


def casts():
    plain = [*NUMBERS, np.bool_]

    def to_all(truncate):
        return lambda x: [tf.raw_ops.Cast(x=x, DstT=dtype, Truncate=truncate) for dtype in plain]

    for dtype in plain:
        yield Case("Cast", to_all(False), [sample(SHAPE, dtype, 0, 100)], np.dtype(dtype).name, 0)
    for source, target in [
        (np.float32, BFLOAT16),
        (np.float32, np.float16),
        (np.float64, np.float32),
    ]:
        x = np.concatenate([SPECIAL, sample((50,), np.float64)]).astype(source)
        for truncate in [False, True]:
            label = f"{np.dtype(target).name} truncate={truncate}"
            yield raw("Cast", label, x=x, DstT=target, Truncate=truncate, tolerance=0)
    yield raw("Cast", "negative", x=sample((301, 333)), DstT=np.int32)
    yield raw("Cast", "text", x=sample((2,), object), DstT=np.float32, refusal="cast")


def misfits():
    two, three, matrix = sample((2,)), sample((3,)), sample((3, 2))
    yield raw("Mul", "misfit", x=two, y=three, refusal="incompatible")
    yield raw("Equal", "misfit", x=two, y=three, refusal="incompatible")
    yield raw("ReluGrad", "misfit", gradients=two, features=three, refusal="features")
    yield raw("BiasAdd", "misfit", value=matrix, bias=three, refusal="bias")
    yield raw("Select", "misfit", condition=two > 0, x=matrix, y=matrix, refusal="condition")
    bounds = {"clip_value_min": three, "clip_value_max": two}
    yield raw("ClipByValue", "misfit", t=two, **bounds, refusal="clip_value_min")


CASES = [
    *unary(),
    *gradients(),
    *binary(),
    *powers(),
    *broadcasts(),
    *selections(),
    *casts(),
    *misfits(),
]
