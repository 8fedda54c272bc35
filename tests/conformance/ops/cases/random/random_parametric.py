"""The parameters are chosen to reach each method of drawing."""

import numpy as np

from tests.conformance.ops.cases.array.movement import ints, name
from tests.conformance.ops.cases.case import raw, sample

from .sampling import SEED, SEEDS, from_generator, keyed

DTYPES = [np.float16, np.float32, np.float64]
ALPHAS = [0.3, 1, 2.5, 40]
RATES = [0, 0.7, 9, 10, 300]
COUNTS, CHANCES = [[0], [7], [500]], [0, 0.01, 0.3, 0.8, 1]
# Mean, deviation and bounds: wide, narrow, in the upper tail, and in the lower.
NORMALS = [(1, 2, -5, 6), (0, 1, -0.2, 0.4), (0, 1, 3, np.inf), (2, 0.5, -np.inf, 0.5)]


def gamma_cases():
    for dtype in DTYPES:
        alpha, label = np.array(ALPHAS, dtype), name(dtype)
        yield raw("RandomGamma", label, shape=ints([3, 2]), alpha=alpha, **SEEDS)
        yield raw("StatelessRandomGammaV2", label, shape=ints([6, 4]), alpha=alpha, seed=SEED)
        yield raw("StatelessRandomGammaV3", label, shape=ints([6, 4]), alpha=alpha, **keyed())
    yield raw("RandomGamma", "large", shape=ints([3000]), alpha=alpha, **SEEDS)
    yield raw("RandomGamma", "empty", shape=ints([0]), alpha=alpha, **SEEDS)
    yield raw(
        "StatelessRandomGammaV2",
        "other end",
        shape=ints([4, 6]),
        alpha=alpha,
        seed=SEED,
        refusal="end",
    )
    for dtype in DTYPES[1:]:
        samples = sample((5, 1), dtype, 0.1, 6)
        yield raw("RandomGammaGrad", name(dtype), alpha=np.array(ALPHAS, dtype), sample=samples)


def poisson_cases():
    for given, dtype in zip([*DTYPES, np.int32], [np.int32, np.int64, *DTYPES[:2]], strict=True):
        rates, label = np.array(RATES, given), f"{name(given)} to {name(dtype)}"
        yield raw("RandomPoissonV2", label, shape=ints([8]), rate=rates, dtype=dtype, **SEEDS)
        yield raw(
            "StatelessRandomPoisson", label, shape=ints([8, 5]), lam=rates, dtype=dtype, seed=SEED
        )
    yield raw("RandomPoissonV2", "no rates", shape=ints([8]), rate=rates[:0], **SEEDS)


def binomial_cases():
    for given, dtype in zip(DTYPES, [np.int32, np.int64, np.float32], strict=True):
        arguments = {"counts": np.array(COUNTS, given), "probs": np.array(CHANCES, given)}
        arguments |= {"shape": ints([6, 3, 5]), "dtype": dtype}
        yield raw("StatelessRandomBinomial", name(given), seed=SEED, **arguments)
        yield from_generator("StatefulRandomBinomial", name(given), **arguments)


def truncated(label, parameters, shape, dtype=np.float32, **arguments):
    means, deviations, lows, highs = (np.array(values, dtype) for values in parameters)
    arguments |= {"shape": ints(shape), "means": means, "minvals": lows, "maxvals": highs}
    yield raw("ParameterizedTruncatedNormal", label, stdevs=deviations, **SEEDS, **arguments)
    yield raw(
        "StatelessParameterizedTruncatedNormal", label, stddevs=deviations, seed=SEED, **arguments
    )


def truncated_cases():
    for dtype in DTYPES[1:]:
        for parameters in NORMALS:
            yield from truncated(f"{name(dtype)} {parameters}", parameters, [3, 5], dtype)
        yield from truncated(f"{name(dtype)} batch", np.transpose(NORMALS), [4, 4], dtype)
    yield from truncated("empty", NORMALS[0], [0, 2])
    yield from truncated("no deviation", (0, 0, -1, 1), [3], refusal="deviation")
    yield from truncated("descending", (0, 1, 1, -1), [3], refusal="ascend")


CASES = [*gamma_cases(), *poisson_cases(), *binomial_cases(), *truncated_cases()]
