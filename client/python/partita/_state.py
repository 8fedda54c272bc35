"""Describes the variables and tables that a traced function captured."""

import dataclasses
from collections.abc import Callable

from . import _tensors
from .v1 import partita_pb2 as pb


@dataclasses.dataclass(kw_only=True)
class State:
    # TensorFlow's handle, whose identity is that of the variable or table.
    handle: object
    # Unique within the function.
    name: str
    # Whether the user chose that name.
    is_named: bool
    # A constant (a static table) is named by a hash of its content, and needs no scope.
    is_constant: bool = False
    # The dtype and the content of a variable's value, or of a table's values.
    dtype: pb.DataType
    read: Callable[[], _tensors.Array]

    def requirement(self, stored_name: str) -> pb.Requirement:
        return pb.Requirement(name=stored_name, dtype=self.dtype)


@dataclasses.dataclass(kw_only=True)
class VariableState(State):
    # With -1 for a size that may change, or None if the rank may.
    shape: list[int] | None

    def requirement(self, stored_name: str) -> pb.Requirement:
        shape = None if self.shape is None else pb.Shape(sizes=self.shape)
        return pb.Requirement(name=stored_name, dtype=self.dtype, shape=shape)


@dataclasses.dataclass(kw_only=True)
class TableState(State):
    key_dtype: pb.DataType
    # One row for each row of the values.
    keys: _tensors.Array

    def requirement(self, stored_name: str) -> pb.Requirement:
        return pb.Requirement(name=stored_name, dtype=self.dtype, key_dtype=self.key_dtype)
