"""The loss and the decoders of connectionist temporal classification."""

import itertools

import numpy as np

from tests.conformance.ops.cases.case import raw, sample

LOGITS = sample((9, 3, 5))
LENGTHS = np.int32([9, 4, 7])
LABELS = [[0, 2, 2, 1], [3], [1, 1, 1, 4, 4]]


def loss(label, rows=LABELS, **changes):
    arguments = {
        "inputs": LOGITS,
        "labels_indices": np.int64([(i, j) for i, row in enumerate(rows) for j in range(len(row))]),
        "labels_values": np.int32([value for row in rows for value in row]),
        "sequence_length": LENGTHS,
    }
    return raw("CTCLoss", label, **arguments | changes)


def greedy(label, **changes):
    return raw(
        "CTCGreedyDecoder", label, **{"inputs": LOGITS, "sequence_length": LENGTHS} | changes
    )


def beam(label, **changes):
    arguments = {"inputs": LOGITS, "sequence_length": LENGTHS, "beam_width": 20, "top_paths": 3}
    return raw("CTCBeamSearchDecoder", label, **arguments | changes)


TOO_LONG = [[0], [0, 1, 0, 1, 0], [2]]
# TensorFlow adds logarithms in float32, whatever the dtype.
MANY = {
    "tolerance": 1e-6,
    "inputs": sample((30, 40, 4), np.float64),
    "sequence_length": np.full(40, 30, np.int32),
}

CASES = [
    *(
        loss(f"{collapse} {merge}", preprocess_collapse_repeated=collapse, ctc_merge_repeated=merge)
        for collapse, merge in itertools.product([False, True], repeat=2)
    ),
    loss("threads", sample((40, 8), np.int32, 0, 3).tolist(), **MANY),
    loss("no alignment", [[0], [1, 1, 1], [2]]),
    loss("skipped", TOO_LONG, ignore_longer_outputs_than_inputs=True),
    loss("no frames", sequence_length=np.int32([9, 0, 7]), ignore_longer_outputs_than_inputs=True),
    loss("too long", TOO_LONG, refusal="sequence 1: its 5 labels"),
    loss("no labels", [[0], [], [1]], refusal="no labels"),
    loss("negative", [[0], [-1], [1]], refusal="negative"),
    loss("after padding", [[0], [4, 1], [1]], refusal="follows padding"),
    loss("past the batch", [[0], [1], [1], [2]], refusal="outside a batch"),
    loss(
        "unordered", [[0], [1]], labels_indices=np.int64([[1, 0], [0, 0]]), refusal="out of order"
    ),
    loss("past the frames", sequence_length=LENGTHS + 1, refusal="its length, 10"),
    greedy("plain"),
    greedy("merged", merge_repeated=True, blank_index=1, **MANY),
    greedy("ties", inputs=np.floor(LOGITS / 3), blank_index=-2),
    greedy("no frames", sequence_length=np.int32([0, -1, 0])),
    greedy("wrong blank", blank_index=5, refusal="blank_index 5"),
    greedy("past the frames", sequence_length=LENGTHS + 1, refusal="length 10"),
    greedy("wrong batch", sequence_length=LENGTHS[:2], refusal="2 sequence lengths"),
    beam("plain"),
    beam("unmerged", merge_repeated=False),
    *(
        beam(f"width {n}", beam_width=n, top_paths=n, merge_repeated=False, **MANY)
        for n in (1, 2, 5)
    ),
    beam("impossible class", inputs=LOGITS + np.float32([0, -np.inf, 0, 0, 0])),
    beam("no frames", sequence_length=np.int32([0, 1, 0]), top_paths=1),
    beam("too few paths", sequence_length=np.int32([0, 1, 0]), refusal="only 1 of the 3"),
    beam("narrow", beam_width=2, refusal="width 2"),
    beam("empty", inputs=sample((0, 3, 5)), refusal="must not be empty"),
]
