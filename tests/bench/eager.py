"""A TensorFlow 2 program with the daemon and TensorFlow's server as two remote devices."""

import subprocess
import sys

import keras
import numpy as np
import tensorflow as tf

from tests.harness.daemon import Daemon

from .latency import alternate, tensorflow_server
from .models import perceptron

QUEUED_OPS = 100


def on(device, work):
    def call():
        with tf.device(device):
            return work().numpy()

    return call


def training_step(network, shape, rng):
    """It is sent its batch each time, and its loss is read back."""
    optimizer = keras.optimizers.Adam()
    optimizer.build(network.trainable_variables)
    x, labels = rng.random(shape, np.float32), rng.integers(0, 10, shape[0])

    @tf.function
    def step(x, labels):
        with tf.GradientTape() as tape:
            logits = network(x, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        optimizer.apply(
            tape.gradient(loss, network.trainable_variables), network.trainable_variables
        )
        return loss

    return lambda: step(x, labels)


def convolutional():
    layers = keras.layers
    stack = [layers.Conv2D(32, 3, activation="relu"), layers.MaxPool2D()]
    stack += [layers.Conv2D(64, 3, activation="relu"), layers.MaxPool2D()]
    return keras.Sequential([keras.Input((28, 28, 1)), *stack, layers.Flatten(), layers.Dense(10)])


def workloads(device):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    with tf.device(device):
        one = tf.ones([16])

        def queue():
            x = one
            for _ in range(QUEUED_OPS):
                x = tf.raw_ops.AddV2(x=x, y=one)
            return x

        works = {
            "one op, read back": lambda: tf.raw_ops.AddV2(x=one, y=one),
            f"{QUEUED_OPS} ops, read back": queue,
            "a training step, dense": training_step(
                perceptron(784, [512, 256], 10), (64, 784), rng
            ),
            "a training step, convolutional": training_step(convolutional(), (64, 28, 28, 1), rng),
        }
    return {name: on(device, work) for name, work in works.items()}


def compare(*addresses):
    tf.config.experimental_connect_to_host(list(addresses))
    ours, theirs = (workloads(f"/job:worker/replica:0/task:{i}/device:CPU:0") for i in range(2))
    for name in ours:
        for _ in range(4):
            np.testing.assert_allclose(ours[name](), theirs[name](), rtol=1e-2)
        own, other = alternate({"ours": ours[name], "theirs": theirs[name]}).values()
        times = f"{own * 1e3:.3f} ms, TensorFlow's server {other * 1e3:.3f} ms"
        print(f"{name}: {times}, {other / own:.2f}x")


def main(bin_dir):
    """Connecting changes a whole process, so the client is another."""
    with Daemon(bin_dir) as daemon, tensorflow_server() as peer:
        subprocess.run([sys.executable, "-m", __name__, daemon.address, peer.address], check=True)


if __name__ == "__main__":
    compare(*sys.argv[1:])
