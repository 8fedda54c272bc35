"""Convolutions and their gradients."""

import dataclasses

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import FLOATS, raw, sample
from tests.conformance.ops.cases.control.deprecated import in_old_graph

DEPTHWISE = "DepthwiseConv2dNative"
GRADIENTS = {
    "Conv2D": ("Conv2DBackpropInput", "Conv2DBackpropFilter"),
    "Conv3D": ("Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    DEPTHWISE: (f"{DEPTHWISE}BackpropInput", f"{DEPTHWISE}BackpropFilter"),
}


@dataclasses.dataclass
class Conv:
    """One convolution, described channels-last.

    TensorFlow's CPU kernels lack many of the options, above all in the gradients. So the
    reference is built from slices and products, and differentiated by TensorFlow.
    """

    op: str
    image: tuple
    filter: tuple
    strides: int | tuple = 1
    padding: str | list = "SAME"
    dilations: int | tuple = 1
    channels_first: bool = False
    dtype: type = np.float32

    def __post_init__(self):
        self.rank = len(self.filter) - 2
        self.steps = np.broadcast_to(self.strides, self.rank).tolist()
        self.gaps = np.broadcast_to(self.dilations, self.rank).tolist()
        self.pads, self.sizes = [], []
        for axis, (step, gap) in enumerate(zip(self.steps, self.gaps, strict=True)):
            size, extent = self.image[1 + axis], (self.filter[axis] - 1) * gap + 1
            if self.padding == "SAME":
                total = max(0, (size - 1) // step * step + extent - size)
                pad = (total // 2, total - total // 2)
            else:
                pad = (0, 0) if self.padding == "VALID" else self.padding[axis]
            self.pads.append(pad)
            self.sizes.append((size + sum(pad) - extent) // step + 1)

    def arrange(self, batch, spatial, channels):
        return [batch, channels, *spatial] if self.channels_first else [batch, *spatial, channels]

    def attrs(self):
        attrs = {
            "strides": self.arrange(1, self.steps, 1),
            "dilations": self.arrange(1, self.gaps, 1),
            "padding": self.padding,
            "data_format": "".join(self.arrange("N", "DHW"[-self.rank :], "C")),
        }
        if isinstance(self.padding, list):
            pads = np.ravel(self.arrange((0, 0), self.pads, (0, 0))).tolist()
            attrs |= {"padding": "EXPLICIT", "explicit_paddings": pads}
        return attrs

    def forward(self, image, weights):
        channels = self.image[-1]
        inputs = 1 if self.op == DEPTHWISE else self.filter[-2]
        groups = channels // inputs
        if self.channels_first:
            image = tf.transpose(image, [0, *range(2, self.rank + 2), 1])
        image = tf.pad(image, [(0, 0), *self.pads, (0, 0)])
        total = 0
        for tap in np.ndindex(self.filter[:-2]):
            axes = zip(tap, self.gaps, self.sizes, self.steps, strict=True)
            window = [
                slice(t * gap, t * gap + n * step - step + 1, step) for t, gap, n, step in axes
            ]
            pixels = tf.reshape(image[:, *window], [-1, groups, inputs])
            total += tf.einsum(
                "pgi,igo->pgo", pixels, tf.reshape(weights[tap], [inputs, groups, -1])
            )
        total = tf.reshape(total, [self.image[0], *self.sizes, -1])
        return tf.transpose(total, self.arrange(0, range(1, self.rank + 1), self.rank + 1))

    def cases(self):
        label = " ".join(str(field) for field in dataclasses.astuple(self)[1:-1])
        label += f" {np.dtype(self.dtype)}"
        outputs = self.filter[-1] * (self.image[-1] if self.op == DEPTHWISE else 1)
        # Whole numbers, so that the order of summation does not matter.
        image, weights, gradient = (
            sample(shape, np.int32, -2, 3, seed).astype(self.dtype)
            for seed, shape in enumerate(
                [
                    self.arrange(self.image[0], self.image[1:-1], self.image[-1]),
                    self.filter,
                    self.arrange(self.image[0], self.sizes, outputs),
                ]
            )
        )

        def output(input, filter, **_):
            return self.forward(input, filter)

        def input_gradient(filter, out_backprop, **_):
            zeros = tf.zeros(image.shape, self.dtype)
            return tf.gradients(self.forward(zeros, filter), zeros, out_backprop)[0]

        def filter_gradient(input, out_backprop, **_):
            zeros = tf.zeros(weights.shape, self.dtype)
            return tf.gradients(self.forward(input, zeros), zeros, out_backprop)[0]

        for_input, for_filter = GRADIENTS[self.op]
        backward = self.attrs() | {"out_backprop": gradient}
        return [
            raw(self.op, label, reference=output, input=image, filter=weights, **self.attrs()),
            raw(
                for_input,
                label,
                reference=input_gradient,
                input_sizes=list(image.shape),
                filter=weights,
                **backward,
            ),
            raw(
                for_filter,
                label,
                reference=filter_gradient,
                input=image,
                filter_sizes=list(weights.shape),
                **backward,
            ),
        ]


CONVOLUTIONS = [
    *(
        Conv("Conv2D", *arguments, dtype=dtype)
        for dtype in [np.float32, np.float64]
        for arguments in [
            ((2, 5, 6, 3), (2, 3, 3, 4), (1, 2)),
            ((2, 17, 16, 20), (3, 3, 20, 33), 2),
            ((1, 14, 15, 24), (3, 2, 24, 18), 1, "VALID", (2, 3)),
            ((2, 15, 15, 16), (2, 2, 16, 32), 2, [(1, 0), (1, 2)], 2),
            ((1, 6, 6, 2), (2, 2, 2, 3), 3, [(4, 3), (0, 5)]),
            ((2, 12, 12, 24), (3, 3, 8, 18)),
            ((2, 9, 10, 19), (3, 3, 19, 21), 1, "SAME", 1, True),
            ((2, 5, 6, 7), (1, 1, 7, 9)),
            ((3, 3, 2, 5), (3, 2, 5, 4), 1, "VALID"),
        ]
    ),
    Conv("Conv2D", (1, 14, 14, 160), (1, 1, 160, 200)),
    Conv("Conv2D", (1, 14, 14, 64), (1, 1, 64, 80), 2),
    Conv("Conv2D", (1, 40, 40, 3), (3, 3, 3, 32), 2),
    Conv("Conv2D", (2, 4, 4, 3), (1, 1, 3, 2), 1, [(1, 0), (0, 1)]),
    Conv("Conv3D", (2, 4, 5, 6, 3), (2, 2, 2, 3, 4), (1, 2, 3)),
    Conv("Conv3D", (1, 7, 8, 9, 16), (2, 1, 3, 16, 20), 1, "VALID", (2, 1, 1)),
    Conv("Conv3D", (2, 4, 5, 6, 3), (2, 2, 1, 3, 4), 2, "SAME", 1, True, np.float64),
    *(
        Conv(DEPTHWISE, *arguments)
        for arguments in [
            ((2, 15, 14, 40), (3, 3, 40, 1)),
            ((2, 15, 14, 40), (3, 3, 40, 1), 2),
            ((1, 9, 9, 32), (3, 3, 32, 1), 2, "VALID"),
            ((1, 1, 2, 17), (3, 3, 17, 1)),
            ((1, 5, 5, 16), (3, 3, 16, 1), 1, [(4, 0), (4, 5)]),
            ((1, 9, 20, 21), (2, 5, 21, 1), 1, "SAME", 2),
            ((1, 5, 9, 3), (2, 2, 3, 1), 1, [(3, 3), (3, 3)]),
            ((2, 6, 7, 3), (3, 2, 3, 2), 2),
            ((2, 20, 20, 12), (3, 3, 12, 3)),
            ((2, 6, 7, 5), (2, 2, 5, 1), 1, "SAME", 1, True, np.float64),
        ]
    ),
]


def conv2d(label, image=(1, 4, 4, 2), weights=(2, 2, 2, 3), dtype=np.float32, **arguments):
    image, weights = (sample(shape, np.int32).astype(dtype) for shape in (image, weights))
    arguments = {"strides": [1, 1, 1, 1], "padding": "VALID"} | arguments
    return raw("Conv2D", label, input=image, filter=weights, **arguments)


def from_examples(op, reference):
    return raw(
        op,
        input=sample((2, 4, 4, 3), low=-1, high=1),
        filter=sample((2, 2, 3, 5), low=-1, high=1),
        out_backprop=sample((2, 3, 3, 5), low=-1, high=1),
        strides=[1, 1, 1, 1],
        padding="VALID",
        reference=reference,
    )


def input_gradient_by_sizes(input, **arguments):
    return tf.raw_ops.Conv2DBackpropInput(input_sizes=tf.shape(input), **arguments)


def filter_gradient_by_sizes(filter, **arguments):
    return tf.raw_ops.Conv2DBackpropFilter(filter_sizes=tf.shape(filter), **arguments)


def first_volume_gradient(op):
    case = raw(
        op,
        input=sample((2, 3, 4, 5, 2), low=-1, high=1),
        filter=sample((2, 2, 3, 2, 3), low=-1, high=1),
        out_backprop=sample((2, 3, 2, 3, 3), low=-1, high=1),
        strides=[1, 1, 2, 2, 1],
        padding="SAME",
    )
    return dataclasses.replace(case, build=in_old_graph(case.build))


def fused(op, label, dtype=np.float32, **changes):
    arguments = {
        "input": sample((1, 4, 5, 3), dtype, -1, 1),
        "paddings": [[0, 0], [1, 2], [2, 0], [0, 0]],
        "filter": sample((3, 2, 3, 4), dtype, -1, 1),
        "mode": "REFLECT",
        "strides": [1, 2, 1, 1],
        "padding": "VALID",
    }
    return raw(op, label, **arguments | changes)


def unfused(input, paddings, mode, **arguments):
    """TensorFlow's fused kernel can give the first image's result for the others too."""
    return tf.raw_ops.Conv2D(input=tf.pad(input, paddings, mode), **arguments)


PADDED, RESIZED = "FusedPadConv2D", "FusedResizeAndPadConv2D"
UNIT_STRIDES = {"strides": [1, 1, 1, 1], "padding": "VALID"}

CASES = [
    *(case for convolution in CONVOLUTIONS for case in convolution.cases()),
    *(conv2d(str(np.dtype(dtype)), dtype=dtype) for dtype in [*FLOATS, np.int32]),
    conv2d("uneven SAME", (1, 7, 6, 2), (4, 3, 2, 3), strides=[1, 2, 2, 1], padding="SAME"),
    # TensorFlow's result has the input's shape here, against its own shape rule.
    conv2d("no images", image=(0, 4, 4, 2), reference=lambda **_: tf.zeros((0, 3, 3, 3))),
    conv2d("channels", weights=(2, 2, 3, 3), refusal="2 channels"),
    conv2d("groups", weights=(2, 2, 1, 3), refusal="2 groups"),
    conv2d("large window", weights=(7, 2, 2, 3), refusal="does not fit"),
    conv2d("batch stride", strides=[2, 1, 1, 1], refusal="batch axis"),
    conv2d("huge dilation", dilations=[1, 2**31 - 1, 1, 1], refusal="does not fit"),
    from_examples("Conv2DBackpropInputV2", input_gradient_by_sizes),
    from_examples("Conv2DBackpropFilterV2", filter_gradient_by_sizes),
    first_volume_gradient("Conv3DBackpropInput"),
    first_volume_gradient("Conv3DBackpropFilter"),
    fused(PADDED, "reflect"),
    fused(PADDED, "batch", input=sample((2, 4, 5, 3)), reference=unfused),
    fused(PADDED, "symmetric", np.float64, mode="SYMMETRIC", padding="SAME"),
    fused(PADDED, "float16", np.float16, tolerance=1e-2),
    fused(PADDED, "small image", input=sample((2, 2, 5, 3)), refusal="can mirror"),
    fused(RESIZED, "larger", size=[7, 9]),
    # Both resize with the precision of float32.
    fused(RESIZED, "aligned", np.float64, size=[3, 8], resize_align_corners=True, tolerance=1e-5),
    raw(
        "Conv2DBackpropInput",
        "spatial sizes",
        input_sizes=[4, 5],
        filter=sample((2, 2, 3, 2)),
        out_backprop=sample((2, 3, 4, 2)),
        **UNIT_STRIDES,
    ),
    raw(
        "Conv2DBackpropInput",
        "wrong gradient",
        input_sizes=np.int32([2, 9, 9, 3]),
        filter=sample((2, 2, 3, 2)),
        out_backprop=sample((2, 3, 4, 2)),
        refusal="out_backprop",
        **UNIT_STRIDES,
    ),
    raw(
        "Conv2DBackpropFilter",
        "no images",
        input=sample((0, 4, 4, 3)),
        filter_sizes=[2, 2, 3, 2],
        out_backprop=sample((0, 3, 3, 2)),
        **UNIT_STRIDES,
    ),
    *(
        raw(
            "Conv",
            f"{rank} spatial axes, {len(batch)} batch axes",
            input=sample((*batch, *[5] * rank, 3), low=-1, high=1),
            filter=sample((*[2] * rank, 3, 4), low=-1, high=1),
            strides=[1, *[2] * rank, 1],
            padding="SAME",
            batch_dims=len(batch),
        )
        for rank, batch in [(2, (2,)), (2, (2, 3)), (3, (2,))]
    ),
]
