"""A long kernel stops at its call's deadline, and running it in pieces changes no result."""

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon
from tests.harness.long_ops import ENDLESS, long_call

PLANS = {
    "generic": ["--specialize_after=1000", "--threads=1"],
    "specialised": ["--specialize_after=0", "--threads=2"],
}


@pytest.fixture(scope="module", params=PLANS)
def own_daemon(request, bin_dir):
    with Daemon(bin_dir, "--memory_limit_mb=8192", *PLANS[request.param]) as running:
        yield running


@pytest.mark.parametrize("name", ENDLESS)
def test_a_long_op_lets_go_of_its_variables_and_changes_nothing(own_daemon, name):
    with long_call(own_daemon, ENDLESS[name]) as call:
        assert call.passes_deadline(0.3)
        assert call.has_changed_nothing(timeout=5)


def both(session, function, *args):
    """The daemon's results on the generic plan, and TensorFlow's."""
    inputs = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in args]
    results, feed = function(*inputs), dict(zip(inputs, args, strict=True))
    with tf.compat.v1.Session() as local:
        return session.run(results, feed), local.run(results, feed)


def small_integers(*shape):
    """Their sums are exact in any order."""
    return np.random.default_rng(len(shape)).integers(-2, 3, shape).astype(np.float32)


@pytest.mark.parametrize("transposes", [False, True])
def test_a_product_too_long_for_one_primitive_is_exact(session, transposes):
    a, b = small_integers(1301, 1283), small_integers(1283, 1307)
    args = (a.T, b.T) if transposes else (a, b)
    got, want = both(session, lambda x, y: tf.matmul(x, y, transposes, transposes), *args)
    np.testing.assert_array_equal(got, want)


# Few channels count as many, so these are cut though they are quick.
@pytest.mark.parametrize(
    ("images", "taps", "stride", "dilation", "padding"),
    [
        ((7, 300, 300, 2), (9, 9), 1, 1, "SAME"),
        ((2, 901, 700, 2), (11, 11), 1, 1, "SAME"),
        ((1, 1802, 1400, 2), (11, 11), 2, 1, "SAME"),
        ((1, 1803, 1400, 2), (11, 11), 2, 1, "VALID"),
        ((1, 901, 700, 2), (11, 11), 1, 3, "SAME"),
        ((1, 1, 700_001, 2), (1, 101), 1, 1, "SAME"),
        ((1, 61, 90, 100, 2), (5, 5, 5), 1, 1, "SAME"),
    ],
)
def test_a_convolution_in_pieces_is_exact(session, images, taps, stride, dilation, padding):
    def with_gradients(x, w):
        steps = [[1, *[step] * len(taps), 1] for step in (stride, dilation)]
        conv = tf.nn.conv2d if len(taps) == 2 else tf.nn.conv3d
        y = conv(x, w, steps[0], padding, dilations=steps[1])
        # TensorFlow's own kernels lack the gradients with dilation.
        return [y, *tf.gradients(y, [x, w], tf.sign(y))] if dilation == 1 else [y]

    got, want = both(session, with_gradients, small_integers(*images), small_integers(*taps, 2, 3))
    for mine, theirs in zip(got, want, strict=True):
        np.testing.assert_array_equal(mine, theirs)


@pytest.mark.parametrize("length", [3 << 19, 31**4, 524_309])
def test_a_long_fourier_transform_is_accurate(session, length):
    real = np.random.default_rng(0).standard_normal(length)
    spectrum = np.fft.rfft(real)
    signal = real + 1j * real[::-1]
    cases = [
        (tf.signal.fft, signal, np.fft.fft(signal)),
        (tf.signal.ifft, signal, np.fft.ifft(signal)),
        (tf.signal.rfft, real, spectrum),
        (lambda x: tf.signal.irfft(x, [length]), spectrum, real),
    ]
    for transform, given, want in cases:
        x = tf.compat.v1.placeholder(given.dtype, given.shape)
        got = session.run(transform(x), {x: given})
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-12 * np.abs(want).max())


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_a_solution_from_products_in_bands_is_accurate(session, dtype):
    matrix = small_integers(301, 301) + 200 * np.eye(301)
    matrix = (matrix + 1j * matrix.T if dtype == np.complex128 else matrix).astype(dtype)
    got, want = both(session, tf.linalg.inv, matrix)
    np.testing.assert_allclose(got, want, rtol=0, atol=np.finfo(dtype).eps)


def test_a_transpose_in_pieces_is_exact(session):
    x = np.arange(3001 * 1777, dtype=np.int32).reshape(3001, 1777)
    got, want = both(session, lambda x: [tf.transpose(x), x[::-1, ::-1]], x)
    for mine, theirs in zip(got, want, strict=True):
        np.testing.assert_array_equal(mine, theirs)


@pytest.mark.parametrize("rewrite", ["", "-", r"<\0>", r"\1\1", r"\2", r"a\q"])
def test_replacing_every_match_follows_tensorflow(session, rewrite):
    texts = np.array([b"", b"baaac aa", "é☃😀a".encode(), b"\xff\xe2\x98a\x80", b"a\nb"], object)
    patterns = ["", "(a*)", "a|", r"\b", "^", "$", "(?m)^(.)", "(.)(a)?", "(a*?)", "x"]
    got, want = both(
        session, lambda x: [tf.strings.regex_replace(x, p, rewrite) for p in patterns], texts
    )
    np.testing.assert_array_equal(got, want)
