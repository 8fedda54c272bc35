"""Batch normalization and its gradient."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import HALVES, Case, raw, sample
from tests.conformance.ops.cases.control.deprecated import in_old_graph


def per_channel(shape, data_format, *seeds):
    channels = shape[1 if data_format.startswith("NC") else -1]
    return [sample((channels,), low=0.5, high=2, seed=seed) for seed in seeds]


def forward(shape, data_format="NHWC", dtype=np.float32, op="FusedBatchNormV3", x=None, **attrs):
    def build(x, scale, offset, mean, variance):
        outputs = getattr(tf.raw_ops, op)(
            x=x,
            scale=scale,
            offset=offset,
            mean=mean,
            variance=variance,
            data_format=data_format,
            **attrs,
        )
        # TensorFlow fills the reserved outputs only when it measures a batch.
        return outputs if attrs.get("is_training", True) and all(shape) else outputs[:3]

    inputs = [
        sample(shape, dtype) if x is None else x,
        *per_channel(shape, data_format, 1, 2, 3, 4),
    ]
    tolerance = None if x is None else 2e-2
    return Case(op, build, inputs, f"{shape} {data_format} {np.dtype(dtype)} {attrs}", tolerance)


def through_channels_last(y_backprop, x, data_format, **rest):
    """TensorFlow has no frozen gradient for channels-first images."""
    rank = len(data_format)
    y_backprop, x = (tf.transpose(image, [0, *range(2, rank), 1]) for image in (y_backprop, x))
    first, *others = tf.raw_ops.FusedBatchNormGradV3(
        y_backprop=y_backprop, x=x, data_format=f"N{data_format[2:]}C", **rest
    )
    return tf.transpose(first, [0, rank - 1, *range(1, rank - 1)]), *others


def backward(shape, data_format="NHWC", dtype=np.float32, op="FusedBatchNormGradV3", **changes):
    scale, mean, variance = per_channel(shape, data_format, 1, 2, 3)
    arguments = {
        "y_backprop": sample(shape, dtype, seed=5),
        "x": sample(shape, dtype),
        "scale": scale,
        "reserve_space_1": mean,
        "reserve_space_2": variance,
        "data_format": data_format,
        "tolerance": 1e-3 if dtype == np.float32 else None,
    }
    if op.endswith("V3"):
        arguments["reserve_space_3"] = np.float32(0)
    if data_format.startswith("NC") and not changes.get("is_training", True):
        arguments["reference"] = through_channels_last
    return raw(op, f"{shape} {data_format} {np.dtype(dtype)}", **arguments | changes)


def without_statistics(label, **changes):
    scale, offset = per_channel(IMAGES, "NHWC", 1, 2)
    nothing = np.float32([])
    arguments = {"x": sample(IMAGES), "scale": scale, "offset": offset}
    return raw("FusedBatchNormV3", label, **arguments | changes, mean=nothing, variance=nothing)


def global_norm(scales):
    def build(t, m, v, beta, gamma):
        return tf.raw_ops.BatchNormWithGlobalNormalization(
            t=t,
            m=m,
            v=v,
            beta=beta,
            gamma=gamma,
            variance_epsilon=0.1,
            scale_after_normalization=scales,
        )

    inputs = [sample(IMAGES), *per_channel(IMAGES, "NHWC", 1, 2, 3, 4)]
    return Case("BatchNormWithGlobalNormalization", in_old_graph(build), inputs)


IMAGES = (2, 3, 4, 5)
LAYOUTS = [
    (IMAGES, "NHWC"),
    (IMAGES, "NCHW"),
    ((3, 41, 37, 7), "NHWC"),
    ((2, 7, 6, 531), "NHWC"),
    ((3, 4, 25, 27), "NCHW"),
    ((70, 40, 3, 5), "NCHW"),
    ((2, 3, 2, 4, 17), "NDHWC"),
    ((2, 3, 2, 4, 17), "NCDHW"),
    ((1, 1, 1, 3), "NHWC"),
    ((0, 2, 2, 3), "NHWC"),
]

CASES = [
    *(
        make(shape, data_format, is_training=is_training)
        for make in (forward, backward)
        for shape, data_format in LAYOUTS
        for is_training in (True, False)
    ),
    *(make(IMAGES, dtype=dtype) for make in (forward, backward) for dtype in HALVES),
    *(forward(IMAGES, op=op) for op in ("FusedBatchNorm", "FusedBatchNormV2")),
    *(backward(IMAGES, op=op) for op in ("FusedBatchNormGrad", "FusedBatchNormGradV2")),
    forward(IMAGES, exponential_avg_factor=0.25, epsilon=0.5),
    forward(IMAGES, x=sample(IMAGES) + 10_000),
    without_statistics("training"),
    without_statistics("inference", is_training=False, refusal="'mean'"),
    without_statistics("averaging", exponential_avg_factor=0.5, refusal="'mean'"),
    without_statistics("wrong rank", x=sample((2, 5)), refusal="rank 4 or 5"),
    without_statistics("wrong scale", scale=sample((4,)), refusal="'scale'"),
    backward(IMAGES, x=sample((2, 3, 5, 5)), refusal="'x'"),
    global_norm(True),
    global_norm(False),
]
