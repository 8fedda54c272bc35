"""An exception for each status that the daemon gives."""

import grpc


class PartitaError(Exception):
    """A refusal or failure, by the daemon or by this package on its behalf."""

    code = grpc.StatusCode.UNKNOWN
    # The id of the call that failed. Sending the call again under this id cannot apply it twice.
    request_id: str | None = None


class InvalidArgumentError(PartitaError, ValueError):
    """A malformed function, tensor or argument, or a failed assertion."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class NotFoundError(PartitaError, LookupError):
    """No such function, variable or file."""

    code = grpc.StatusCode.NOT_FOUND


class AlreadyExistsError(PartitaError):
    """A name is taken, or a repeated call was applied but its results were not kept."""

    code = grpc.StatusCode.ALREADY_EXISTS


class FailedPreconditionError(PartitaError):
    """The stored state does not allow the request, as when a variable has no value."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class OutOfRangeError(PartitaError):
    """An op read past the end of something."""

    code = grpc.StatusCode.OUT_OF_RANGE


class UnimplementedError(PartitaError):
    """An op, dtype or gradient that Partita lacks."""

    code = grpc.StatusCode.UNIMPLEMENTED


class ResourceExhaustedError(PartitaError):
    """The daemon is overloaded or out of memory, or the request is beyond one of its limits."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class UnauthenticatedError(PartitaError):
    """The token is missing, or not known."""

    code = grpc.StatusCode.UNAUTHENTICATED


class PermissionDeniedError(PartitaError):
    """Beyond the token's role or scope, or a path outside the daemon's --file_root."""

    code = grpc.StatusCode.PERMISSION_DENIED


class DataLossError(PartitaError):
    """A stored value or a checkpoint is damaged."""

    code = grpc.StatusCode.DATA_LOSS


class UnavailableError(PartitaError, ConnectionError):
    """The daemon cannot be reached, or cannot store. A change may have been applied."""

    code = grpc.StatusCode.UNAVAILABLE


class DeadlineExceededError(PartitaError, TimeoutError):
    """The timeout passed. A change may have been applied."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED


class CancelledError(PartitaError):
    """The daemon stopped, or the client was closed, during the call."""

    code = grpc.StatusCode.CANCELLED


_BY_CODE = {kind.code: kind for kind in PartitaError.__subclasses__()}
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def error_of(failure: grpc.RpcError, address: str) -> PartitaError:
    code, message = failure.code(), failure.details() or ""
    if code == grpc.StatusCode.UNAVAILABLE:
        message = f"the daemon at {address} is unavailable: {message}"
    return _error_with(code, message)


def error_numbered(number: int, message: str) -> PartitaError:
    return _error_with(_CODES.get(number, grpc.StatusCode.UNKNOWN), message)


def _error_with(code: grpc.StatusCode, message: str) -> PartitaError:
    error = _BY_CODE.get(code, PartitaError)(message)
    error.code = code
    return error
