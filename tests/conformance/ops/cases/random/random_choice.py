import numpy as np

from tests.conformance.ops.cases.array.movement import WIDTHS, data, ints, name
from tests.conformance.ops.cases.case import FLOATS, raw, sample

from .sampling import SEED, SEEDS, WIDE, keyed

LOGITS = sample((3, 7))
MULTINOMIALS = {"Multinomial": SEEDS, "StatelessMultinomial": {"seed": SEED}}
SHUFFLES = {"RandomShuffle": SEEDS, "StatelessShuffle": keyed()}


def choose(op, label, logits=LOGITS, count=9, **arguments):
    return raw(op, label, logits=logits, num_samples=ints(count), **MULTINOMIALS[op], **arguments)


def multinomial_cases():
    for op in MULTINOMIALS:
        for dtype in FLOATS:
            yield choose(op, name(dtype), LOGITS.astype(dtype))
        yield choose(op, "int32", output_dtype=np.int32)
        yield choose(op, "masked", np.where(LOGITS < 0, -np.inf, LOGITS))
        yield choose(op, "large logits", LOGITS + 1000)
        yield choose(op, "no samples", count=0)
        yield choose(op, "no rows", LOGITS[:0])
        yield choose(op, "no classes", LOGITS[:, :0], refusal="0 classes")
        yield choose(op, "negative", count=-1, refusal="negative")


def shuffle_cases():
    for op, source in SHUFFLES.items():
        for dtype in WIDTHS:
            yield raw(op, name(dtype), value=data((11, 2), dtype), **source)
        for shape in [(), (1, 4), (0, 3), (3, 0), (20_000,)]:
            yield raw(op, str(shape), value=data(shape), **source)


def permute(label, index, most, seed=(1, -2, 3), dtype=np.int64, **arguments):
    arguments |= {"index": ints(index, dtype), "max_index": ints(most, dtype)}
    return raw("RandomIndexShuffle", label, seed=ints(seed), **arguments)


CASES = [
    *multinomial_cases(),
    *shuffle_cases(),
    *(permute(name(dtype), range(10), 999, dtype=dtype) for dtype in WIDE),
    permute("scalar", 5, 100_000, rounds=8),
    permute("many limits", 0, [0, 2**16, 2**33 + 5, 2**63 - 1]),
    permute("many seeds", 3, 5000, [[1, 2, 3], [4, 5, 6]]),
    permute("beyond", 8, 7, refusal="index 8"),
    permute("odd rounds", 1, 7, rounds=5, refusal="rounds"),
]
