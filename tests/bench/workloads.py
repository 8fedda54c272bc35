"""Each workload builds a graph, and gives a feed and a fetch."""

import keras
import numpy as np
import tensorflow as tf

from tests.conformance.op_cases.case import sample

v1 = tf.compat.v1


def call(function, *values):
    feed = {v1.placeholder(tf.as_dtype(value.dtype), value.shape): value for value in values}
    return feed, tf.function(function)(*feed)


def initial(shape, scale):
    return tf.Variable(sample(shape, low=-scale, high=scale))


def perceptron():
    sizes = [(784, 256), (256, 128), (128, 10)]
    layers = [(initial(size, 0.05), initial(size[1:], 0.05)) for size in sizes]

    def forward(x):
        for weights, bias in layers[:-1]:
            x = tf.nn.relu(tf.nn.bias_add(x @ weights, bias))
        return tf.nn.bias_add(x @ layers[-1][0], layers[-1][1])

    return forward, tf.nest.flatten(layers)


def affine():
    weights = initial((4, 4), 1)
    return call(lambda x: x @ weights + 1, sample((2, 4)))


def mlp():
    return call(perceptron()[0], sample((32, 784)))


def train_mlp():
    """A step of Adam."""
    forward, weights = perceptron()
    moments = [(tf.Variable(tf.zeros(w.shape)), tf.Variable(tf.ones(w.shape))) for w in weights]

    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(labels, forward(x))
            )
        for weight, (mean, square), grad in zip(
            weights, moments, tape.gradient(loss, weights), strict=True
        ):
            mean.assign_add((grad - mean) * 0.1)
            square.assign_add((tf.square(grad) - square) * 0.001)
            weight.assign_sub(mean * 1e-3 / (tf.sqrt(square) + 1e-7))
        return loss

    return call(step, sample((64, 784)), sample((64,), np.int32, 0, 10))


def power_iteration():
    """A loop of small ops."""
    matrix = tf.constant(sample((64, 64), np.float64, 0, 1))

    def iterate(x):
        for _ in tf.range(100):
            x = matrix @ x
            x /= tf.sqrt(tf.reduce_sum(x * x))
        return x

    return call(iterate, sample((64, 1), np.float64, 0, 1))


def vision(application):
    keras.utils.set_random_seed(0)
    return call(application(weights=None), sample((1, 224, 224, 3)))


WORKLOADS = {
    "affine": affine,
    "mlp": mlp,
    "train_mlp": train_mlp,
    "power_iteration": power_iteration,
    "mobilenet_v2": lambda: vision(keras.applications.MobileNetV2),
    "resnet50": lambda: vision(keras.applications.ResNet50),
}
