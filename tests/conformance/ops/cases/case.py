"""What a row of the op table is, and inputs for rows."""

import dataclasses
import tempfile
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

BFLOAT16 = tf.bfloat16.as_numpy_dtype
HALVES = [np.float16, BFLOAT16]
FLOATS = [np.float32, np.float64, *HALVES]
COMPLEXES = [np.complex64, np.complex128]
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
INTEGERS = SIGNED + UNSIGNED
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEXES

_FOLDER = tempfile.TemporaryDirectory()
# Holds every file that a case reads or writes.
FOLDER = _FOLDER.name


@dataclasses.dataclass
class Case:
    """`build` gets a placeholder for each input and returns the tensors to compare.

    Its graph must hold a node of type `op`. TensorFlow and the daemon both run it.
    """

    op: str
    build: Callable
    inputs: Sequence = ()
    label: str = ""
    # Relative and absolute. None: by the dtype of each result.
    tolerance: float | None = None
    # If set, the daemon must refuse, with this in its message; TensorFlow is not run.
    refusal: str | None = None
    # Builds the reference in place of `build`, where TensorFlow's CPU lacks the kernel.
    reference: Callable | None = None


def raw(op, label="", *, tolerance=None, refusal=None, reference=None, **arguments):
    """A case of tf.raw_ops.<op>. Arrays and lists of arrays are fed; the rest are not."""

    def is_fed(value):
        if isinstance(value, list):
            return bool(value) and all(map(is_fed, value))
        return isinstance(value, np.ndarray | np.generic)

    fed = {name: value for name, value in arguments.items() if is_fed(value)}

    def through(function):
        return lambda *inputs: function(**arguments | tf.nest.pack_sequence_as(fed, inputs))

    return Case(
        op,
        through(getattr(tf.raw_ops, op)),
        tf.nest.flatten(fed),
        label,
        tolerance,
        refusal,
        reference and through(reference),
    )


def claim_shape(tensor, shape):
    """For ops whose shapes the client must know. Nothing checks the claim, which may be false."""
    tensor = tf.identity(tensor)
    tensor.set_shape(shape)
    return tensor


def sample(shape, dtype=np.float32, low=-3.0, high=3.0, seed=0):
    """Seeded values in [low, high), of any dtype but resource and variant."""
    rng = np.random.default_rng([seed, *shape])
    dtype = np.dtype(dtype)
    if dtype.kind == "u":
        low = max(low, 0)
    values = np.asarray(rng.uniform(low, high, shape))
    if dtype.kind == "c":
        return np.asarray(values + 1j * rng.uniform(low, high, shape), dtype)
    if dtype.kind == "b":
        return np.asarray(values > (low + high) / 2)
    if dtype.kind == "O":
        return np.array([b"w%.2f" % value for value in values.flat], object).reshape(shape)
    return np.asarray(np.floor(values) if dtype.kind in "iu" else values).astype(dtype)
