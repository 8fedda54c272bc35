"""Puts TensorFlow functions and Keras models on a Partita daemon, and calls them with NumPy."""

from ._channels import AsyncChannel, BlockingChannel
from ._client import AsyncClient, Client
from ._credentials import Credentials
from ._errors import (
    AlreadyExistsError,
    CancelledError,
    DataLossError,
    DeadlineExceededError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PartitaError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
    UnimplementedError,
)
from ._function import RemoteFunction
from ._gradient import Gradients, RemoteGradient

Function = RemoteFunction[BlockingChannel]
AsyncFunction = RemoteFunction[AsyncChannel]
Gradient = RemoteGradient[BlockingChannel]
AsyncGradient = RemoteGradient[AsyncChannel]

__all__ = [
    "AlreadyExistsError",
    "AsyncClient",
    "AsyncFunction",
    "AsyncGradient",
    "CancelledError",
    "Client",
    "Credentials",
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "Function",
    "Gradient",
    "Gradients",
    "InvalidArgumentError",
    "NotFoundError",
    "OutOfRangeError",
    "PartitaError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
]
