"""A specialised plan does a program's arithmetic in the order in which it was written."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from tests.conformance.ops.cases.case import sample
from tests.harness.daemon import Daemon, Native
from tests.harness.traced import register, run

from .plans import planned_steps, warmed

raw = tf.raw_ops
# More than four vectors, and not a whole number of them.
CHANNELS = 70
IMAGES = (1, 64, 60, CHANNELS)


@pytest.fixture(scope="module")
def fast_daemon(bin_dir):
    with Daemon(bin_dir, "--specialize_after=1", "--fast_math") as running:
        yield running


def specialised(api, function, *args):
    register(api, function, *(tf.TensorSpec(np.shape(x)) for x in args))
    return warmed(api, "f", *args)[0]


def assert_same_bits(got, want):
    want = np.asarray(want)
    assert_array_equal(got, want)
    assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def assert_same_as_tensorflow(api, function, *args):
    assert_same_bits(specialised(api, function, *args), function(*map(tf.constant, args)))


def integers(*shape, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def per_channel(*values):
    return np.resize(np.float32(values), CHANNELS)


def centre_tap(side, weights):
    return np.pad(weights[None, None], [(side // 2, side // 2)] * 2 + [(0, 0)] * 2)


def pointwise(x, side=1):
    return tf.nn.conv2d(x, centre_tap(side, np.eye(CHANNELS, dtype=np.float32)), 1, "SAME")


def depthwise(x, side=3):
    taps = centre_tap(side, np.ones((CHANNELS, 1), np.float32))
    return tf.nn.depthwise_conv2d(x, taps, [1] * 4, "SAME")


def batch_norm(y, mean=1e6):
    return raw.FusedBatchNormV3(
        x=y,
        scale=per_channel(0.37, -0.37),
        offset=per_channel(0),
        mean=per_channel(mean),
        variance=per_channel(0.75),
        epsilon=0.25,
        is_training=False,
    ).y


# Each gives its input unchanged, through another of the kernels that have an epilogue.
PRODUCERS = {
    "matmul": lambda x, then: then(x @ np.eye(CHANNELS, dtype=np.float32)),
    "depthwise 3x3": lambda x, then: then(depthwise(x)),
    "depthwise 5x5": lambda x, then: then(depthwise(x, 5)),
    "bands": lambda x, then: then(depthwise(pointwise(x))),
}
# Each takes small integers plus 1e6, and a tensor of zero.
EPILOGUES = {
    "a large mean": lambda y, zero: (y - per_channel(1e6)) * per_channel(0.37, -0.37),
    "an infinite factor": lambda y, zero: (y + per_channel(-1e6, -999_999)) * (1 / zero),
    "a factor of zero": lambda y, zero: y * (per_channel(1, -1) * zero),
    "terms that absorb": lambda y, zero: y + 1e20 - per_channel(1e20) + 1,
    "factors that overflow": lambda y, zero: y * 1e35 * per_channel(1e-35),
    "a residual first": lambda y, zero: y + (tf.fill(y.shape, -1e6) + zero) + 0.001,
    "a division": lambda y, zero: (1e6 - y) / per_channel(2, 0, -4),
    "batch norm": lambda y, zero: batch_norm(y),
    "relu of minus zero": lambda y, zero: tf.nn.relu6((y - 1e6) * per_channel(-4, 4)),
    "steps after a clamp": lambda y, zero: (tf.nn.relu(y - 1e6) - 1) * per_channel(-1, 2),
    "clamps that do not meet": lambda y, zero: tf.maximum(tf.minimum(y - 1e6, -1), 1),
}


@pytest.mark.parametrize("epilogue", EPILOGUES)
@pytest.mark.parametrize("producer", PRODUCERS)
def test_an_epilogue_keeps_its_order(api, producer, epilogue):
    def function(x, zero):
        return PRODUCERS[producer](x, lambda y: EPILOGUES[epilogue](y, zero))

    shape = IMAGES if producer == "bands" else (1, 4, 8, CHANNELS)
    assert_same_as_tensorflow(api, function, integers(*shape) + 1e6, np.float32(0))


def test_a_temperature_of_zero_saturates(api):
    def function(x, temperature):
        return tf.sigmoid((x @ sample((8, 16)) + sample((16,), seed=1)) * (1 / temperature))

    assert_same_as_tensorflow(api, function, sample((4, 8), seed=2), np.float32(0))


NORMS = {
    "FusedBatchNormV3": lambda y: batch_norm(y, mean=1),
    "Keras 3": lambda y: tf.nn.batch_normalization(
        y, *(per_channel(*pair) for pair in ((1, 2), (3, 4), (5, 6), (7, 8))), 1e-3
    ),
}


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("convolve", [pointwise, lambda x: pointwise(x, 3), depthwise])
def test_a_residual_block_is_one_step(api, convolve, norm):
    def function(x):
        y = tf.nn.relu6(NORMS[norm](tf.nn.bias_add(convolve(x), per_channel(1, 2))))
        return tf.nn.relu(y + x)

    x = sample((1, 8, 8, CHANNELS))
    assert_allclose(specialised(api, function, x), function(x), atol=1e-5)
    (step,) = [step for step in planned_steps(api, "f") if "Relu" in step]
    assert "Conv2" in step
    assert "Relu6" in step


def test_a_sum_after_a_product_adds_finished_sums(api):
    x = np.float32([[[1, 0]], [[1e8, -1e8]]])
    assert_same_as_tensorflow(api, lambda x: tf.reduce_sum(x @ tf.ones((2, 2, 16)), 0), x)


def test_an_einsum_sums_an_operands_own_axis_first(api):
    def function(x):
        return raw.Einsum(inputs=[x, tf.fill((1, 16), np.inf)], equation="abc,bd->ad")

    assert_same_as_tensorflow(api, function, np.float32([[[2, -1]], [[1, -2]]]))


@pytest.mark.parametrize("side", [3, 5])
@pytest.mark.parametrize("before", [tf.identity, pointwise])
def test_the_zeros_of_a_pad_meet_an_infinite_weight(api, before, side):
    taps = np.ones((side, side, CHANNELS, 1), np.float32)
    taps[0, 1, 0] = taps[1, 0, 17] = taps[-1, -1, -1] = np.inf

    def function(x):
        padded = tf.pad(before(x), [(0, 0), (1, 2), (2, 1), (0, 0)])
        return tf.nn.relu6(tf.nn.depthwise_conv2d(padded, taps, [1] * 4, "VALID"))

    assert_same_as_tensorflow(api, function, np.ones(IMAGES, np.float32))


def sums_without_padding(x, taps, stride=1):
    """SAME, as TensorFlow computes it with oneDNN. Without, it multiplies the padding as zeros."""

    def convolve(images, weights):
        return tf.nn.conv2d(images, np.float32(weights), stride, "SAME").numpy()

    is_infinite = np.isinf(taps)
    reach = convolve(tf.ones_like(x), is_infinite)
    has_zero = convolve(np.float32(x == 0), is_infinite)
    sums = convolve(x, np.where(is_infinite, 0, taps))
    return np.where(has_zero, np.nan, np.where(reach, np.inf, sums))


@pytest.mark.parametrize("zeros", [(0, 0), (1, 0), (0, 2)])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("kind", ["whole", "grouped", "depthwise", "changing weights", "bands"])
def test_a_windows_own_padding_has_no_terms(api, kind, stride, zeros):
    channels = 20
    inputs = {"grouped": 10, "depthwise": 1}.get(kind, channels)
    taps = abs(integers(3, 3, inputs, channels))
    taps[0, 1, 0, 0] = taps[1, 0, -1, 7] = taps[2, 1, 0, 16] = taps[1, 2, 0, -1] = np.inf
    side = 120 * stride + 1 if kind == "bands" else 7
    x = 1 + abs(integers(1 if kind == "bands" else 2, side, side, channels))
    paddings = [(0, 0), zeros, zeros, (0, 0)]

    def function(x, given):
        weights = given if kind == "changing weights" else taps
        y = tf.nn.conv2d(tf.pad(x, paddings), weights, stride, "SAME") * 2 - 1
        if kind == "bands":
            y = tf.nn.depthwise_conv2d(y, tf.ones((1, 1, channels, 1)), [1] * 4, "SAME")
        return y

    want = sums_without_padding(np.pad(x, paddings), taps, stride) * 2 - 1
    assert_array_equal(specialised(api, function, x, taps), want)


def test_a_windows_own_padding_has_no_terms_in_a_filters_gradient(api):
    def function(x, gradient):
        return raw.Conv2DBackpropFilter(
            input=x,
            filter_sizes=(3, 3, 2, 8),
            out_backprop=gradient,
            strides=[1] * 4,
            padding="SAME",
        )

    x, gradient = np.ones((2, 5, 5, 2), np.float32), np.ones((2, 5, 5, 8), np.float32)
    want = function(x, gradient).numpy()
    gradient[1, 0, 2, 3], want[1:, :, :, 3] = np.inf, np.inf
    assert_array_equal(specialised(api, function, x, gradient), want)


@pytest.mark.parametrize("side", [4, 24])
def test_an_infinite_weight_reaches_only_its_own_part_of_an_inputs_gradient(api, side):
    taps = np.ones((3, 3, 16, 16), np.float32)
    taps[0, 0, 0, 0] = np.inf

    def function(x):
        return tf.nn.conv2d_transpose(x, taps, (1, side + 2, side + 2, 16), 1, "VALID")

    assert_same_as_tensorflow(api, function, np.ones((1, side, side, 16), np.float32))


@pytest.mark.parametrize("bounds", [(0.0, 1.0), (-0.0, 1.0), (-1.0, 0.0), (-1.0, -0.0)])
def test_a_clip_keeps_the_sign_of_zero(api, bounds):
    def function(x):
        # Not as Python's numbers, which TensorFlow caches by their value.
        low, high = tf.unstack(np.float32(bounds))
        return raw.ClipByValue(t=x, clip_value_min=low, clip_value_max=high)

    assert_same_as_tensorflow(api, function, np.float32([0.0, -0.0, np.nan, 2, -2]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: raw.ClipByValue(t=x, clip_value_min=0.0, clip_value_max=np.nan),
        lambda x: raw.ClipByValue(t=x, clip_value_min=np.nan, clip_value_max=0.0),
        lambda x: tf.reduce_sum(x, 1),
        lambda x: tf.reduce_mean(x, 1),
    ],
)
def test_the_first_call_keeps_the_sign_of_zero_as_later_ones_do(api, function):
    x = np.float32([[0.0], [-0.0], [2], [-2]])
    register(api, function, tf.TensorSpec(x.shape))
    assert_same_bits(run(api, "f", x)[0], function(x))
    assert_same_bits(warmed(api, "f", x)[0], function(x))


def test_l2_loss_halves_before_it_adds(api):
    assert_same_as_tensorflow(api, tf.nn.l2_loss, np.float32([1.5 * 2**63] * 2))


def test_constants_and_attributes_that_barely_differ_are_not_merged(api):
    slopes = np.float32([0.1, np.nextafter(np.float32(0.1), 1), 0.0, -0.0])

    def function(x):
        return tf.stack([[tf.nn.leaky_relu(x, float(s)), x * np.full(2, s)] for s in slopes])

    assert_same_as_tensorflow(api, function, np.float32([-1, -2]))


def test_the_gradient_of_batch_norm_subtracts_its_mean_before_scaling(api):
    def function(gradient):
        x = np.resize(np.float32([[1], [-1]]) * per_channel(1), (1, 2, 2, CHANNELS))
        statistics = {"reserve_space_1": per_channel(0), "reserve_space_2": per_channel(1)}
        return raw.FusedBatchNormGradV3(
            y_backprop=gradient, x=x, scale=per_channel(0.37), reserve_space_3=0.0, **statistics
        ).x_backprop

    gradient = 1e6 + integers(1, 2, 2, CHANNELS)
    assert_allclose(specialised(api, function, gradient), function(gradient), atol=1e-5)


def convolve(x):
    return tf.nn.conv2d(x, sample((3, 3, 16, 16), low=0, high=1), 1, "SAME")


def test_a_convolution_of_positive_numbers_has_a_square_root(api):
    x = np.zeros((1, 32, 32, 16), np.float32)
    x[0, 13, 13] = sample((16,), low=0, high=1)
    assert_allclose(specialised(api, lambda x: tf.sqrt(convolve(x)), x), convolve(x) ** 0.5, 1e-5)


def test_a_huge_pixel_stays_within_its_windows(api):
    x = sample((1, 32, 32, 16), low=0, high=1)
    x[0, 13, 13, 3] = 1e9
    assert_allclose(specialised(api, convolve, x), convolve(x), 1e-5)


@pytest.mark.parametrize("pixel", [1, np.inf])
@pytest.mark.parametrize("side", [14, 31])
def test_fast_math_convolves_by_winograds_method(fast_daemon, container, side, pixel):
    def function(x):
        return tf.nn.relu((convolve(x) - 30) * sample((16,)) + x) / 2 - 1

    api = Native(fast_daemon.address, container)
    x = sample((1, side, side, 16), low=0, high=1)
    x[0, 5, 5, 3] = pixel
    assert_allclose(specialised(api, function, x), function(x), atol=1e-3)
    assert any("Winograd" in step for step in planned_steps(api, "f"))


def test_winograd_can_be_disabled_even_with_fast_math(bin_dir):
    with Daemon(bin_dir, "--fast_math", "--disable_passes=winograd") as daemon:
        api = Native(daemon.address)
        specialised(api, convolve, sample((1, 32, 32, 16)))
        assert not any("Winograd" in step for step in planned_steps(api, "f"))
