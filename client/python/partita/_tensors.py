"""Converts between NumPy arrays and tensor messages."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InvalidArgumentError, UnimplementedError
from .v1 import partita_pb2 as pb

Array = NDArray[Any]

_QUANTIZED = {pb.QINT8, pb.QUINT8, pb.QINT16, pb.QUINT16, pb.QINT32}
_NOT_IN_NUMPY = {pb.BFLOAT16, pb.FLOAT8_E5M2, pb.FLOAT8_E4M3FN, pb.INT4, pb.UINT4}
_FLOATS = {pb.FLOAT16, pb.BFLOAT16, pb.FLOAT32, pb.FLOAT64}
_COMPLEX = {pb.COMPLEX64, pb.COMPLEX128}
DIFFERENTIABLE = _FLOATS | _COMPLEX
_INEXACT = DIFFERENTIABLE | {pb.FLOAT8_E5M2, pb.FLOAT8_E4M3FN}


def dtype_name(dtype: pb.DataType) -> str:
    return pb.DataType.Name(dtype).lower()


def dtype_of(dtype: DTypeLike) -> pb.DataType:
    """The wire's dtype for one of NumPy's, or for a name such as "bfloat16"."""
    if isinstance(dtype, str) and dtype.upper() in pb.DataType.DESCRIPTOR.values_by_name:
        name = dtype
    else:
        name = "string" if np.dtype(dtype).kind in "OSUT" else np.dtype(dtype).name
    found: pb.DataType | None = getattr(pb, name.upper(), None)
    if found is None:
        raise InvalidArgumentError(f"Partita has no dtype {name}")
    return found


def as_array(value: object) -> Array:
    """Converts to an array. As in TensorFlow, Python's numbers become 32-bit where they fit."""
    array = _rectangular(value)
    if hasattr(value, "dtype"):
        return array
    if array.dtype.kind in "SU":
        return _rectangular(value, object)
    if array.dtype == np.float64:
        return _cast(array, pb.FLOAT32, np.dtype(np.float32))
    if array.dtype == np.int64 and np.array_equal(array.astype(np.int32), array):
        return array.astype(np.int32)
    return array


def encode(value: object, dtype: pb.DataType | None = None) -> pb.Tensor:
    """Floats may be rounded to fit `dtype`. Any other change of value is an error."""
    if dtype is None:
        value = as_array(value)
        dtype = dtype_of(value.dtype)
    if dtype == pb.STRING:
        # NumPy's own string dtypes drop trailing zeros.
        strings = _rectangular(value, object)
        return pb.Tensor(dtype=dtype, shape=strings.shape, bytes_values=map(_bytes, strings.flat))
    array = _rectangular(value)
    target = _numpy_dtype(dtype)
    if target is None:
        # NumPy lacks the dtype, so send float32 values for the daemon to round.
        values = _cast(array, dtype, np.dtype(np.float32)).ravel().tolist()
        return pb.Tensor(dtype=dtype, shape=array.shape, values=values)
    return pb.Tensor(dtype=dtype, shape=array.shape, raw=_cast(array, dtype, target).tobytes())


def decode(tensor: pb.Tensor) -> Any:
    """Returns an array or, for rank 0, a NumPy scalar or bytes. Numbers must be in `raw`."""
    if tensor.dtype == pb.STRING:
        strings = [*tensor.bytes_values, *(text.encode() for text in tensor.string_values)]
        array: Array = np.array(strings, object)
    elif (dtype := _numpy_dtype(tensor.dtype)) is not None:
        array = np.frombuffer(tensor.raw, dtype).copy()
    else:
        upper_halves = np.frombuffer(tensor.raw, "<u2").astype(np.uint32)
        array = (upper_halves << 16).view(np.float32)
    return array.reshape(tuple(tensor.shape))[()]


def _numpy_dtype(dtype: pb.DataType) -> np.dtype[Any] | None:
    """None for bfloat16 without ml_dtypes, where float32 stands in for it."""
    name = dtype_name(dtype)
    if dtype in (pb.VARIANT, pb.RESOURCE, pb.DATA_TYPE_UNSPECIFIED):
        raise InvalidArgumentError(f"a tensor of {name} cannot be sent")
    if dtype not in _NOT_IN_NUMPY:
        return np.dtype(name[1:] if dtype in _QUANTIZED else name).newbyteorder("<")
    try:
        extended: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except ImportError:
        if dtype == pb.BFLOAT16:
            return None
        raise UnimplementedError(f"NumPy has no {name}; install ml_dtypes to use it") from None
    return extended


def _rectangular(value: object, dtype: type | None = None) -> Array:
    try:
        return np.asarray(value, dtype)
    except ValueError as error:
        raise InvalidArgumentError(f"it is not a rectangular array: {error}") from None


def _bytes(element: object) -> bytes:
    if isinstance(element, str):
        return element.encode()
    if isinstance(element, bytes):
        return bytes(element)
    raise InvalidArgumentError(f"it must hold strings, but holds {element!r:.60}")


def _cast(array: Array, dtype: pb.DataType, target: np.dtype[Any]) -> Array:
    if array.dtype == target:
        return array
    name = dtype_name(dtype)
    if array.dtype == object:
        # As a column of a data frame often is.
        array = _rectangular(array.tolist())
    is_number = array.dtype.kind not in "OSUTMm"
    if array.size and (not is_number or (array.dtype.kind == "c" and dtype not in _COMPLEX)):
        raise InvalidArgumentError(f"it must hold {name}, but holds {array.item(0)!r:.60}")
    with np.errstate(all="ignore"):
        result = array.astype(target)
        if not array.size:
            return result
        changed = (
            np.isfinite(array) & ~np.isfinite(result) if dtype in _INEXACT else result != array
        )
    if changed.any():
        raise InvalidArgumentError(f"{name} cannot hold {array[changed].item(0)!r}")
    return result
