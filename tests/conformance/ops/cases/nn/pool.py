"""Pooling and its gradients."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import FLOATS, SIGNED, Case, raw, sample


def window(size, strides, padding):
    return {"ksize": [1, *size, 1], "strides": [1, *strides, 1], "padding": padding}


def pooled_shape(shape, ksize, strides, padding):
    axes = zip(shape, ksize, strides, strict=True)
    return [(n - (k if padding == "VALID" else 1)) // step + 1 for n, k, step in axes]


def distinct(shape, dtype=np.float32):
    """No two values are close, so every window has one maximum."""
    count = int(np.prod(shape))
    return (np.random.default_rng(0).permutation(count) - count // 2).reshape(shape).astype(dtype)


def with_true_output(op):
    """TensorFlow's gradients may read `orig_output`, so it has to be computed."""

    def build(orig_input, orig_output, grad, **attrs):
        del orig_output
        output = getattr(tf.raw_ops, op.partition("Grad")[0])(input=orig_input, **attrs)
        return getattr(tf.raw_ops, op)(
            orig_input=orig_input, orig_output=output, grad=grad, **attrs
        )

    return build


def volume_gradient(label, image, attrs):
    build = with_true_output("MaxPool3DGrad")
    inputs = [image, sample(pooled_shape(image.shape, **attrs), image.dtype)]
    return Case("MaxPool3DGrad", lambda x, grad: build(x, None, grad, **attrs), inputs, label)


def gradients(shape, attrs, dtype=np.float32):
    label = f"{shape} {list(attrs.values())} {np.dtype(dtype)}"
    image = distinct(shape, dtype)
    pooled = sample(pooled_shape(shape, **attrs), dtype)
    suffix = "3D" if len(shape) == 5 else ""
    yield raw(f"MaxPool{suffix}", label, input=image, **attrs)
    yield raw(
        f"AvgPool{suffix}", label, **{"input" if suffix else "value": sample(shape, dtype)}, **attrs
    )
    yield raw(f"AvgPool{suffix}Grad", label, orig_input_shape=list(shape), grad=pooled, **attrs)
    for name, gradient in [("Grad", pooled), ("GradGrad", sample(shape, dtype))]:
        op = f"MaxPool{suffix}{name}"
        if op == "MaxPool3DGrad":
            yield volume_gradient(label, image, attrs)
            continue
        tensors = {"orig_input": image, "orig_output": pooled, "grad": gradient}
        yield raw(op, label, reference=with_true_output(op), **tensors, **attrs)


def channels_first(op, name, shape):
    def reference(ksize, strides, padding, data_format, **tensors):
        del data_format
        attrs = window(ksize[2:], strides[2:], padding)
        image = tf.transpose(tensors[name], [0, 2, 3, 1])
        return tf.transpose(getattr(tf.raw_ops, op)(**{name: image}, **attrs), [0, 3, 1, 2])

    attrs = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 1], "padding": "SAME"}
    return raw(
        op, "NCHW", reference=reference, data_format="NCHW", **{name: sample(shape)}, **attrs
    )


HALVING = window((2, 2), (2, 2), "VALID")
IMAGE = distinct((2, 4, 4, 3))
POOLED = IMAGE.reshape(2, 2, 2, 2, 2, 3).max((2, 4))
TIES = sample((2, 4, 4, 3), np.int32, 0, 2).astype(np.float32)
ARGMAX = sample(POOLED.shape, np.int64, 0, 48)
SPECIAL = np.float32([np.nan, 1, 1, np.nan, -np.inf, -np.inf, np.nan, np.nan]).reshape(1, 1, 8, 1)


def gather_by_argmax(grad, argmax, **_):
    return tf.gather(tf.reshape(grad, [2, -1]), argmax, batch_dims=1)


def max_pool(label, image=IMAGE, **arguments):
    return raw("MaxPool", label, input=image, **HALVING | arguments)


CASES = [
    *gradients((2, 5, 6, 3), window((2, 3), (1, 2), "VALID")),
    *gradients((3, 21, 20, 70), window((3, 3), (2, 2), "SAME")),
    *gradients((2, 7, 7, 5), window((3, 2), (2, 3), "SAME"), np.float64),
    *gradients((1, 3, 3, 16), window((9, 9), (1, 1), "SAME")),
    *gradients((1, 7, 7, 2), window((1, 2), (3, 3), "SAME")),
    *gradients((2, 4, 5, 6, 18), window((2, 3, 2), (1, 2, 2), "SAME")),
    *gradients((1, 4, 5, 6, 2), window((2, 2, 3), (2, 1, 3), "VALID")),
    *(
        max_pool(str(np.dtype(dtype)), sample((2, 4, 4, 19), dtype, -99, 99))
        for dtype in [*FLOATS, *SIGNED, np.uint8, np.uint16]
    ),
    raw("AvgPool", "float16", value=sample((2, 4, 4, 3), np.float16), tolerance=1e-2, **HALVING),
    max_pool("no images", sample((0, 4, 4, 3))),
    max_pool("explicit", padding="EXPLICIT", explicit_paddings=[0, 0, 1, 0, 1, 1, 0, 0]),
    max_pool("across channels", sample((2, 3, 3, 6)), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3]),
    *(
        max_pool(f"special values {np.dtype(dtype)}", np.tile(SPECIAL, 17).astype(dtype), **attrs)
        for attrs in [window((1, 2), (1, 2), "VALID")]
        for dtype in [np.float32, np.float64]
    ),
    max_pool("batch window", ksize=[2, 1, 1, 1], refusal="batch axis"),
    max_pool("mixed window", ksize=[1, 2, 2, 3], strides=[1, 2, 2, 3], refusal="at once"),
    max_pool(
        "window of padding",
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 0, 2, 0, 0, 0, 0],
        refusal="less than the window",
    ),
    channels_first("MaxPool", "input", (2, 19, 7, 6)),
    channels_first("AvgPool", "value", (2, 3, 7, 6)),
    raw("MaxPoolV2", input=IMAGE, **HALVING),
    raw(
        "MaxPoolV2",
        "zero stride",
        input=IMAGE,
        refusal="strides must be positive",
        **HALVING | {"strides": np.int32([1, 0, 1, 1])},
    ),
    raw("MaxPoolGrad", "ties", orig_input=TIES, orig_output=POOLED, grad=POOLED, **HALVING),
    raw(
        "MaxPoolGrad",
        "wrong gradient",
        orig_input=IMAGE,
        orig_output=POOLED,
        grad=IMAGE,
        refusal="grad",
        **HALVING,
    ),
    volume_gradient("ties", TIES[np.newaxis], window((2, 2, 2), (1, 2, 2), "SAME")),
    raw("MaxPoolGradV2", orig_input=IMAGE, orig_output=POOLED, grad=POOLED, **HALVING),
    raw("MaxPoolGradGradV2", orig_input=IMAGE, orig_output=POOLED, grad=TIES, **HALVING),
    raw("MaxPoolWithArgmax", "ties", input=TIES, **window((3, 3), (2, 2), "SAME")),
    raw("MaxPoolWithArgmax", "with batch", input=IMAGE, include_batch_in_index=True, **HALVING),
    raw("MaxPoolWithArgmax", "special values", input=SPECIAL, **window((1, 2), (1, 2), "VALID")),
    raw("MaxPoolGradWithArgmax", input=IMAGE, grad=POOLED, argmax=ARGMAX, **HALVING),
    raw(
        "MaxPoolGradWithArgmax",
        "with batch",
        input=IMAGE,
        grad=POOLED,
        argmax=ARGMAX + np.int64([0, 48]).reshape(2, 1, 1, 1),
        include_batch_in_index=True,
        **HALVING,
    ),
    raw(
        "MaxPoolGradWithArgmax",
        "out of range",
        input=IMAGE,
        grad=POOLED,
        argmax=ARGMAX + 48,
        refusal="argmax holds",
        **HALVING,
    ),
    raw(
        "MaxPoolGradGradWithArgmax",
        input=IMAGE,
        grad=IMAGE,
        argmax=ARGMAX,
        reference=gather_by_argmax,
        **HALVING,
    ),
]
