"""The Python package's `register`: what it traces, uploads, names and keeps."""

import collections
import re
import subprocess
import sys
import textwrap

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import partita
from tests.conformance.ops.cases.case import sample
from tests.harness.keras_models import SPECIMENS

X = sample((4, 3), low=-1, high=1)


@pytest.fixture
def stranger(daemon, container):
    """A client that knows nothing of the objects that another has uploaded."""
    with partita.Client(daemon.address, container=container, timeout=120) as connected:
        yield connected


def names(listing):
    return sorted(each.name for each in listing)


def counter(start=0):
    total = tf.Variable(start)

    def count(by):
        return total.assign_add(by)

    return count


def small_model(**options):
    layers = [keras.layers.Dense(4, "tanh"), keras.layers.Dropout(0.3), keras.layers.Dense(1)]
    return keras.Sequential([keras.Input([3]), *layers], **options)


def trainer(model, optimizer):
    @tf.function
    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x, training=True) - 1) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    return train


def test_structures_go_in_and_come_out(client, stranger):
    Pair = collections.namedtuple("Pair", ["low", "high"])

    @tf.function
    def mix(batch, bounds, *, scale, negate):
        x = batch["x"] * scale * (-1 if negate else 1)
        clipped = tf.clip_by_value(x, bounds.low, bounds.high)
        return {"x": [clipped, None], "by": {7: Pair(batch["Wörds"][1], (x,))}, "nothing": {}}

    words = (np.array(["a"]), ["b", "c"])
    examples = {"x": X, "Wörds": words}, Pair(0.0, 1.0)
    client.register(mix, examples, {"scale": 2.0, "negate": True})
    remote = stranger.function("mix")
    got = remote({"Wörds": (["z"], ["é", b"\xff\0"]), "x": X[:2]}, bounds=(-0.5, 0.5), scale=3)
    assert set(got) == {"x", "by", "nothing"}
    assert_allclose(got["x"][0], np.clip(-3 * X[:2], -0.5, 0.5))
    assert (got["x"][1], got["nothing"]) == (None, {})
    assert got["by"][7].low.tolist() == ["é".encode(), b"\xff\0"]
    assert type(got["by"][7].high) is tuple
    with pytest.raises(partita.InvalidArgumentError, match="negate was fixed as True"):
        remote(*examples, scale=1, negate=False)
    with pytest.raises(partita.InvalidArgumentError, match=r"batch must be a dict of \['x', 'W"):
        remote({"x": X}, (0, 1), scale=1)
    with pytest.raises(partita.InvalidArgumentError, match="bounds must be a list or tuple of 2"):
        remote(examples[0], (0,), scale=1)
    with pytest.raises(partita.InvalidArgumentError, match=r"batch\['x'\]: .*takes \[None, 3\]"):
        remote({"x": X.T, "Wörds": words}, (0, 1), scale=1)


def test_a_plain_function_may_loop_and_branch_on_tensors(client):
    def collatz(n):
        """Counts the steps to 1.

        Nobody knows whether it ends.
        """
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    assert client.register(collatz, 6)(27) == 111
    assert client.describe_function("collatz").function.description == "Counts the steps to 1."


def test_a_function_that_needs_its_batch_size_keeps_it(client):
    remote = client.register(lambda x: tf.reduce_sum(x) / x.shape[0], X, name="mean")
    assert_allclose(remote(X), X.sum() / 4, rtol=1e-5)
    with pytest.raises(partita.InvalidArgumentError, match=r"takes \[4, 3\]"):
        remote(X[:2])


@pytest.mark.parametrize("wrap", [tf.function, lambda function: function], ids=["traced", "plain"])
def test_such_a_function_may_create_its_variables(client, wrap):
    layer = keras.layers.Dense(2)
    mean = wrap(lambda x: layer(x) / x.shape[0])
    assert_allclose(client.register(mean, X, name="mean")(X), layer(X) / 4, atol=1e-5)


def test_a_variable_left_by_a_failed_trace_is_refused(client):
    layer = keras.layers.Dense(2)
    with pytest.raises(ValueError, match="Dimensions must be equal"):
        client.register(lambda x: layer(x) + x, X, name="residual")
    with pytest.raises(partita.FailedPreconditionError, match="has no value"):
        client.register(layer, X)


def test_declared_signatures_need_no_examples(client):
    spec = tf.TensorSpec(None, tf.int64)
    declared = tf.function(lambda n: n + 1, input_signature=[spec])
    concrete = tf.function(lambda n, by: n * by).get_concrete_function(spec, 3)
    assert client.register(declared, name="next")([[2**40]]).tolist() == [[2**40 + 1]]
    assert client.register(concrete, name="triple")(5) == 15


def test_captured_tensors_are_built_in(client):
    big, unused = tf.constant(sample((3, 200))), tf.constant(["x"] * 200)
    inner = tf.function(lambda x: x @ big)
    remote = client.register(lambda x: (inner(x), big, unused[0], x), X, name="project")
    product, same, text, x = remote(X)
    assert_allclose(product, X @ big.numpy(), atol=1e-5)
    assert_array_equal(same, big)
    assert_array_equal(x, X)
    assert (text, remote.variables) == (b"x", [])


def test_arguments_may_be_named_like_nodes_and_outputs(client):
    def clash(mul, output, captured):
        return {"mul": tf.multiply(mul, output, name="mul") + tf.add(captured, 1, name="output")}

    assert client.register(clash, (1, 1, 1))(2, 3, captured=4) == {"mul": 11}


def test_sparse_and_ragged_results_come_as_their_parts(client):
    def split(lines):
        words = tf.strings.split(lines)
        return words, words.to_sparse()

    ragged, sparse = client.register(split, ["a"])(["a b", "c"])
    assert ragged["nested_row_splits"][0].tolist() == [0, 2, 3]
    assert ragged["flat_values"].tolist() == sparse["values"].tolist() == [b"a", b"b", b"c"]
    assert sparse["dense_shape"].tolist() == [2, 2]


@pytest.mark.parametrize("name", ["merges", "recurrent", "text", "tabular"])
def test_keras_models_need_no_examples(client, name):
    model, batch = SPECIMENS[name].model, SPECIMENS[name].batch
    inputs = list(batch) if len(batch) > 1 else batch[0]
    got = tf.nest.flatten(client.register(model, name="model")(inputs))[0]
    want = tf.nest.flatten(model(tf.nest.map_structure(tf.constant, inputs)))[0]
    assert_allclose(got, want, atol=1e-4)


def test_a_model_takes_its_inputs_as_arguments_if_the_examples_do(client):
    model, batch = SPECIMENS["merges"].model, SPECIMENS["merges"].batch
    assert_allclose(client.register(model, batch)(*batch), model(list(batch)), atol=1e-4)


def test_training_on_the_daemon_is_training_in_keras(client):
    model = small_model(name="net")
    train = trainer(model, keras.optimizers.Adam(0.1))
    predict, remote_train = client.register(model), client.register(train, X, scope="")
    before = predict(X)
    for _ in range(3):
        assert_allclose(remote_train(X), train(X), rtol=1e-3)
    assert_allclose(predict(X), model(X), atol=1e-3)
    assert not np.allclose(predict(X), before, atol=0.05)
    assert {
        "net/dense/kernel",
        "net/dense_1/bias",
        "net/dropout/seed_generator/state",
        "adam/iteration",
        "adam/net/dense_1/kernel/momentum",
    } <= set(remote_train.variables)
    assert client.read_variable("adam/iteration") == 3


def test_a_model_that_is_built_again_finds_its_trained_state(client, stranger):
    def deploy(by, **options):
        model = small_model()
        by.register(model, name="predict", **options)
        return by.register(trainer(model, keras.optimizers.SGD(0.1, 0.9)), X, **options)

    deploy(client)(X)
    stored, trained = names(client.list_variables()), client.function("predict")(X)
    assert "predict/sequential/dense/kernel" in stored
    for by in (client, stranger):
        deploy(by, replace=True)
        assert names(by.list_variables()) == stored
        assert_array_equal(by.function("predict")(X), trained)


def test_a_replacement_keeps_variables_that_came_with_another_function(client, stranger):
    count = counter()
    client.register(lambda: count(0), name="peek")
    client.register(count, 1)(5)
    again = counter()
    assert stranger.register(lambda by: again(2 * by), 1, name="count", replace=True)(1) == 7
    assert client.function("peek")() == 7


def test_objects_with_default_names_are_not_confused(client, stranger):
    models = [small_model() for _ in range(4)]
    remotes = [
        client.register(models[0], name="a"),
        stranger.register(models[1], name="b"),
        client.register(models[2], name="c", scope="a"),
    ]
    for model, remote in zip(models, remotes, strict=False):
        assert_allclose(remote(X), model(X), atol=1e-5)
    both = stranger.register(lambda x: models[2](x) - models[3](x), X, name="both")
    assert_allclose(both(X), models[2](X) - models[3](X), atol=1e-5)


def test_a_scope_shares_variables_between_programs(client, stranger):
    ours, theirs = tf.Variable(1, name="level"), tf.Variable(50, name="level")
    client.register(lambda: ours.assign_add(1), name="raise", scope="tank")()
    assert stranger.register(lambda: theirs + 0, name="read", scope="tank")() == 2


def test_unnamed_variables_are_named_as_in_python(client):
    class Tracker(tf.Module):
        def __init__(self):
            self.sums = {"left": tf.Variable(0.0), "right": tf.Variable(0.0)}
            self.noise = tf.random.Generator.from_seed(1)

        @tf.function
        def step(self):
            return [total.assign_add(self.noise.normal([])) for total in self.sums.values()]

    tracker = Tracker()
    remote = client.register(tracker.step)
    assert sorted(remote.variables) == ["step/noise", "step/sums/left", "step/sums/right"]
    for _ in range(2):
        assert_allclose(remote(), tracker.step(), rtol=1e-5)


def test_stored_values_are_kept_unless_overwritten(client):
    count = counter(10)
    assert client.register(count, 1)(1) == 11
    assert client.register(count, 1)(1) == 12
    assert client.register(count, 1, overwrite=True)(1) == 11


def test_a_refusal_changes_nothing(client, stranger):
    client.register(counter(), 1)(3)
    before = client.list_functions(), client.list_variables()
    with pytest.raises(partita.AlreadyExistsError, match="replace=True"):
        other = counter(9)
        stranger.register(lambda by: -other(by), 1, name="count", overwrite=True)
    for start in (0.0, [0, 0]):
        with pytest.raises(partita.FailedPreconditionError, match=r"stored as int32\[\], but"):
            stranger.register(counter(start), start, replace=True)
    with pytest.raises(partita.UnimplementedError, match="EagerPyFunc"):
        stranger.register(
            lambda n: tf.py_function(abs, [n], n.dtype), 1, name="count", replace=True
        )
    assert (client.list_functions(), client.list_variables()) == before
    assert client.function("count")(0) == 3
    assert stranger.register(counter(0.5), 1.0, replace=True, overwrite=True)(1) == 1.5


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((lambda x: x, 1), partita.InvalidArgumentError, "pass name="),
        ((3, 1), TypeError, "not int"),
        ((tf.add, [X, X]), TypeError, "as a tuple"),
        ((tf.negative, object()), partita.InvalidArgumentError, "example x is not a tensor"),
        ((tf.negative, [[1], [2, 3]]), partita.InvalidArgumentError, "not a rectangular"),
        (
            (tf.negative, tf.RaggedTensorSpec([None, None])),
            partita.InvalidArgumentError,
            "take its parts",
        ),
    ],
)
def test_bad_requests_say_what_to_do(client, arguments, error, words):
    with pytest.raises(error, match=words):
        client.register(*arguments)


def test_state_that_cannot_be_uploaded_is_refused(client):
    numbers = iter(tf.data.Dataset.range(3))
    with pytest.raises(partita.UnimplementedError, match="iterator"):
        client.register(lambda: next(numbers), name="next")


def vocabulary(*words):
    ids = tf.range(len(words), dtype=tf.int64)
    table = tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(words, ids), 1)
    return lambda word: table.lookup(word)


def test_a_static_table_follows_its_function(client):
    assert client.register(vocabulary("a", "b"), "", name="id")("b") == 1
    assert client.register(vocabulary("b", "a"), "", name="id", replace=True)("b") == 0
    assert client.register(vocabulary("b", "a"), "", name="same")("z") == 2
    assert len(client.list_variables()) == 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, [0, 0]),
        lambda: tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, [0, 0], "", "-"),
    ],
    ids=["mutable", "dense"],
)
@pytest.mark.parametrize("start", [0, 5])
def test_a_mutable_table_is_kept_like_a_variable(client, make, start):
    seen = make()
    if start:
        seen.insert(["a"], [[start, start]])

    def visit(words):
        seen.insert(words, seen.lookup(words) + 1)
        return seen.lookup(words)[0, 1], seen.size()

    remote = client.register(visit, ["a"])
    assert remote.variables == ["visit/seen"]
    assert remote(["a", "b"]) == (start + 1, 2)
    assert client.register(visit, ["a"])(["a"]) == (start + 2, 2)
    assert client.register(visit, ["a"], overwrite=True)(["a"]) == (start + 1, 1)
    assert names(client.list_functions()) == ["visit"]


def test_a_saved_model_comes_with_its_variables_and_tables(client, tmp_path):
    root = tf.Module()
    root.prices = tf.Variable([1.5, 2.5])
    root.ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, 1]), 0)
    price = tf.function(lambda item: {"price": tf.gather(root.prices, root.ids.lookup(item))})
    tf.saved_model.save(root, tmp_path, price.get_concrete_function(tf.TensorSpec([], tf.string)))
    loaded = tf.saved_model.load(tmp_path)
    remote = client.register(loaded.signatures["serving_default"], name="price")
    assert remote(item="b") == {"price": 2.5}


def test_callees_go_with_their_function(client):
    def power(exponent):
        return lambda x: tf.foldl(lambda a, _: a * x, tf.range(exponent), 1.0)

    client.register(power(2), 1.0, name="other")
    others = names(client.list_functions())
    client.register(power(2), 1.0, name="power")
    first = set(names(client.list_functions()))
    assert client.function("power").gradient()(3.0).inputs == {"x": 6}
    cube = client.register(
        lambda x: tf.foldl(lambda a, _: x * a, tf.range(3), 1.0), 1.0, name="power", replace=True
    )
    (old_body,) = [name for name in first if re.match("power__.*body", name)]
    assert old_body not in names(client.list_functions())
    assert not [name for name in names(client.list_functions()) if "__d_" in name]
    assert cube.gradient()(2.0).inputs == {"x": 12}
    client.delete_functions("power")
    assert names(client.list_functions()) == others


def test_another_process_registers_the_same_function(client, daemon, container):
    source = textwrap.dedent("""
        import tensorflow as tf
        steps = tf.Variable(0)
        table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(list("abcdefgh"), tf.range(8)), -1)
        inner = tf.function(lambda n: tf.cond(n > 0, lambda: steps.assign_add(n), lambda: -n))
        outer = tf.function(lambda word: inner(table.lookup(word)), autograph=False)
        print(client.register(outer, "", name="step")("c"))
    """)
    exec(source, {"client": client})
    functions = client.list_functions()
    connect = (
        f"import partita; client = partita.Client({daemon.address!r}, container={container!r})"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", connect + source], cwd="client/python", text=True
    )
    assert printed == "4\n"
    assert client.list_functions() == functions


def test_the_command_runs_it_with_only_its_tensors(client, daemon, container):
    client.register(counter(40), 1)
    assert "42" in daemon.cli("--container", container, "run", "count", "by=2").stdout
