"""Stages the values of variables and tables, in requests that are small enough for any daemon."""

import contextlib
from collections.abc import Iterator, Mapping

from . import _tensors
from ._channels import Compute, Steps
from ._errors import PartitaError
from ._exchange import Exchange
from ._state import State, TableState
from .v1 import partita_pb2 as pb

# Fits the smallest --max_message_mb, which is 1. Only a single longer string exceeds this.
_REQUEST_BYTES = 1_000_000
_PIECE_BYTES = 960_000
# The bytes that protobuf adds to a string, for its tag and its length.
_STRING_OVERHEAD = 4


def stage(exchange: Exchange, upload: str, states: Mapping[str, State]) -> Steps[None]:
    requests = _requests(upload, states)
    while (request := (yield Compute(lambda: next(requests, None)))) is not None:
        yield from exchange.send(request, pb.StageTensorsResponse)


def discard(exchange: Exchange, upload: str) -> Steps[None]:
    """Frees an upload early. Errors are ignored, so as not to hide the one being raised."""
    request = pb.StageTensorsRequest(upload=upload, discard=True)
    with contextlib.suppress(PartitaError):
        yield from exchange.for_cleanup().send(request, pb.StageTensorsResponse)


def _requests(upload: str, states: Mapping[str, State]) -> Iterator[pb.StageTensorsRequest]:
    request, size = pb.StageTensorsRequest(upload=upload), 0
    for piece in _pieces(states):
        piece_size = piece.ByteSize() + _STRING_OVERHEAD
        if size > 0 and size + piece_size > _REQUEST_BYTES:
            yield request
            request, size = pb.StageTensorsRequest(upload=upload), 0
        request.pieces.append(piece)
        size += piece_size
    if size > 0:
        yield request


def _pieces(states: Mapping[str, State]) -> Iterator[pb.TensorPiece]:
    for name, state in states.items():
        tensors = [(False, state.read(), state.dtype)]
        if isinstance(state, TableState):
            tensors.append((True, state.keys, state.key_dtype))
        for is_keys, array, dtype in tensors:
            flat = array.reshape(-1)
            starts = _starts(flat)
            for start, end in zip(starts, [*starts[1:], flat.size], strict=True):
                elements = _tensors.encode(flat[start:end], dtype)
                yield pb.TensorPiece(
                    name=name, is_keys=is_keys, shape=array.shape, offset=start, elements=elements
                )


def _starts(flat: _tensors.Array) -> list[int]:
    """Returns the offset of each piece. An empty array has one piece too."""
    if flat.dtype != object:
        return list(range(0, max(flat.size, 1), _PIECE_BYTES // flat.itemsize))
    starts, size = [0], 0
    for index, text in enumerate(flat):
        if size > 0 and size + len(text) + _STRING_OVERHEAD > _PIECE_BYTES:
            starts.append(index)
            size = 0
        size += len(text) + _STRING_OVERHEAD
    return starts
