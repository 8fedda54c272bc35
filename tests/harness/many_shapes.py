"""Calls one function with ever new shapes, and watches the daemon's memory."""

import itertools
import random
import typing

import numpy as np
import tensorflow as tf

import partita
from tests.conformance.ops.cases.case import sample

from .daemon import Native
from .processes import resident_at_rest

CHANNELS = 16


class Memory(typing.NamedTuple):
    tensors: int
    resident: int


def memory_after_shapes(daemon, counts):
    """A reading after each count of shapes. The daemon must specialise a shape's second call.

    Shapes come again after 1,024 others, long after their plans have gone.
    """
    kernel = tf.Variable(sample((3, 3, CHANNELS, CHANNELS), low=-0.1, high=0.1))
    dense = tf.Variable(sample((CHANNELS, 8)))

    def model(x):
        features = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME") + 0.5) + x
        return tf.reduce_mean(tf.tanh(tf.reshape(features, [-1, CHANNELS]) @ dense) * 2, 0)

    # Shuffled, so that early shapes are as large as late ones.
    sides = list(itertools.product(range(8, 40), repeat=2))
    random.Random(0).shuffle(sides)
    api, readings = Native(daemon.address), []
    with partita.Client(daemon.address, container="shapes", timeout=120) as client:
        spec = tf.TensorSpec((1, None, None, CHANNELS))
        remote = client.register(model, spec, name="model")
        for done, (height, width) in enumerate(
            itertools.islice(itertools.cycle(sides), max(counts)), 1
        ):
            x = sample((1, height, width, CHANNELS))
            generic, _, specialized = (remote(x) for _ in range(3))
            np.testing.assert_allclose(specialized, generic, atol=1e-4)
            if done in counts:
                assert client.describe_function("model").specialization_count == done
                resident = resident_at_rest(daemon.process)
                readings.append(Memory(api.memory_in_use(), resident))
    return readings
