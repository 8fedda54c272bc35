from pathlib import Path

import numpy as np

from tests.conformance.ops.cases.array.movement import ints
from tests.conformance.ops.cases.case import FOLDER, raw, sample

from .sampling import SEEDS

TRUE_CLASSES = ints([[1, 4], [0, 7], [7, 3]], np.int64)
COUNTS = sample((20,), low=1, high=90).tolist()
VOCABULARY = Path(FOLDER, "unigrams.csv")
VOCABULARY.write_text("".join(f"word{i},{count:.2f}\n" for i, count in enumerate(COUNTS)))


def draw(kind, label, **arguments):
    defaults = {"true_classes": TRUE_CLASSES, "num_true": 2, "num_sampled": 8, "unique": True}
    return raw(f"{kind}CandidateSampler", label, **defaults | SEEDS | arguments)


def hits(label, sampled):
    arguments = {"true_classes": TRUE_CLASSES, "sampled_candidates": ints(sampled, np.int64)}
    return raw("ComputeAccidentalHits", label, num_true=2, **arguments)


def range_cases():
    for kind in ("Uniform", "LogUniform"):
        for size in (11, 16, 2**40 + 1):
            yield draw(kind, f"unique of {size}", range_max=size)
            yield draw(kind, f"any of {size}", range_max=size, unique=False)
        yield draw(kind, "too many", range_max=8, num_sampled=9, refusal="9 unique")
        yield draw(kind, "true class", range_max=5, unique=False, refusal="true class 7")


CASES = [
    *range_cases(),
    draw("All", "all"),
    draw("FixedUnigram", "unique", range_max=20, unigrams=COUNTS),
    draw("FixedUnigram", "any", range_max=20, unigrams=COUNTS, unique=False, num_sampled=200),
    draw("FixedUnigram", "file", range_max=20, vocab_file=str(VOCABULARY), distortion=0.75),
    draw("FixedUnigram", "reserved", range_max=22, unigrams=COUNTS, num_reserved_ids=2),
    draw("FixedUnigram", "shard", range_max=10, unigrams=COUNTS, num_shards=2, shard=1),
    draw("FixedUnigram", "other range", range_max=21, unigrams=COUNTS, refusal="20 weights"),
    draw("FixedUnigram", "no weights", range_max=20, refusal="unigrams"),
    draw("FixedUnigram", "unreachable", range_max=8, unigrams=[1] * 7 + [0], refusal="likely"),
    hits("some", [7, 2, 1, 9]),
    hits("repeated", [7, 7, 3]),
    hits("none", []),
]
