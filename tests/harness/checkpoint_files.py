"""Writes checkpoints in forms that TensorFlow reads, but that today's writes only elsewhere."""

import struct
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleEntryProto, BundleHeaderProto

PLAIN, SNAPPY = 0, 1


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def snappy(data):
    """Eight bytes that came before become a copy, and any other byte a literal."""
    out, at = varint(len(data)), 0
    while at < len(data):
        earlier = data.rfind(data[at : at + 8], max(at - 0xFFFF, 0), at)
        if earlier >= 0 and at + 8 <= len(data):
            out += struct.pack("<BH", 7 << 2 | 2, at - earlier)
            at += 8
        else:
            out += bytes([0, data[at]])
            at += 1
    return out


def sorted_table(entries, compression=PLAIN, compress=snappy):
    """With four entries to a block."""
    file = bytearray()

    def add_block(items):
        block = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in items)
        block += struct.pack("<II", 0, 1)
        stored = (block if compression == PLAIN else compress(block)) + bytes([compression])
        handle = varint(len(file)) + varint(len(stored) - 1)
        file.extend(stored + struct.pack("<I", masked_crc(stored)))
        return handle

    items = sorted(entries.items())
    runs = [items[first : first + 4] for first in range(0, len(items), 4)]
    index = [(run[-1][0], add_block(run)) for run in runs]
    footer = add_block([]) + add_block(index)
    return bytes(file) + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def encode(array, order):
    """A tensor's data, and the bytes that its checksum covers."""
    if array.dtype != object:
        data = (array.byteswap() if order == ">" else array).tobytes()
        return data, data
    lengths = [len(text) for text in array.flat]
    fixed = struct.pack(f"{order}{len(lengths)}I", *lengths)
    rest = struct.pack(f"{order}I", masked_crc(fixed)) + b"".join(array.flat)
    return b"".join(map(varint, lengths)) + rest, fixed + rest


def write_checkpoint(prefix, tensors, order="<", **table_options):
    header = BundleHeaderProto(num_shards=1, endianness="BIG" if order == ">" else "LITTLE")
    header.version.producer = 1
    entries, shard = {b"": header.SerializeToString()}, b""
    for name, value in tensors.items():
        array = np.asarray(value)
        data, covered = encode(array, order)
        entries[name.encode()] = BundleEntryProto(
            dtype=tf.as_dtype(array.dtype).as_datatype_enum,
            shape=tf.TensorShape(array.shape).as_proto(),
            offset=len(shard),
            size=len(data),
            crc32c=masked_crc(covered),
        ).SerializeToString()
        shard += data
    Path(f"{prefix}.index").write_bytes(sorted_table(entries, **table_options))
    Path(f"{prefix}.data-00000-of-00001").write_bytes(shard)
    return str(prefix)
