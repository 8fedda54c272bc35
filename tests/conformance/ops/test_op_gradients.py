"""The daemon's gradient of each op is right, on the cases of the op table."""

import collections
import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests.conformance.ops.cases.case import sample
from tests.harness.gradients import assert_like_differences, by_client, by_daemon
from tests.harness.reference import ISOLATED, PLAIN, assert_same

from .cases import all_cases

v1 = tf.compat.v1
CASES_PER_OP = 8
PRECISE = {np.dtype(d) for d in (np.float32, np.float64, np.complex64, np.complex128)}
DIFFERENTIABLE = re.findall(r"^\| (\w+) \|.*\| yes \|$", Path("docs/ops.md").read_text(), re.M)

# test_gradients.py has these, since their cases here do not suit.
IN_PROGRAMS = {"While", "StatelessWhile", "PartitionedCall", "StatefulPartitionedCall"}
IN_PROGRAMS |= {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "PreventGradient"}
IN_PROGRAMS |= {"SoftmaxCrossEntropyWithLogits", "TensorListGather", "ClipByValue"}
# These are checked by finite differences. TensorFlow has no gradient for the first group. For
# the second it omits a conjugate, assumes another alignment, or trusts an input that is made up.
BY_DIFFERENCES = {"DeepCopy", "Snapshot", "GuaranteeConst", "DebugGradientIdentity", "For"}
BY_DIFFERENCES |= {"SymbolicGradient"}
BY_DIFFERENCES |= {"Cumprod", "SigmoidGrad", "TanhGrad", "Xlogy", "Xlog1py", "Xdivy", "MulNoNan"}
BY_DIFFERENCES |= {"MatrixDiagV2", "MatrixDiagPartV2", "MaxPoolGrad", "MatrixDeterminant"}

CASES = collections.defaultdict(list)
for module, case in all_cases():
    is_inexact = any(np.asarray(value).dtype in PRECISE for value in case.inputs)
    # The daemon has no gradient for the ops around a ragged case's own.
    if case.refusal is None and is_inexact and module != "ragged":
        CASES[case.op].append(case)


def some_cases(op):
    """A spread of them, and one of each dtype."""
    spread = CASES[op][:: max(1, len(CASES[op]) // CASES_PER_OP)]
    by_dtype = {np.asarray(case.inputs[0]).dtype: case for case in CASES[op]}
    return {id(case): case for case in [*spread, *by_dtype.values()]}.values()


def of_inexact_inputs(build, inputs):
    """The function of those, and their values. The others are constants, as TensorFlow needs."""
    arrays = [np.asarray(value) for value in inputs]
    varied = [i for i, array in enumerate(arrays) if array.dtype in PRECISE]

    def function(*tensors):
        given = dict(zip(varied, tensors, strict=True))
        return build(*(given[i] if i in given else tf.constant(x) for i, x in enumerate(arrays)))

    return function, [arrays[i] for i in varied]


def evaluate(build, inputs, differentiate, target, config):
    function, arrays = of_inexact_inputs(build, inputs)
    with tf.Graph().as_default(), v1.Session(target, config=config) as session:
        feed = {v1.placeholder(array.dtype, array.shape): array for array in arrays}
        gradients = differentiate(function, list(feed))
        return session.run({i: g for i, g in enumerate(gradients) if g is not None}, feed)


def references(op):
    """The cases that TensorFlow can differentiate, with its gradients."""
    for case in some_cases(op):
        with contextlib.suppress(tf.errors.OpError, LookupError, ValueError, TypeError):
            if want := evaluate(case.reference or case.build, case.inputs, by_client, "", PLAIN):
                yield case, want


@pytest.mark.parametrize("op", sorted(set(DIFFERENTIABLE) - IN_PROGRAMS - BY_DIFFERENCES))
def test_like_tensorflow(daemon, op):
    compared = list(references(op))
    assert compared, "no case has a gradient in TensorFlow"
    for case, want in compared:
        got = evaluate(case.build, case.inputs, by_daemon, daemon.target, ISOLATED)
        for i, gradient in want.items():
            # Outside a function's domain, any gradient will do.
            defined = np.isfinite(gradient)
            assert got[i].shape == gradient.shape
            assert_same(got[i][defined], gradient[defined], max(case.tolerance or 0, 2e-4))


@pytest.mark.parametrize("op", sorted(BY_DIFFERENCES))
def test_like_finite_differences(session, op):
    assert CASES[op]
    for case in some_cases(op):
        function, arrays = of_inexact_inputs(case.build, case.inputs)
        # Precise values, well inside every domain.
        wide = [np.result_type(array, np.float64) for array in arrays]
        values = [sample(a.shape, wide[i], 0.3, 1.3, seed=i) for i, a in enumerate(arrays)]
        assert_like_differences(session, function, values)


ZEROS = np.array([[2, 0, 3, 5], [0, 4, 0, 2], [1.5, 2, 3, 0], [1, 2, 3, 4]])


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_product_with_zeros(session, exclusive, reverse):
    assert_like_differences(session, lambda x: tf.math.cumprod(x, 1, exclusive, reverse), [ZEROS])


def test_the_second_derivative_of_a_product_with_zeros(session):
    def slopes(x):
        return by_daemon(lambda y: tf.reduce_prod(y, 1), [x])[0]

    assert_like_differences(session, slopes, [ZEROS])
