"""Decoders give TensorFlow's pixels, and refuse files that are damaged or claim too much."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.array.movement import ints, name
from tests.conformance.ops.cases.case import Case, raw

from .image_files import (
    GREY,
    GREY_ALPHA,
    PALETTE,
    RGB,
    RGBA,
    bmp,
    flat_jpeg,
    gif,
    gif_frame,
    jpeg,
    overwritten,
    pixels,
    png,
)

JPEG = jpeg()
JPEGS = {
    "colour": JPEG,
    "grey": jpeg(1),
    "progressive": jpeg(progressive=True),
    "full chroma": jpeg(chroma_downsampling=False),
}
CUT_JPEG = JPEG[: len(JPEG) * 3 // 4]
PNGS = {
    "grey": png(GREY),
    "grey of 2 bits": png(GREY, 2),
    "grey of 16 bits": png(GREY, 16),
    "grey with a clear level": png(GREY, 4, tRNS=b"\0\x03"),
    "grey and alpha": png(GREY_ALPHA),
    "rgb": png(RGB),
    "rgb with gamma": png(RGB, gAMA=(45455).to_bytes(4)),
    "interlaced": png(RGB, interlaced=True),
    "rgba": png(RGBA),
    "rgba of 16 bits": png(RGBA, 16),
    "palette": png(PALETTE, 4),
    "palette with alpha": png(PALETTE, tRNS=bytes(range(200))),
}
STILL = gif(gif_frame(10, 7))
ANIMATION = gif(
    gif_frame(10, 7, interlaced=True),
    gif_frame(4, 3, at=(2, 1), transparent=1, most=4),
    gif_frame(5, 6, at=(7, 3), palette=pixels(8, 3).tobytes(), most=8),
)
FILES = {"jpeg": JPEG, "png": PNGS["rgb"], "gif": STILL, "bmp": bmp(3)}


def decode(op, label, contents, **arguments):
    return raw(op, label, contents=np.array(contents, object), **arguments)


def recover(contents):
    image = tf.io.decode_jpeg(contents, try_recover_truncated=True)
    return image[:30], image[-3:]


def expect_recovered(contents):
    """The lost rows are grey. TensorFlow fills them by reading the last bytes again and again."""
    arrived, lost = recover(contents)
    return arrived, tf.ones_like(lost) * 128


def jpeg_cases():
    for label, contents in JPEGS.items():
        for channels in (0, 1, 3):
            yield decode("DecodeJpeg", f"{label} to {channels}", contents, channels=channels)
        yield decode("DecodeAndCropJpeg", label, contents, crop_window=ints([19, 17, 21, 13]))
        yield decode("ExtractJpegShape", label, contents)
    for ratio in (2, 4, 8):
        yield decode("DecodeJpeg", f"ratio {ratio}", JPEG, ratio=ratio)
    yield decode("DecodeJpeg", "ratio 3", JPEG, ratio=3, refusal="ratio")
    yield decode("DecodeJpeg", "accurate", JPEG, dct_method="INTEGER_ACCURATE")
    yield decode("DecodeJpeg", "plain upscaling", JPEG, fancy_upscaling=False)
    yield decode("DecodeJpeg", "cmyk", flat_jpeg(4))
    yield decode("DecodeJpeg", "inverted cmyk", flat_jpeg(4, adobe=True))
    yield decode("DecodeJpeg", "alpha", JPEG, channels=4, refusal="4 channels")
    yield Case(
        "DecodeJpeg", recover, [np.array(CUT_JPEG, object)], "recovered", reference=expect_recovered
    )
    yield decode("DecodeJpeg", "enough rows", CUT_JPEG, acceptable_fraction=0.2)
    yield decode("DecodeJpeg", "few rows", CUT_JPEG, acceptable_fraction=0.9, refusal="too soon")
    yield decode("DecodeJpeg", "two scans", flat_jpeg(1, scans=2))
    yield decode("DecodeJpeg", "endless scans", flat_jpeg(1, scans=5000), refusal="many scans")
    yield decode("DecodeAndCropJpeg", "shrunk", JPEG, crop_window=ints([3, 9, 20, 8]), ratio=2)
    for window in ([50, 0, 4, 4], [0, -1, 4, 4], [0, 0, 0, 4], [1, 1, 2**31 - 1, 4]):
        yield decode(
            "DecodeAndCropJpeg", str(window), JPEG, crop_window=ints(window), refusal="crop window"
        )
    yield decode("ExtractJpegShape", "int64", flat_jpeg(4), output_type=np.int64)
    yield decode("ExtractJpegShape", "png", FILES["png"], refusal="bad JPEG")


def png_cases():
    for label, contents in PNGS.items():
        for channels in (0, 1, 3, 4):
            yield decode("DecodePng", f"{label} to {channels}", contents, channels=channels)
        yield decode("DecodePng", f"{label} to uint16", contents, dtype=np.uint16)
    yield decode("DecodePng", "alpha added to uint16", PNGS["rgb"], channels=4, dtype=np.uint16)
    yield decode("DecodePng", "checksum", overwritten(PNGS["rgb"], 60, b"??"), refusal="bad PNG")


def gif_cases():
    yield decode("DecodeGif", "animation", ANIMATION)
    yield decode("DecodeGif", "clear at first", gif(gif_frame(3, 4, transparent=2, most=4)))
    yield decode("DecodeGif", "no trailer", ANIMATION[:-1])
    yield decode("DecodeGif", "no frames", gif(), refusal="no frames")
    small_palette = gif(gif_frame(3, 4, palette=bytes(6)))
    yield decode("DecodeGif", "small palette", small_palette, refusal="uses colour")
    yield decode("DecodeImage", "animation", ANIMATION)
    yield decode("DecodeImage", "first frame", ANIMATION, expand_animations=False)
    yield decode("DecodePng", "animation", ANIMATION, refusal="3 frames")


def bmp_cases():
    for stored in (1, 3, 4):
        for channels in (0, 3, 4):
            yield decode("DecodeBmp", f"{stored} to {channels}", bmp(stored), channels=channels)
    yield decode("DecodeBmp", "downwards", bmp(3, height=-5))
    yield decode("DecodeBmp", "16 bits", bmp(2), refusal="16 bits")
    yield decode("DecodeBmp", "png", FILES["png"], refusal="cannot decode a PNG")


def any_format_cases():
    for label, contents in FILES.items():
        for dtype in (np.uint8, np.uint16, np.float32):
            yield decode("DecodeImage", f"{label} to {name(dtype)}", contents, dtype=dtype)
        for length in (9, 30, len(contents) - 40):
            cut = contents[:length]
            yield decode("DecodeImage", f"{label} cut at {length}", cut, refusal=label.upper())
        for op in ("DecodeJpeg", "DecodePng", "DecodeGif") if label != "bmp" else ():
            yield decode(op, f"given a {label}", contents)
    yield decode("DecodeImage", "16 bits to float", PNGS["rgba of 16 bits"], dtype=np.float32)
    yield decode("DecodeImage", "no bytes", b"", refusal="not a JPEG")
    huge = {
        "jpeg": flat_jpeg(3, claimed_size=(65000, 65000)),
        "png": png(RGB, claimed_size=(900_000, 900_000)),
        "gif": gif(overwritten(gif_frame(3, 4), 5, b"\xff" * 4)),
        "bmp": overwritten(bmp(3), 18, b"\xff\xff\xff\x7f\0\0\0\x80"),
    }
    for label, contents in huge.items():
        yield decode("DecodeImage", f"huge {label}", contents, refusal="pixels")


def png_round_trip(image, compression=-1):
    """The bytes depend on the version of zlib, so the pixels are compared."""

    def build(images):
        files = tf.raw_ops.EncodePng(image=images, compression=compression)
        last = tf.reshape(files, [-1])[-1]
        return tf.shape(files), tf.io.decode_png(last, dtype=images.dtype)

    return Case("EncodePng", build, [image], f"{name(image.dtype)} {image.shape}")


def encoder_cases():
    image = pixels(19, 21, 3)
    for options in (
        {},
        {"quality": 0, "format": "rgb"},
        {"progressive": True},
        {"optimize_size": True, "chroma_downsampling": False},
        {"density_unit": "cm", "x_density": 7, "y_density": 9, "xmp_metadata": "<x/>"},
    ):
        yield raw("EncodeJpeg", " ".join(options), image=image, **options)
    yield raw("EncodeJpeg", "grey", image=pixels(150, 160, 1))
    yield raw("EncodeJpeg", "wrong format", image=image, format="grayscale", refusal="format")
    yield raw("EncodeJpeg", "empty", image=pixels(0, 4, 3), refusal="pixels")
    yield raw("EncodeJpeg", "too wide", image=pixels(1, 70_000, 1), refusal="65500")
    yield raw("EncodeJpegVariableQuality", images=image, quality=ints(40))
    yield raw("EncodeJpegVariableQuality", "101", images=image, quality=ints(101), refusal="101")
    for channels in (1, 2, 3, 4):
        yield png_round_trip(pixels(5, 6, channels), compression=3 * channels - 3)
    yield png_round_trip(pixels(5, 6, 3, levels=2**16, dtype=np.uint16))
    yield png_round_trip(pixels(2, 3, 15, 16, 3))
    yield raw("EncodePng", "5 channels", image=pixels(2, 2, 5), refusal="channels")


CASES = [
    *jpeg_cases(),
    *png_cases(),
    *gif_cases(),
    *bmp_cases(),
    *any_format_cases(),
    *encoder_cases(),
]
