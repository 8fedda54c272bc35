"""The derivative of a function, with gradients in the structure of its arguments."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from . import _calls, _generated, _structure, _tensors
from ._channels import Steps
from ._errors import InvalidArgumentError
from ._exchange import Exchange, Options
from ._operation import Channel, operation
from ._signature import Signature, encode_argument
from .v1 import partita_pb2 as pb


@dataclasses.dataclass(frozen=True)
class Gradients:
    # What the function returned.
    value: Any
    # Gradients by argument, each in the argument's structure, with None for a tensor that has none.
    inputs: dict[str, Any]
    # Gradients by the variable's stored name.
    variables: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Derivative:
    original: Signature
    # (inputs, a seed for each target) -> (outputs, a gradient for each source)
    function: pb.Function
    sources: list[pb.Parameter]
    targets: list[str]


class RemoteGradient(_calls.Caller[Channel]):
    """A callable for a function's gradient, from `Function.gradient`."""

    def __init__(
        self, channel: Channel, options: Options, derivative: Derivative, repeatable: bool
    ) -> None:
        super().__init__(channel, options)
        self._derivative = derivative
        self._repeatable = repeatable

    @operation
    def __call__(self, exchange: Exchange, /, *args: Any, **kwargs: Any) -> Steps[Gradients]:
        """Runs the function, and gives the gradients of the sum of its outputs."""
        return self._run(exchange, dict.fromkeys(self._derivative.targets, 1), args, kwargs)

    @operation
    def vjp(self, exchange: Exchange, seeds: Any, /, *args: Any, **kwargs: Any) -> Steps[Gradients]:
        """Computes a vector-Jacobian product. `seeds` has the result's structure; None is 0."""
        leaves = _structure.take_apart(self._derivative.original.layout.result, seeds, ("seeds",))
        by_output = {name: 0 if seed is None else seed for name, _, seed in leaves}
        return self._run(exchange, by_output, args, kwargs)

    def _run(
        self,
        exchange: Exchange,
        seeds: Mapping[str, Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Steps[Gradients]:
        original, function = self._derivative.original, self._derivative.function
        given = original.encode(args, kwargs)
        inputs = original.function.inputs
        # The daemon may spell the derivative's inputs differently, so these go by position.
        values = [given.get(arg.name, pb.Value(variable=arg.default_variable)) for arg in inputs]
        for target, arg in zip(
            self._derivative.targets, function.inputs[len(inputs) :], strict=True
        ):
            values.append(encode_argument(arg, ("seeds", target), seeds[target]))
        for value in values:
            value.ClearField("name")
        reply = yield from _calls.run(exchange, function, values, repeatable=self._repeatable)
        variables = {arg.name: value.variable for arg, value in zip(inputs, values, strict=False)}
        return self._sort_results(reply.results, variables)

    def _sort_results(self, results: Sequence[pb.Value], variables: dict[str, str]) -> Gradients:
        original = self._derivative.original
        output_count = len(original.function.outputs)
        of_tensors, of_variables = {}, dict[str, Any]()
        for source, result in zip(self._derivative.sources, results[output_count:], strict=True):
            gradient = _tensors.decode(result.tensor)
            if variable := variables[source.name]:
                # One variable may have been given for several arguments.
                is_repeated = variable in of_variables
                of_variables[variable] = (
                    of_variables[variable] + gradient if is_repeated else gradient
                )
            else:
                of_tensors[source.name] = gradient
        of_arguments = {
            parameter.name: _structure.build(parameter.structure, of_tensors.get)
            for parameter in original.layout.parameters
            if of_tensors.keys() & _structure.tensor_names(parameter.structure)
        }
        return Gradients(original.decode(results[:output_count]), of_arguments, of_variables)


def differentiate(
    exchange: Exchange, signature: Signature, wrt: str | Sequence[str], of: str | Sequence[str]
) -> Steps[Derivative]:
    original = signature.function
    inputs = _select(
        wrt, _source_groups(signature), f"{signature} has no float argument or variable"
    )
    outputs = _select(of, _target_groups(signature), f"{signature} has no float output")
    request = pb.DifferentiateRequest(
        function=original.name,
        inputs=inputs,
        outputs=outputs,
        prefix=_generated.derivative_prefix(original, inputs, outputs),
        replace=True,
    )
    function = (yield from exchange.send(request, pb.DifferentiateResponse)).gradient
    by_name = {arg.name: arg for arg in original.inputs}
    sources = [by_name[name] for name in inputs] or _default_sources(original, function)
    return Derivative(signature, function, sources, outputs or _differentiable(original.outputs))


def _differentiable(args: Sequence[pb.Parameter]) -> list[str]:
    return [arg.name for arg in args if arg.dtype in _tensors.DIFFERENTIABLE]


def _source_groups(signature: Signature) -> dict[str, list[str]]:
    """The inputs that each name in `wrt` stands for."""
    inputs = signature.function.inputs
    variables = [arg for arg in inputs if arg.dtype == pb.RESOURCE]
    allowed = {*_differentiable(inputs), *(arg.name for arg in variables)}
    groups = {arg.default_variable: [arg.name] for arg in variables if arg.default_variable}
    for parameter in signature.layout.parameters:
        names = _structure.tensor_names(parameter.structure)
        groups[parameter.name] = [name for name in names if name in allowed]
    return groups


def _target_groups(signature: Signature) -> dict[str, list[str]]:
    """The outputs that each name in `of` stands for."""
    allowed = _differentiable(signature.function.outputs)
    groups = {name: [name] for name in allowed}
    for key, item in signature.layout.result.get("dict", []):
        groups[str(key)] = [name for name in _structure.tensor_names(item) if name in allowed]
    return groups


def _select(names: str | Sequence[str], groups: dict[str, list[str]], refusal: str) -> list[str]:
    selected = []
    for name in [names] if isinstance(names, str) else names:
        if not groups.get(name):
            choices = [choice for choice, members in groups.items() if members]
            raise InvalidArgumentError(f"{refusal} {name!r}; it has {choices}")
        selected += groups[name]
    return list(dict.fromkeys(selected))


def _default_sources(original: pb.Function, derivative: pb.Function) -> list[pb.Parameter]:
    """The daemon leaves out the variables that no output depends on."""
    gradients = [arg.name for arg in derivative.outputs[len(original.outputs) :]]
    sources = [
        arg
        for arg in original.inputs
        if arg.dtype in _tensors.DIFFERENTIABLE
        or (arg.dtype == pb.RESOURCE and "d_" + re.sub(r"\W", "_", arg.name.lower()) in gradients)
    ]
    if len(sources) != len(gradients):
        raise InvalidArgumentError(
            f"the inputs of {original.name!r} have names like its gradients'; choose them with wrt"
        )
    return sources
