"""Random ops. Their streams are TensorFlow's, so results must be equal."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.array.movement import ints, name
from tests.conformance.ops.cases.case import FLOATS, Case, raw

SHAPE = ints([7, 43])
LARGE = ints([100_003], np.int64)
SEEDS = {"seed": 87654321, "seed2": -5}
SEED = ints([3, -4], np.int64)
WIDE = [np.int32, np.int64, np.uint32, np.uint64]


def keyed(counter=(5, 2**63 + 1), alg=1):
    return {
        "key": ints([0x0123456789ABCDEF], np.uint64),
        "counter": ints(counter, np.uint64),
        "alg": ints(alg),
    }


def bounds(dtype):
    limits = np.iinfo(dtype)
    return {"minval": dtype(limits.min + 7), "maxval": dtype(limits.max // 3)}


def exact(op, label, shape=SHAPE, **arguments):
    return raw(op, label, shape=shape, tolerance=0, **arguments)


def from_bits(minval, maxval, **arguments):
    bits = tf.raw_ops.StatelessRandomUniformFullIntV2(dtype=minval.dtype, **arguments)
    return minval + bits % (maxval - minval)


def three_runs(op, **arguments):
    """One node, run three times by a loop, goes on in its stream."""

    def draw():
        return getattr(tf.raw_ops, op)(shape=[5], **SEEDS, **arguments)

    def build(runs):
        return tf.while_loop(
            lambda run, *_: run < runs,
            lambda run, _, second, third: (run + 1, second, third, draw()),
            (0, *[draw()] * 3),
            parallel_iterations=1,
        )[1:]

    return Case(op, build, [ints(3)], "three runs", tolerance=0)


def from_generator(op, label, state=(-300, 5, 77), algorithm=1, refusal=None, **arguments):
    """Compares the samples and the state that is left. The counter's low word overflows."""
    fed = {key: value for key, value in arguments.items() if isinstance(value, np.ndarray)}

    def build(*inputs):
        variable = tf.Variable(ints(state, np.int64))
        given = arguments | dict(zip(fed, inputs, strict=True))
        # TensorFlow's binomial op loses its update if the state shares the initial value's memory.
        with tf.control_dependencies([variable.assign_add([0] * len(state), read_value=False)]):
            result = getattr(tf.raw_ops, op)(resource=variable.handle, algorithm=algorithm, **given)
        with tf.control_dependencies([result]):
            left = variable.read_value()
        return [result, left] if tf.is_tensor(result) else left

    return Case(op, build, list(fed.values()), label, refusal=refusal)


def generator_cases():
    for op in ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal"):
        for dtype in FLOATS:
            yield from_generator(op, name(dtype), shape=SHAPE, dtype=dtype)
    for dtype in WIDE:
        yield from_generator("StatefulUniformFullInt", name(dtype), shape=SHAPE, dtype=dtype)
    for dtype in WIDE[:2]:
        yield from_generator("StatefulUniformInt", name(dtype), shape=SHAPE, **bounds(dtype))
    yield from_generator("StatefulUniform", "empty", shape=ints([0]))
    yield from_generator("StatefulUniform", "short", (1, 2), shape=SHAPE, refusal="state")
    yield from_generator("StatefulUniform", "ThreeFry", algorithm=2, shape=SHAPE, refusal="Philox")
    yield from_generator("RngSkip", "forwards", delta=ints(1000, np.int64))


def two_draws_differ(shape):
    return tf.not_equal(*(tf.raw_ops.NonDeterministicInts(shape=shape) for _ in range(2)))


STATEFUL = ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"]
STATELESS = ["StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"]

CASES = [
    *(exact(op, name(t), dtype=t, **SEEDS) for op in STATEFUL for t in FLOATS),
    *(exact(op, "large", LARGE, dtype=np.float32, **SEEDS) for op in STATEFUL),
    *(three_runs(op, dtype=np.float32) for op in STATEFUL),
    three_runs("RandomUniformInt", **bounds(np.int64)),
    exact("RandomUniform", "scalar", ints([]), dtype=np.float32, seed=0, seed2=1),
    exact("RandomUniform", "empty", ints([0, 2]), dtype=np.float32),
    exact("RandomUniform", "negative", ints([-2]), dtype=np.float32, refusal="negative"),
    *(exact("RandomUniformInt", name(t), **bounds(t), **SEEDS) for t in WIDE[:2]),
    exact("RandomUniformInt", "empty", ints([0]), minval=ints(3), maxval=ints(3)),
    exact("RandomUniformInt", "no range", minval=ints(3), maxval=ints(3), refusal="minval 3"),
    *(exact(op, name(t), dtype=t, seed=SEED) for op in STATELESS for t in FLOATS),
    exact("StatelessRandomUniform", "int32 seed", seed=ints([-1, 2])),
    exact("StatelessRandomUniform", "short seed", seed=ints([1]), refusal="'seed'"),
    *(exact("StatelessRandomUniformInt", name(t), seed=SEED, **bounds(t)) for t in WIDE[:2]),
    *(exact("StatelessRandomUniformFullInt", name(t), seed=SEED, dtype=t) for t in WIDE),
    *(exact(f"{op}V2", name(t), dtype=t, **keyed()) for op in STATELESS for t in FLOATS),
    *(exact("StatelessRandomUniformIntV2", name(t), **keyed(), **bounds(t)) for t in WIDE[:2]),
    *(
        exact("StatelessRandomUniformIntV2", name(t), reference=from_bits, **keyed(), **bounds(t))
        for t in WIDE[2:]
    ),
    *(exact("StatelessRandomUniformFullIntV2", name(t), dtype=t, **keyed()) for t in WIDE),
    exact("StatelessRandomUniformV2", "large", LARGE, **keyed(alg=3)),
    exact("StatelessRandomUniformV2", "carry at 32 bits", **keyed((2**32 - 9, 1))),
    exact("StatelessRandomUniformV2", "carry at 64 bits", **keyed((2**64 - 9, 1))),
    exact("StatelessRandomUniformV2", "short counter", **keyed((1,)), refusal="'counter'"),
    exact("StatelessRandomUniformV2", "ThreeFry", **keyed(alg=2), refusal="algorithm 2"),
    raw("StatelessRandomGetKeyCounter", seed=SEED),
    raw("StatelessRandomGetKeyCounterAlg", seed=ints([-1, 2])),
    raw("StatelessRandomGetAlg"),
    *generator_cases(),
    Case("NonDeterministicInts", two_draws_differ, [SHAPE]),
]
