"""The fused LSTM and GRU ops."""

import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import raw, sample

SAVED = ["i", "cs", "f", "o", "ci", "co"]


def tensors(shapes, dtype=np.float32):
    named = enumerate(shapes.items())
    return {name: sample(shape, dtype, -0.5, 0.5, seed) for seed, (name, shape) in named}


def lstm(op, label="", sizes=(4, 3, 5, 6), dtype=np.float32, **changes):
    times, batch, features, units = sizes
    is_sequence = op.startswith("Block")
    leading = (times, batch) if is_sequence else (batch,)
    shapes = {"x": (*leading, features), "w": (features + units, 4 * units), "b": (4 * units,)}
    shapes |= dict.fromkeys(["cs_prev", "h_prev"], (batch, units))
    shapes |= dict.fromkeys(["wci", "wcf", "wco"], (units,))
    if "Grad" in op:
        names = [*SAVED, "cs_grad", "h_grad", *(["h"] if is_sequence else [])]
        shapes |= dict.fromkeys(names, (*leading, units))
    arguments = tensors(shapes, dtype) | {"use_peephole": True}
    if is_sequence:
        arguments["seq_len_max"] = np.int64(times)
    return raw(op, label, **arguments | changes)


def gru(op, label="", sizes=(3, 5, 6), **changes):
    batch, features, units = sizes
    shapes = {"x": (batch, features), "h_prev": (batch, units)}
    shapes |= {"w_ru": (features + units, 2 * units), "b_ru": (2 * units,)}
    shapes |= {"w_c": (features + units, units), "b_c": (units,)}
    if "Grad" in op:
        shapes |= dict.fromkeys(["r", "u", "c", "d_h"], (batch, units))
    return raw(op, label, **tensors(shapes) | changes)


def with_zeros_after(seq_len_max, x, **arguments):
    """TensorFlow leaves most results undefined after the last step."""
    results = tf.raw_ops.BlockLSTM(seq_len_max=seq_len_max, x=x[:seq_len_max], **arguments)
    rest = tf.shape(x, tf.int64)[0] - seq_len_max
    return [tf.pad(result, [[0, rest], [0, 0], [0, 0]]) for result in results]


FORWARD = ["LSTMBlockCell", "BlockLSTM", "BlockLSTMV2"]
BACKWARD = ["LSTMBlockCellGrad", "BlockLSTMGrad", "BlockLSTMGradV2"]
GRU = ["GRUBlockCell", "GRUBlockCellGrad"]

CASES = [
    *(
        lstm(op, str(peeps), use_peephole=peeps)
        for op in FORWARD + BACKWARD
        for peeps in (False, True)
    ),
    *(lstm(op, "clipped", cell_clip=0.125) for op in FORWARD),
    *(lstm(op, "large", (3, 33, 40, 70), tolerance=1e-4) for op in ("BlockLSTM", "BlockLSTMGrad")),
    lstm("LSTMBlockCell", "forget bias", forget_bias=-2.0),
    lstm("BlockLSTM", "float16", dtype=np.float16),
    lstm("BlockLSTM", "short", seq_len_max=np.int64(2), reference=with_zeros_after),
    *(lstm("BlockLSTMGrad", f"{steps} steps", seq_len_max=np.int64(steps)) for steps in (0, 2)),
    lstm("BlockLSTM", "too many steps", seq_len_max=np.int64(5), refusal="seq_len_max is 5"),
    lstm("LSTMBlockCell", "wrong weights", w=sample((10, 24)), refusal="'w'"),
    lstm("LSTMBlockCell", "wrong batch", x=sample((2, 5)), refusal="'cs_prev'"),
    lstm("BlockLSTMGrad", "wrong gradient", h_grad=sample((3, 3, 6)), refusal="'h_grad'"),
    *(gru(op) for op in GRU),
    *(gru(op, "large", (33, 40, 70), tolerance=1e-4) for op in GRU),
    gru("GRUBlockCell", "wrong bias", b_c=sample((12,)), refusal="'b_c'"),
    gru("GRUBlockCellGrad", "wrong gradient", d_h=sample((3, 5)), refusal="'d_h'"),
]
