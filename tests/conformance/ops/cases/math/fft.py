"""Discrete Fourier transforms."""

import numpy as np

from tests.conformance.ops.cases.array.movement import ints
from tests.conformance.ops.cases.case import raw, sample

PRECISIONS = [(np.float32, np.complex64), (np.float64, np.complex128)]
# Powers of two, small factors, and primes that are too large to be a radix.
LENGTHS = [1, 2, 4, 6, 15, 31, 37, 64, 202]


def transforms(suffix, batch, lengths, real, complex_):
    label = f"{lengths} {np.dtype(real)}"
    # TensorFlow's own rounding grows with the size.
    tolerance = 2e-4 if real is np.float32 else None
    for op in ("FFT", "IFFT"):
        yield raw(op + suffix, label, input=sample(batch + lengths, complex_), tolerance=tolerance)
    shared = {"fft_length": ints(lengths), "tolerance": tolerance}
    # Both inputs are longer than need be.
    longer = batch + tuple(length + 1 for length in lengths)
    yield raw("RFFT" + suffix, label, input=sample(longer, real), Tcomplex=complex_, **shared)
    yield raw("IRFFT" + suffix, label, input=sample(longer, complex_), Treal=real, **shared)


CASES = [
    *(case for n in LENGTHS for case in transforms("", (2,), (n,), np.float64, np.complex128)),
    *transforms("", (3, 40), (100,), np.float32, np.complex64),
    *(case for types in PRECISIONS for case in transforms("2D", (2,), (37, 6), *types)),
    *(case for types in PRECISIONS for case in transforms("3D", (), (3, 4, 5), *types)),
    raw("FFT", "large prime", input=sample((10007,), np.complex128), tolerance=1e-9),
    raw("RFFT2D", "exact", input=sample((4, 8)), fft_length=ints([4, 8])),
    raw("IRFFT2D", "exact", input=sample((4, 5), np.complex64), fft_length=ints([4, 8])),
    raw("FFT", "empty", input=sample((2, 0), np.complex64)),
    raw("RFFT", "empty batch", input=sample((0, 8)), fft_length=ints([8])),
    raw("RFFT", "short", input=sample((4,)), fft_length=ints([8]), refusal="at least 8"),
    raw("RFFT", "negative", input=sample((4,)), fft_length=ints([-1]), refusal="negative"),
    raw(
        "IRFFT", "short", input=sample((4,), np.complex64), fft_length=ints([8]), refusal="least 5"
    ),
    raw("FFT3D", "matrix", input=sample((2, 2), np.complex64), refusal="rank 3"),
]
