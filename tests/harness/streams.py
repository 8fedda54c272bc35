"""A counter that is called over RunStream."""

import grpc

from partita.v1 import partita_pb2 as pb

from .daemon import UNLIMITED
from .traced import tensor


def open_stream(address, requests):
    channel = grpc.insecure_channel(address, UNLIMITED)
    method = channel.stream_stream(
        "/partita.v1.Partita/RunStream", response_deserializer=pb.RunStreamResponse.FromString
    )
    return method(requests, timeout=120)


def counting(api, by, **fields):
    args = [{"variable": "n"}, {"tensor": tensor(by)}]
    return api.prepare("Run", function="count", args=args, **fields)[1].SerializeToString()


def total_of(reply):
    return reply.response.results[0].tensor.int_values[0]
