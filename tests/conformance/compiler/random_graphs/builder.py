"""The values and variables of a graph that is being made, and ways to pick and add to them.

Two correct programs round differently, so every graph must be well conditioned. Each value
therefore carries its rough magnitude, and is scaled down before use if that has grown. An op
with a jump, such as a comparison, takes only values that rounding has not touched.
"""

import contextlib
import dataclasses
import math
import random

import numpy as np
import tensorflow as tf

raw = tf.raw_ops

# In a shape, the size that changes from call to call.
BATCH = None
# Exact floats are multiples of this.
GRAIN = 1 / 8
LARGEST_FLOAT, LARGEST_INTEGER = 4, 100


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    tensor: tf.Tensor
    shape: tuple
    # Rounding errors are judged against it, since the elements themselves may have cancelled.
    magnitude: float
    # Whether every correct program computes the same bits.
    exact: bool

    @property
    def dtype(self):
        return self.tensor.dtype

    @property
    def rank(self):
        return len(self.shape)

    def moved(self, tensor, shape):
        """Its elements, rearranged."""
        return Value(tensor, tuple(shape), self.magnitude, self.exact)


@dataclasses.dataclass(frozen=True)
class Distribution:
    """What a feed, a constant or a variable may hold."""

    shape: tuple
    dtype: tf.DType
    low: float
    high: float
    grain: float | None = None

    @property
    def magnitude(self):
        return max(abs(self.low), abs(self.high))

    def draw(self, rng, batch=None):
        shape = [batch if size is BATCH else size for size in self.shape]
        if not self.dtype.is_floating:
            values = rng.integers(self.low, self.high, shape, endpoint=True)
        elif self.grain:
            values = np.round(rng.uniform(self.low, self.high, shape) / self.grain) * self.grain
        else:
            values = rng.uniform(self.low, self.high, shape)
        return np.asarray(values, self.dtype.as_numpy_dtype)


@dataclasses.dataclass(eq=False)
class Variable:
    # Two ops that name the one variable.
    handles: list
    contents: Distribution
    # If so, only other calls write it.
    read_only: bool


@dataclasses.dataclass
class Scope:
    """The graph itself, or the body of a loop, a branch or a call."""

    inherited: list
    last_effect: object = None
    made: list = dataclasses.field(default_factory=list)
    # Values that must reach the caller, and that no later op may pick.
    observed: list = dataclasses.field(default_factory=list)

    def unused(self):
        return [value for value in self.made if not value.tensor.consumers()]


def power_of_two_above(number):
    return 2.0 ** math.ceil(math.log2(max(number, 1e-9)))


def broadcast(*shapes):
    """The shape that they broadcast to, or None."""
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            return None
        result.append(stretched.pop() if stretched else 1)
    return tuple(result)


class Builder:
    """Adds to the default graph. An action is a function of a builder that adds a few ops."""

    def __init__(self, seed, actions):
        self.rng = rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.graph = tf.compat.v1.get_default_graph()
        self.real = rng.choice([tf.float32, tf.float32, tf.float32, tf.float64])
        # A few sizes recur, so that shapes are often square and values often fit each other.
        self.is_large = self.chance(0.12)
        if self.is_large:
            self.sizes = [rng.choice([1100, 5000]), *rng.sample([7, 17, 33, 130], 2)]
            self.most_elements = 170_000
        else:
            self.sizes = rng.sample([1, 2, 3, 3, 4, 7, 7, 8, 16, 17, 17, 33, 64, 130, 1100], 3)
            self.most_elements = 20_000
        self.batches = rng.sample(sorted({1, 2, 3, 7, *(n for n in self.sizes if n <= 33)}), 2)
        if self.chance(0.06):
            self.sizes.append(0)
        if self.chance(0.06):
            self.batches[1] = 0
        # Each graph favours some actions, which gives long runs of them.
        self.actions = {act: weight * rng.choice([0.2, 1, 4]) for act, weight in actions.items()}
        self.feeds = {}
        self.variables = []
        # Ops to run once when the variables have their values, and once at the end.
        self.preparations, self.releases = [], []
        self.scopes = [Scope([])]
        # While ops are made for differentiating, a list of the values to give gradients for.
        self.sources = None
        self._batch_size = None

    @property
    def scope(self):
        return self.scopes[-1]

    @property
    def differentiating(self):
        return self.sources is not None

    def chance(self, probability):
        return self.rng.random() < probability

    def act(self, count):
        for _ in range(count):
            (action,) = self.rng.choices(list(self.actions), list(self.actions.values()))
            action(self)

    @contextlib.contextmanager
    def nested(self, inherited=None, last_effect=None):
        scope = Scope(self.visible() if inherited is None else inherited, last_effect)
        self.scopes.append(scope)
        yield scope
        self.scopes.pop()

    @contextlib.contextmanager
    def outermost(self):
        with self.graph.as_default(), self.graph.control_dependencies(None):
            yield

    # Shapes

    def count(self, shape):
        """The most elements that it has in any call."""
        return math.prod(max(self.batches) if size is BATCH else size for size in shape)

    def may_be_empty(self, shape):
        return 0 in shape or (BATCH in shape and 0 in self.batches)

    def fits(self, shape):
        """Zeros count as ones, since a reduction can turn them into that."""
        if shape is None or len(shape) > 5:
            return False
        return self.count([1 if size == 0 else size for size in shape]) <= self.most_elements

    def new_shape(self, rank=None, batched=True):
        if rank is None:
            rank = self.rng.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 4])
        shape = [self.rng.choice(self.sizes) for _ in range(rank)]
        if shape and batched and self.chance(0.5):
            shape[0 if self.chance(0.8) else -1] = BATCH
        while not self.fits(shape):
            shape[self.rng.randrange(rank)] = self.rng.choice([1, 2, 3])
        return tuple(shape)

    def broadcastable_to(self, shape):
        kept = shape[self.rng.randint(0, len(shape)) :] if self.chance(0.5) else shape
        return tuple(1 if self.chance(0.35) else size for size in kept)

    def batch_size(self):
        if self._batch_size is None:
            rows = self.feed(Distribution((BATCH,), tf.int32, 0, 1))
            with self.outermost():
                self._batch_size = tf.shape(rows)[0]
        return self._batch_size

    def sizes_of(self, shape):
        """The shape as a tensor."""
        if BATCH not in shape:
            return tf.constant(shape, tf.int32)
        return tf.stack([self.batch_size() if size is BATCH else size for size in shape])

    # Values

    def visible(self):
        return self.scope.inherited + self.scope.made

    def keep(self, value):
        value.tensor.set_shape(value.shape)
        self.scope.made.append(value)
        return value

    def add(self, tensor, shape, magnitude, exact=False):
        exact = (exact and magnitude < 2**16) or not tensor.dtype.is_floating
        return self.keep(Value(tensor, tuple(shape), magnitude, exact))

    def observe(self, tensor, magnitude):
        self.scope.observed.append(Value(tensor, tuple(tensor.shape), magnitude, False))

    def scalar(self, number, dtype=None):
        return tf.constant(number, dtype or self.real)

    def scaled_down(self, value, limit):
        if value.magnitude <= limit:
            return value
        factor = 1 / power_of_two_above(value.magnitude / limit)
        scaled = raw.Mul(x=value.tensor, y=self.scalar(factor))
        return self.add(scaled, value.shape, value.magnitude * factor)

    def tamed(self, value):
        if value.dtype.is_floating:
            return self.scaled_down(value, LARGEST_FLOAT)
        if value.magnitude > LARGEST_INTEGER:
            return self.add(value.tensor % 17, value.shape, 17)
        return value

    def find(self, accepts):
        """A value that is there already, mostly the latest, or None."""
        found = [value for value in self.visible() if accepts(value)]
        if not found:
            return None
        return self.tamed(found[-1] if self.chance(0.6) else self.rng.choice(found))

    def pick(self, dtype=None, rank=None):
        dtype = dtype or self.real
        found = self.find(lambda value: value.dtype == dtype and rank in (None, value.rank))
        return found if found and self.chance(0.9) else self.source(self.new_shape(rank), dtype)

    def any_dtype(self):
        return self.rng.choices([self.real, tf.int32, tf.bool], [8, 1, 1])[0]

    def operand(self, shape, dtype=None):
        dtype = dtype or self.real
        found = self.chance(0.7) and self.find(lambda v: (v.shape, v.dtype) == (shape, dtype))
        return found or self.source(shape, dtype)

    def partner(self, shape, dtype=None, exact=False):
        """A value that broadcasts with that shape. Either side may be stretched."""
        dtype = dtype or self.real

        def accepts(value):
            if exact and not (value.exact and value.magnitude <= LARGEST_FLOAT):
                return False
            return value.dtype == dtype and self.fits(broadcast(shape, value.shape))

        if self.chance(0.5) and (found := [v for v in self.visible() if accepts(v)]):
            return self.tamed(self.rng.choice(found))
        wider = tuple(self.rng.choice(self.sizes) if size == 1 else size for size in shape)
        if self.chance(0.15):
            wider = (self.rng.choice(self.sizes), *wider)
        other = self.broadcastable_to(wider if self.fits(wider) else shape)
        return self.source(other, dtype, exact=exact or None)

    # Where values come from

    def feed(self, contents, hide_shape=False):
        with self.outermost():
            fed = tf.compat.v1.placeholder(contents.dtype, None if hide_shape else contents.shape)
        self.feeds[fed] = contents
        return fed

    def new_variable(self, contents, read_only):
        name = f"variable{len(self.variables)}"
        attrs = {"dtype": contents.dtype, "shape": contents.shape, "shared_name": name}
        with self.outermost():
            handles = [raw.VarHandleOp(**attrs, name=name) for _ in range(2)]
        self.variables.append(Variable(handles, contents, read_only))
        return self.variables[-1]

    def handle(self, variable):
        return variable.handles[self.chance(0.25)]

    def after_last_effect(self):
        last = self.scope.last_effect
        return tf.control_dependencies([] if last is None else [last])

    def effect(self, op, **arguments):
        """TensorFlow orders effects only by edges, so each gets one from the effect before."""
        with self.after_last_effect():
            self.scope.last_effect = op(**arguments)
        return self.scope.last_effect

    def access(self, variable, op, **arguments):
        """Runs an op that reads it."""
        arguments |= {"resource": self.handle(variable), "dtype": variable.contents.dtype}
        return op(**arguments) if variable.read_only else self.effect(op, **arguments)

    def read(self, variable):
        contents = variable.contents
        exact = variable.read_only and contents.grain == GRAIN
        tensor = self.access(variable, raw.ReadVariableOp)
        return self.add(tensor, contents.shape, contents.magnitude, exact)

    def draw(self, contents):
        """A new feed, constant or variable."""
        kind = self.rng.choice(["feed", "feed", "constant", "read only", "read only", "written"])
        if kind == "feed" or BATCH in contents.shape:
            tensor = tf.identity(self.feed(contents))
        elif kind == "constant":
            tensor = tf.constant(contents.draw(self.numbers))
        else:
            # A write could take an element out of its range, unless that is symmetric.
            may_write = contents.dtype.is_floating and contents.low == -contents.high
            written = kind == "written" and may_write and not contents.grain
            variable = self.new_variable(contents, not written or self.differentiating)
            return self._watch(self.read(variable))
        exact = contents.grain == GRAIN
        return self._watch(self.add(tensor, contents.shape, contents.magnitude, exact))

    def _watch(self, value):
        if self.differentiating and value.dtype.is_floating:
            self.sources.append(value)
        return value

    def usual_contents(self, shape, dtype, exact=False):
        if dtype.is_floating:
            return Distribution(shape, dtype, -2, 2, GRAIN if exact else None)
        return Distribution(shape, dtype, *((0, 1) if dtype == tf.bool else (-9, 9)))

    def source(self, shape, dtype=None, exact=None):
        exact = self.chance(0.4) if exact is None else exact
        return self.draw(self.usual_contents(shape, dtype or self.real, exact))

    def integers(self, shape, low, high):
        """A tensor that no other op will pick."""
        with self.nested():
            return self.draw(Distribution(shape, tf.int32, low, high)).tensor
