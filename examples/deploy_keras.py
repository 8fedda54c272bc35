"""Deploys a Keras model from Python, and keeps training it across a restart of the daemon.

python examples/deploy_keras.py build/bin/partitad
"""

import contextlib
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

import partita

RANDOM = np.random.default_rng(0)


def batch(size: int) -> tuple[Any, Any]:
    """Points, and whether each is inside a circle."""
    points = RANDOM.uniform(-1, 1, (size, 2)).astype(np.float32)
    return points, (np.linalg.norm(points, axis=1) < 0.8).astype(np.int32)


def deploy(client: partita.Client) -> None:
    """The only part that needs TensorFlow."""
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(32, "relu"), keras.layers.Dropout(0.05), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input([2]), *layers], name="circle")
    optimizer = keras.optimizers.Adam(0.01)
    loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def train(points: Any, labels: Any) -> dict[str, Any]:
        with tf.GradientTape() as tape:
            loss = loss_of(labels, model(points, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return {"loss": loss, "step": optimizer.iterations}

    client.register(model, name="predict", scope="demo")
    client.register(train, batch(4), scope="demo")


def train_for(client: partita.Client, steps: int) -> None:
    train, predict = client.function("train"), client.function("predict")
    for _ in range(steps):
        report = train(*batch(64))
    points, labels = batch(1000)
    accuracy = np.mean(predict(points).argmax(axis=1) == labels)
    print(f"step {report['step']}: loss {report['loss']:.3f}, accuracy {accuracy:.3f}")


@contextlib.contextmanager
def daemon(program: str, address: str, data_dir: str) -> Iterator[None]:
    """Ends in a crash, with no chance to save anything."""
    with subprocess.Popen([program, f"--listen={address}", f"--data_dir={data_dir}"]) as process:
        try:
            yield
        finally:
            process.kill()


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def main(program: str) -> None:
    address = free_address()
    # The client waits for the daemon to come up, both times.
    client = partita.Client(address, container="example", retry_for=60)
    with client, tempfile.TemporaryDirectory() as data_dir:
        with daemon(program, address, data_dir):
            deploy(client)
            train_for(client, steps=20)
        with daemon(program, address, data_dir):
            train_for(client, steps=200)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "partitad")
