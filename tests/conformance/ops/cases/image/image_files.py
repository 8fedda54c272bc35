"""Small image files, with the features that TensorFlow's encoders do not write."""

import struct
import zlib

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import sample

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
PNG_CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
# Where each pass of an interlaced PNG starts, and its steps: top, left, down, across.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def pixels(*shape, levels=256, dtype=np.uint8):
    return sample(shape, dtype, 0, levels)


def overwritten(contents, at, patch):
    return contents[:at] + patch + contents[at + len(patch) :]


def png_chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_row(samples, bits):
    digits = samples.reshape(-1, 1) >> np.arange(bits - 1, -1, -1) & 1
    return b"\0" + np.packbits(digits).tobytes()


def png(kind, bits=8, *, interlaced=False, claimed_size=(11, 9), **chunks):
    image = pixels(9, 11, PNG_CHANNELS[kind], levels=2**bits, dtype=np.int32)
    passes = ADAM7 if interlaced else [(0, 0, 1, 1)]
    rows = [row for top, left, down, across in passes for row in image[top::down, left::across]]
    header = struct.pack(">IIBBBBB", *claimed_size, bits, kind, 0, 0, interlaced)
    if kind == PALETTE:
        chunks = {"PLTE": pixels(2**bits, 3).tobytes()} | chunks
    compressed = zlib.compress(b"".join(png_row(row, bits) for row in rows))
    chunks = {"IHDR": header} | chunks | {"IDAT": compressed, "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(k.encode(), v) for k, v in chunks.items())


def bmp(channels, height=5):
    """With a negative height, the rows run downwards."""
    width, start = 7, 54
    rows = pixels(abs(height), (width * channels + 3) // 4 * 4).tobytes()
    header = struct.pack(
        "<IIIIiiHH", start + len(rows), 0, start, 40, width, height, 1, 8 * channels
    )
    return (b"BM" + header).ljust(start, b"\0") + rows


def gif_frame(
    height, width, *, at=(0, 0), transparent=None, interlaced=False, palette=b"", most=128
):
    """Codes of 8 bits, each for one pixel. Clearing the table often keeps them that short."""
    clear, end = b"\x80", b"\x81"
    rows = [clear + row.tobytes() for row in pixels(height, width, levels=most)] + [end]
    flags = 0x40 * interlaced | (0x80 + (len(palette) // 3).bit_length() - 2 if palette else 0)
    control = b"" if transparent is None else b"!\xf9\x04\x01\0\0%c\0" % transparent
    header = b"," + struct.pack("<HHHHB", at[1], at[0], width, height, flags) + palette
    return control + header + b"\x07" + b"".join(b"%c%b" % (len(row), row) for row in rows) + b"\0"


def gif(*frames):
    screen = struct.pack("<HHBBB", 7, 10, 0xF6, 0, 0) + pixels(128, 3).tobytes()
    return b"GIF89a" + screen + b"".join(frames) + b";"


def jpeg(channels=3, **options):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        return session.run(tf.io.encode_jpeg(pixels(53, 41, channels), **options))


def jpeg_segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def flat_jpeg(components, *, adobe=False, scans=None, claimed_size=(8, 8)):
    """One block of one level for each component. With `scans`, it is progressive."""
    ids = range(1, components + 1)
    frame = struct.pack(">BHHB", 8, *claimed_size, components)
    one_code = b"\x01" + bytes(15)
    header = [
        jpeg_segment(0xEE, b"Adobe\0\x64" + bytes(5)) if adobe else b"",
        jpeg_segment(0xDB, b"\0" + b"\x08" * 64),
        jpeg_segment(0xC2 if scans else 0xC0, frame + b"".join(b"%c\x11\0" % i for i in ids)),
        # The bit 0 means a level of 6 bits in the first table, and the block's end in the second.
        jpeg_segment(0xC4, b"\x00" + one_code + b"\x06" + b"\x10" + one_code + b"\x00"),
    ]
    selectors = b"%c" % components + b"".join(b"%c\0" % i for i in ids)
    scan = jpeg_segment(0xDA, selectors + (b"\0\0\0" if scans else b"\0\x3f\0"))
    scan += bytes(26 * i for i in ids)
    return b"\xff\xd8" + b"".join(header) + scan * (scans or 1) + b"\xff\xd9"
