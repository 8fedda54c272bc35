from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DataType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DATA_TYPE_UNSPECIFIED: _ClassVar[DataType]
    FLOAT32: _ClassVar[DataType]
    FLOAT64: _ClassVar[DataType]
    INT32: _ClassVar[DataType]
    UINT8: _ClassVar[DataType]
    INT16: _ClassVar[DataType]
    INT8: _ClassVar[DataType]
    STRING: _ClassVar[DataType]
    COMPLEX64: _ClassVar[DataType]
    INT64: _ClassVar[DataType]
    BOOL: _ClassVar[DataType]
    BFLOAT16: _ClassVar[DataType]
    UINT16: _ClassVar[DataType]
    COMPLEX128: _ClassVar[DataType]
    FLOAT16: _ClassVar[DataType]
    RESOURCE: _ClassVar[DataType]
    VARIANT: _ClassVar[DataType]
    UINT32: _ClassVar[DataType]
    UINT64: _ClassVar[DataType]
    QINT8: _ClassVar[DataType]
    QUINT8: _ClassVar[DataType]
    QINT32: _ClassVar[DataType]
    QINT16: _ClassVar[DataType]
    QUINT16: _ClassVar[DataType]
    FLOAT8_E5M2: _ClassVar[DataType]
    FLOAT8_E4M3FN: _ClassVar[DataType]
    INT4: _ClassVar[DataType]
    UINT4: _ClassVar[DataType]

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENCODING_VALUES: _ClassVar[Encoding]
    ENCODING_RAW: _ClassVar[Encoding]

class View(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VIEW_NONE: _ClassVar[View]
    VIEW_NODES: _ClassVar[View]
    VIEW_PLAN: _ClassVar[View]

class Realm(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REALM_NATIVE: _ClassVar[Realm]
    REALM_SESSION: _ClassVar[Realm]

class Durability(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DURABILITY_UNSPECIFIED: _ClassVar[Durability]
    DURABILITY_OFF: _ClassVar[Durability]
    DURABILITY_PERIODIC: _ClassVar[Durability]
    DURABILITY_SYNC: _ClassVar[Durability]
DATA_TYPE_UNSPECIFIED: DataType
FLOAT32: DataType
FLOAT64: DataType
INT32: DataType
UINT8: DataType
INT16: DataType
INT8: DataType
STRING: DataType
COMPLEX64: DataType
INT64: DataType
BOOL: DataType
BFLOAT16: DataType
UINT16: DataType
COMPLEX128: DataType
FLOAT16: DataType
RESOURCE: DataType
VARIANT: DataType
UINT32: DataType
UINT64: DataType
QINT8: DataType
QUINT8: DataType
QINT32: DataType
QINT16: DataType
QUINT16: DataType
FLOAT8_E5M2: DataType
FLOAT8_E4M3FN: DataType
INT4: DataType
UINT4: DataType
ENCODING_VALUES: Encoding
ENCODING_RAW: Encoding
VIEW_NONE: View
VIEW_NODES: View
VIEW_PLAN: View
REALM_NATIVE: Realm
REALM_SESSION: Realm
DURABILITY_UNSPECIFIED: Durability
DURABILITY_OFF: Durability
DURABILITY_PERIODIC: Durability
DURABILITY_SYNC: Durability

class Tensor(_message.Message):
    __slots__ = ("dtype", "shape", "values", "int_values", "uint_values", "string_values", "bytes_values", "raw")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    INT_VALUES_FIELD_NUMBER: _ClassVar[int]
    UINT_VALUES_FIELD_NUMBER: _ClassVar[int]
    STRING_VALUES_FIELD_NUMBER: _ClassVar[int]
    BYTES_VALUES_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    dtype: DataType
    shape: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    int_values: _containers.RepeatedScalarFieldContainer[int]
    uint_values: _containers.RepeatedScalarFieldContainer[int]
    string_values: _containers.RepeatedScalarFieldContainer[str]
    bytes_values: _containers.RepeatedScalarFieldContainer[bytes]
    raw: bytes
    def __init__(self, dtype: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[float]] = ..., int_values: _Optional[_Iterable[int]] = ..., uint_values: _Optional[_Iterable[int]] = ..., string_values: _Optional[_Iterable[str]] = ..., bytes_values: _Optional[_Iterable[bytes]] = ..., raw: _Optional[bytes] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ("name", "tensor", "variable")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    VARIABLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    tensor: Tensor
    variable: str
    def __init__(self, name: _Optional[str] = ..., tensor: _Optional[_Union[Tensor, _Mapping]] = ..., variable: _Optional[str] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ("sizes",)
    SIZES_FIELD_NUMBER: _ClassVar[int]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ("name", "dtype", "shape", "variable_dtype", "default_variable")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    VARIABLE_DTYPE_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VARIABLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: DataType
    shape: Shape
    variable_dtype: DataType
    default_variable: str
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ..., variable_dtype: _Optional[_Union[DataType, str]] = ..., default_variable: _Optional[str] = ...) -> None: ...

class Function(_message.Message):
    __slots__ = ("name", "inputs", "outputs", "description", "fingerprint", "node_count", "attributes")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    NODE_COUNT_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    inputs: _containers.RepeatedCompositeFieldContainer[Parameter]
    outputs: _containers.RepeatedCompositeFieldContainer[Parameter]
    description: str
    fingerprint: str
    node_count: int
    attributes: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., description: _Optional[str] = ..., fingerprint: _Optional[str] = ..., node_count: _Optional[int] = ..., attributes: _Optional[_Mapping[str, str]] = ...) -> None: ...

class RegisterFunctionsRequest(_message.Message):
    __slots__ = ("container", "library_bytes", "library_text", "replace")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_BYTES_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_TEXT_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    container: str
    library_bytes: bytes
    library_text: str
    replace: bool
    def __init__(self, container: _Optional[str] = ..., library_bytes: _Optional[bytes] = ..., library_text: _Optional[str] = ..., replace: bool = ...) -> None: ...

class RegisterFunctionsResponse(_message.Message):
    __slots__ = ("added", "replaced", "unchanged")
    ADDED_FIELD_NUMBER: _ClassVar[int]
    REPLACED_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    added: _containers.RepeatedScalarFieldContainer[str]
    replaced: _containers.RepeatedScalarFieldContainer[str]
    unchanged: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, added: _Optional[_Iterable[str]] = ..., replaced: _Optional[_Iterable[str]] = ..., unchanged: _Optional[_Iterable[str]] = ...) -> None: ...

class Requirement(_message.Message):
    __slots__ = ("name", "dtype", "shape", "key_dtype")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    KEY_DTYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: DataType
    shape: Shape
    key_dtype: DataType
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ..., key_dtype: _Optional[_Union[DataType, str]] = ...) -> None: ...

class DeployRequest(_message.Message):
    __slots__ = ("container", "library_bytes", "replace", "delete_if_unused", "resources", "overwrite", "upload", "dry_run", "describe")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_BYTES_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    DELETE_IF_UNUSED_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    OVERWRITE_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_FIELD_NUMBER: _ClassVar[int]
    container: str
    library_bytes: bytes
    replace: bool
    delete_if_unused: _containers.RepeatedScalarFieldContainer[str]
    resources: _containers.RepeatedCompositeFieldContainer[Requirement]
    overwrite: bool
    upload: str
    dry_run: bool
    describe: str
    def __init__(self, container: _Optional[str] = ..., library_bytes: _Optional[bytes] = ..., replace: bool = ..., delete_if_unused: _Optional[_Iterable[str]] = ..., resources: _Optional[_Iterable[_Union[Requirement, _Mapping]]] = ..., overwrite: bool = ..., upload: _Optional[str] = ..., dry_run: bool = ..., describe: _Optional[str] = ...) -> None: ...

class DeployResponse(_message.Message):
    __slots__ = ("functions", "uploaded", "description")
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    UPLOADED_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    functions: RegisterFunctionsResponse
    uploaded: _containers.RepeatedScalarFieldContainer[str]
    description: DescribeFunctionResponse
    def __init__(self, functions: _Optional[_Union[RegisterFunctionsResponse, _Mapping]] = ..., uploaded: _Optional[_Iterable[str]] = ..., description: _Optional[_Union[DescribeFunctionResponse, _Mapping]] = ...) -> None: ...

class TensorPiece(_message.Message):
    __slots__ = ("name", "is_keys", "shape", "offset", "elements")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IS_KEYS_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    ELEMENTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    is_keys: bool
    shape: _containers.RepeatedScalarFieldContainer[int]
    offset: int
    elements: Tensor
    def __init__(self, name: _Optional[str] = ..., is_keys: bool = ..., shape: _Optional[_Iterable[int]] = ..., offset: _Optional[int] = ..., elements: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class StageTensorsRequest(_message.Message):
    __slots__ = ("container", "upload", "pieces", "discard")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    DISCARD_FIELD_NUMBER: _ClassVar[int]
    container: str
    upload: str
    pieces: _containers.RepeatedCompositeFieldContainer[TensorPiece]
    discard: bool
    def __init__(self, container: _Optional[str] = ..., upload: _Optional[str] = ..., pieces: _Optional[_Iterable[_Union[TensorPiece, _Mapping]]] = ..., discard: bool = ...) -> None: ...

class StageTensorsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListFunctionsRequest(_message.Message):
    __slots__ = ("container", "prefix")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    container: str
    prefix: str
    def __init__(self, container: _Optional[str] = ..., prefix: _Optional[str] = ...) -> None: ...

class ListFunctionsResponse(_message.Message):
    __slots__ = ("functions",)
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    functions: _containers.RepeatedCompositeFieldContainer[Function]
    def __init__(self, functions: _Optional[_Iterable[_Union[Function, _Mapping]]] = ...) -> None: ...

class DescribeFunctionRequest(_message.Message):
    __slots__ = ("container", "name", "include_definition", "view")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_DEFINITION_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    container: str
    name: str
    include_definition: bool
    view: View
    def __init__(self, container: _Optional[str] = ..., name: _Optional[str] = ..., include_definition: bool = ..., view: _Optional[_Union[View, str]] = ...) -> None: ...

class Edge(_message.Message):
    __slots__ = ("node", "output")
    NODE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    node: int
    output: int
    def __init__(self, node: _Optional[int] = ..., output: _Optional[int] = ...) -> None: ...

class GraphNode(_message.Message):
    __slots__ = ("name", "op", "device", "inputs", "outputs", "callees")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    CALLEES_FIELD_NUMBER: _ClassVar[int]
    name: str
    op: str
    device: str
    inputs: _containers.RepeatedCompositeFieldContainer[Edge]
    outputs: _containers.RepeatedCompositeFieldContainer[Parameter]
    callees: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Edge, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., callees: _Optional[_Iterable[int]] = ...) -> None: ...

class GraphListing(_message.Message):
    __slots__ = ("name", "argument_count", "nodes", "results")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGUMENT_COUNT_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    argument_count: int
    nodes: _containers.RepeatedCompositeFieldContainer[GraphNode]
    results: _containers.RepeatedCompositeFieldContainer[Edge]
    def __init__(self, name: _Optional[str] = ..., argument_count: _Optional[int] = ..., nodes: _Optional[_Iterable[_Union[GraphNode, _Mapping]]] = ..., results: _Optional[_Iterable[_Union[Edge, _Mapping]]] = ...) -> None: ...

class CallStatistics(_message.Message):
    __slots__ = ("calls", "failures", "total_nanos", "longest_nanos")
    CALLS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_NANOS_FIELD_NUMBER: _ClassVar[int]
    LONGEST_NANOS_FIELD_NUMBER: _ClassVar[int]
    calls: int
    failures: int
    total_nanos: int
    longest_nanos: int
    def __init__(self, calls: _Optional[int] = ..., failures: _Optional[int] = ..., total_nanos: _Optional[int] = ..., longest_nanos: _Optional[int] = ...) -> None: ...

class Specialization(_message.Message):
    __slots__ = ("input_shapes", "calls")
    INPUT_SHAPES_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    input_shapes: _containers.RepeatedCompositeFieldContainer[Shape]
    calls: int
    def __init__(self, input_shapes: _Optional[_Iterable[_Union[Shape, _Mapping]]] = ..., calls: _Optional[int] = ...) -> None: ...

class DescribeFunctionResponse(_message.Message):
    __slots__ = ("function", "callees", "problem", "definition", "stateful_ops", "statistics", "specialization_count", "specializations", "graphs")
    class StatefulOpsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    CALLEES_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    DEFINITION_FIELD_NUMBER: _ClassVar[int]
    STATEFUL_OPS_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    SPECIALIZATION_COUNT_FIELD_NUMBER: _ClassVar[int]
    SPECIALIZATIONS_FIELD_NUMBER: _ClassVar[int]
    GRAPHS_FIELD_NUMBER: _ClassVar[int]
    function: Function
    callees: _containers.RepeatedScalarFieldContainer[str]
    problem: str
    definition: bytes
    stateful_ops: _containers.ScalarMap[str, int]
    statistics: CallStatistics
    specialization_count: int
    specializations: _containers.RepeatedCompositeFieldContainer[Specialization]
    graphs: _containers.RepeatedCompositeFieldContainer[GraphListing]
    def __init__(self, function: _Optional[_Union[Function, _Mapping]] = ..., callees: _Optional[_Iterable[str]] = ..., problem: _Optional[str] = ..., definition: _Optional[bytes] = ..., stateful_ops: _Optional[_Mapping[str, int]] = ..., statistics: _Optional[_Union[CallStatistics, _Mapping]] = ..., specialization_count: _Optional[int] = ..., specializations: _Optional[_Iterable[_Union[Specialization, _Mapping]]] = ..., graphs: _Optional[_Iterable[_Union[GraphListing, _Mapping]]] = ...) -> None: ...

class DifferentiateRequest(_message.Message):
    __slots__ = ("container", "function", "inputs", "outputs", "prefix", "replace")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    container: str
    function: str
    inputs: _containers.RepeatedScalarFieldContainer[str]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    prefix: str
    replace: bool
    def __init__(self, container: _Optional[str] = ..., function: _Optional[str] = ..., inputs: _Optional[_Iterable[str]] = ..., outputs: _Optional[_Iterable[str]] = ..., prefix: _Optional[str] = ..., replace: bool = ...) -> None: ...

class DifferentiateResponse(_message.Message):
    __slots__ = ("forward", "backward", "gradient")
    FORWARD_FIELD_NUMBER: _ClassVar[int]
    BACKWARD_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_FIELD_NUMBER: _ClassVar[int]
    forward: Function
    backward: Function
    gradient: Function
    def __init__(self, forward: _Optional[_Union[Function, _Mapping]] = ..., backward: _Optional[_Union[Function, _Mapping]] = ..., gradient: _Optional[_Union[Function, _Mapping]] = ...) -> None: ...

class DeleteFunctionsRequest(_message.Message):
    __slots__ = ("container", "names", "delete_if_unused")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    DELETE_IF_UNUSED_FIELD_NUMBER: _ClassVar[int]
    container: str
    names: _containers.RepeatedScalarFieldContainer[str]
    delete_if_unused: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, container: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., delete_if_unused: _Optional[_Iterable[str]] = ...) -> None: ...

class DeleteFunctionsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ("container", "function", "args", "encoding", "trace", "request_id")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    container: str
    function: str
    args: _containers.RepeatedCompositeFieldContainer[Value]
    encoding: Encoding
    trace: bool
    request_id: str
    def __init__(self, container: _Optional[str] = ..., function: _Optional[str] = ..., args: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., encoding: _Optional[_Union[Encoding, str]] = ..., trace: bool = ..., request_id: _Optional[str] = ...) -> None: ...

class TraceEvent(_message.Message):
    __slots__ = ("node", "op", "device", "start_nanos", "duration_nanos")
    NODE_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    START_NANOS_FIELD_NUMBER: _ClassVar[int]
    DURATION_NANOS_FIELD_NUMBER: _ClassVar[int]
    node: str
    op: str
    device: str
    start_nanos: int
    duration_nanos: int
    def __init__(self, node: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., start_nanos: _Optional[int] = ..., duration_nanos: _Optional[int] = ...) -> None: ...

class RunResponse(_message.Message):
    __slots__ = ("results", "trace")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Value]
    trace: _containers.RepeatedCompositeFieldContainer[TraceEvent]
    def __init__(self, results: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., trace: _Optional[_Iterable[_Union[TraceEvent, _Mapping]]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class RunStreamResponse(_message.Message):
    __slots__ = ("response", "failure")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    response: RunResponse
    failure: Failure
    def __init__(self, response: _Optional[_Union[RunResponse, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class Variable(_message.Message):
    __slots__ = ("name", "dtype", "shape", "kind")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: DataType
    shape: _containers.RepeatedScalarFieldContainer[int]
    kind: str
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., kind: _Optional[str] = ...) -> None: ...

class CreateVariableRequest(_message.Message):
    __slots__ = ("container", "name", "value", "if_absent")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    IF_ABSENT_FIELD_NUMBER: _ClassVar[int]
    container: str
    name: str
    value: Tensor
    if_absent: bool
    def __init__(self, container: _Optional[str] = ..., name: _Optional[str] = ..., value: _Optional[_Union[Tensor, _Mapping]] = ..., if_absent: bool = ...) -> None: ...

class CreateVariableResponse(_message.Message):
    __slots__ = ("created",)
    CREATED_FIELD_NUMBER: _ClassVar[int]
    created: bool
    def __init__(self, created: bool = ...) -> None: ...

class ReadVariableRequest(_message.Message):
    __slots__ = ("container", "name", "encoding")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    container: str
    name: str
    encoding: Encoding
    def __init__(self, container: _Optional[str] = ..., name: _Optional[str] = ..., encoding: _Optional[_Union[Encoding, str]] = ...) -> None: ...

class ReadVariableResponse(_message.Message):
    __slots__ = ("value",)
    VALUE_FIELD_NUMBER: _ClassVar[int]
    value: Tensor
    def __init__(self, value: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class AssignVariableRequest(_message.Message):
    __slots__ = ("container", "name", "value", "reshape")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    RESHAPE_FIELD_NUMBER: _ClassVar[int]
    container: str
    name: str
    value: Tensor
    reshape: bool
    def __init__(self, container: _Optional[str] = ..., name: _Optional[str] = ..., value: _Optional[_Union[Tensor, _Mapping]] = ..., reshape: bool = ...) -> None: ...

class AssignVariableResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListVariablesRequest(_message.Message):
    __slots__ = ("container", "name")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    container: str
    name: str
    def __init__(self, container: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class ListVariablesResponse(_message.Message):
    __slots__ = ("variables",)
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    def __init__(self, variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ...) -> None: ...

class DeleteVariableRequest(_message.Message):
    __slots__ = ("container", "name")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    container: str
    name: str
    def __init__(self, container: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class DeleteVariableResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Container(_message.Message):
    __slots__ = ("name", "realm", "durability", "function_count", "resource_count", "owner", "max_staleness_ms")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REALM_FIELD_NUMBER: _ClassVar[int]
    DURABILITY_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_COUNT_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_COUNT_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    MAX_STALENESS_MS_FIELD_NUMBER: _ClassVar[int]
    name: str
    realm: Realm
    durability: Durability
    function_count: int
    resource_count: int
    owner: str
    max_staleness_ms: int
    def __init__(self, name: _Optional[str] = ..., realm: _Optional[_Union[Realm, str]] = ..., durability: _Optional[_Union[Durability, str]] = ..., function_count: _Optional[int] = ..., resource_count: _Optional[int] = ..., owner: _Optional[str] = ..., max_staleness_ms: _Optional[int] = ...) -> None: ...

class ListContainersRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListContainersResponse(_message.Message):
    __slots__ = ("containers",)
    CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    containers: _containers.RepeatedCompositeFieldContainer[Container]
    def __init__(self, containers: _Optional[_Iterable[_Union[Container, _Mapping]]] = ...) -> None: ...

class SetDurabilityRequest(_message.Message):
    __slots__ = ("container", "realm", "durability")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    REALM_FIELD_NUMBER: _ClassVar[int]
    DURABILITY_FIELD_NUMBER: _ClassVar[int]
    container: str
    realm: Realm
    durability: Durability
    def __init__(self, container: _Optional[str] = ..., realm: _Optional[_Union[Realm, str]] = ..., durability: _Optional[_Union[Durability, str]] = ...) -> None: ...

class SetDurabilityResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SetMaxStalenessRequest(_message.Message):
    __slots__ = ("container", "max_staleness_ms")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    MAX_STALENESS_MS_FIELD_NUMBER: _ClassVar[int]
    container: str
    max_staleness_ms: int
    def __init__(self, container: _Optional[str] = ..., max_staleness_ms: _Optional[int] = ...) -> None: ...

class SetMaxStalenessResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExportContainerRequest(_message.Message):
    __slots__ = ("container", "realm", "prefix")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    REALM_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    container: str
    realm: Realm
    prefix: str
    def __init__(self, container: _Optional[str] = ..., realm: _Optional[_Union[Realm, str]] = ..., prefix: _Optional[str] = ...) -> None: ...

class ExportContainerResponse(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class ImportContainerRequest(_message.Message):
    __slots__ = ("container", "realm", "prefix", "replace")
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    REALM_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    container: str
    realm: Realm
    prefix: str
    replace: bool
    def __init__(self, container: _Optional[str] = ..., realm: _Optional[_Union[Realm, str]] = ..., prefix: _Optional[str] = ..., replace: bool = ...) -> None: ...

class ImportContainerResponse(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class BackupRequest(_message.Message):
    __slots__ = ("folder",)
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    folder: str
    def __init__(self, folder: _Optional[str] = ...) -> None: ...

class BackupResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Device(_message.Message):
    __slots__ = ("name", "type", "threads", "memory_limit_bytes", "memory_in_use_bytes", "description", "uploaded_bytes", "downloaded_bytes", "replays", "declined_ops")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_IN_USE_BYTES_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    UPLOADED_BYTES_FIELD_NUMBER: _ClassVar[int]
    DOWNLOADED_BYTES_FIELD_NUMBER: _ClassVar[int]
    REPLAYS_FIELD_NUMBER: _ClassVar[int]
    DECLINED_OPS_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    threads: int
    memory_limit_bytes: int
    memory_in_use_bytes: int
    description: str
    uploaded_bytes: int
    downloaded_bytes: int
    replays: int
    declined_ops: int
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., threads: _Optional[int] = ..., memory_limit_bytes: _Optional[int] = ..., memory_in_use_bytes: _Optional[int] = ..., description: _Optional[str] = ..., uploaded_bytes: _Optional[int] = ..., downloaded_bytes: _Optional[int] = ..., replays: _Optional[int] = ..., declined_ops: _Optional[int] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("name", "base_path", "durable", "versions", "pinned_versions")
    class Version(_message.Message):
        __slots__ = ("number", "state", "problem", "labels", "signatures", "signature_problems")
        class SignatureProblemsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        NUMBER_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        PROBLEM_FIELD_NUMBER: _ClassVar[int]
        LABELS_FIELD_NUMBER: _ClassVar[int]
        SIGNATURES_FIELD_NUMBER: _ClassVar[int]
        SIGNATURE_PROBLEMS_FIELD_NUMBER: _ClassVar[int]
        number: int
        state: str
        problem: str
        labels: _containers.RepeatedScalarFieldContainer[str]
        signatures: _containers.RepeatedScalarFieldContainer[str]
        signature_problems: _containers.ScalarMap[str, str]
        def __init__(self, number: _Optional[int] = ..., state: _Optional[str] = ..., problem: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ..., signatures: _Optional[_Iterable[str]] = ..., signature_problems: _Optional[_Mapping[str, str]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    BASE_PATH_FIELD_NUMBER: _ClassVar[int]
    DURABLE_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    PINNED_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    base_path: str
    durable: bool
    versions: _containers.RepeatedCompositeFieldContainer[Model.Version]
    pinned_versions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., base_path: _Optional[str] = ..., durable: bool = ..., versions: _Optional[_Iterable[_Union[Model.Version, _Mapping]]] = ..., pinned_versions: _Optional[_Iterable[int]] = ...) -> None: ...

class AddModelRequest(_message.Message):
    __slots__ = ("name", "base_path", "versions", "durable")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BASE_PATH_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    DURABLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    base_path: str
    versions: _containers.RepeatedScalarFieldContainer[int]
    durable: bool
    def __init__(self, name: _Optional[str] = ..., base_path: _Optional[str] = ..., versions: _Optional[_Iterable[int]] = ..., durable: bool = ...) -> None: ...

class AddModelResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class SetModelVersionsRequest(_message.Message):
    __slots__ = ("name", "versions", "labels")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    name: str
    versions: _containers.RepeatedScalarFieldContainer[int]
    labels: _containers.ScalarMap[str, int]
    def __init__(self, name: _Optional[str] = ..., versions: _Optional[_Iterable[int]] = ..., labels: _Optional[_Mapping[str, int]] = ...) -> None: ...

class SetModelVersionsResponse(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class RemoveModelRequest(_message.Message):
    __slots__ = ("name", "forget")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FORGET_FIELD_NUMBER: _ClassVar[int]
    name: str
    forget: bool
    def __init__(self, name: _Optional[str] = ..., forget: bool = ...) -> None: ...

class RemoveModelResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[Model]
    def __init__(self, models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ...) -> None: ...

class ListDevicesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListDevicesResponse(_message.Message):
    __slots__ = ("devices",)
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedCompositeFieldContainer[Device]
    def __init__(self, devices: _Optional[_Iterable[_Union[Device, _Mapping]]] = ...) -> None: ...
