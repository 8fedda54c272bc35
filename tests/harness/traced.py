"""Turns Python functions into what the native API takes."""

import base64
import contextlib
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf


def set_up_counter(api):
    api.RegisterFunctions(library_text=Path("examples/counter.pbtxt").read_text())
    api.CreateVariable(name="n", value=tensor(0))


def library_of(function, *specs, name="f"):
    """The traced function, renamed, with all that it calls."""
    concrete = tf.function(function).get_concrete_function(*specs)
    library = concrete.graph.as_graph_def().library
    library.function.append(concrete.function_def)
    library.function[-1].signature.name = name
    return library


def encoded(data):
    return base64.b64encode(data).decode()


def register(api, function, *specs, name="f", **options):
    library = library_of(function, *specs, name=name)
    return api.RegisterFunctions(library_bytes=encoded(library.SerializeToString()), **options)


def tensor(value, dtype=None):
    value = np.asarray(value, dtype)
    return {
        "dtype": value.dtype.name.upper(),
        "shape": list(value.shape),
        "raw": encoded(value.tobytes()),
    }


def array(message):
    dtype = tf.as_dtype(message["dtype"].lower()).as_numpy_dtype
    shape = [int(size) for size in message.get("shape", [])]
    return np.frombuffer(base64.b64decode(message.get("raw", "")), dtype).reshape(shape)


def run(api, function, *args, **options):
    """Strings among the arguments name variables."""
    values = [{"variable": a} if isinstance(a, str) else {"tensor": tensor(a)} for a in args]
    reply = api.Run(function=function, args=values, encoding="ENCODING_RAW", **options)
    return [array(result["tensor"]) for result in reply.get("results", [])]


def read(api, name):
    return array(api.ReadVariable(name=name, encoding="ENCODING_RAW")["value"])


@contextlib.contextmanager
def refused(code, *words):
    with pytest.raises(grpc.RpcError) as error:
        yield
    assert error.value.code().name == code, error.value.details()
    for word in words:
        assert word in error.value.details()
