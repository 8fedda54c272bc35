"""Local response normalization."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import HALVES, raw, sample


def in_float32(op):
    """TensorFlow lacks bfloat16 here, and rounds every step in float16."""

    def reference(**arguments):
        (dtype,) = {value.dtype for value in arguments.values() if tf.is_tensor(value)}
        wide = {name: tf.cast(x, tf.float32) for name, x in arguments.items() if tf.is_tensor(x)}
        return tf.cast(getattr(tf.raw_ops, op)(**arguments | wide), dtype)

    return reference


def both(shape, dtype=np.float32, **attrs):
    label = f"{shape} {np.dtype(dtype)} {attrs}"
    image, output, gradient = (sample(shape, dtype, seed=seed) for seed in range(3))
    saved = {"input_grads": gradient, "input_image": image, "output_image": output}
    for op, tensors in [("LRN", {"input": image}), ("LRNGrad", saved)]:
        yield raw(op, label, reference=in_float32(op), **tensors, **attrs)


IMAGES = (2, 3, 2, 13)

CASES = [
    *both(IMAGES),
    *both(IMAGES, depth_radius=0),
    *both(IMAGES, depth_radius=40, bias=2.0, alpha=0.125, beta=1.25),
    *both((2, 9, 9, 96), depth_radius=2, alpha=0.01, beta=0.75),
    *(case for dtype in HALVES for case in both(IMAGES, dtype)),
    raw("LRN", "no images", input=sample((0, 2, 2, 3))),
    raw("LRN", "negative radius", input=sample(IMAGES), depth_radius=-1, refusal="depth_radius"),
    raw("LRN", "wrong rank", input=sample((2, 3)), refusal="rank 4"),
]
