"""Random graphs with state and control flow, each with a series of calls to make on it."""

import dataclasses

import tensorflow as tf

from . import arithmetic, control, indirect, products, state, views
from .builder import Builder, Distribution, raw

ACTIONS = arithmetic.ACTIONS | views.ACTIONS | products.ACTIONS | state.ACTIONS | control.ACTIONS
ACTIONS |= indirect.ACTIONS


@dataclasses.dataclass
class Call:
    purpose: str
    feed: dict
    # Each tensor to compare, with its rough magnitude.
    results: dict
    targets: list


@dataclasses.dataclass
class Scenario:
    graph: tf.Graph
    # The dtype that sets how much rounding there is.
    real: tf.DType
    calls: list


class Caller:
    """Makes the calls, once the graph itself is complete."""

    def __init__(self, b):
        self.b = b
        scope = b.scope
        also_used = [value for value in scope.made if b.chance(0.1)]
        fetched = scope.unused() + also_used + scope.observed
        self.results = {value.tensor: value.magnitude for value in fetched}
        with b.after_last_effect():
            self.done = tf.no_op("done")
        self.values, self.assignments, self.scatters = {}, [], []
        for variable in b.variables:
            self._add_accessors(variable.handles[0], variable.contents, state.has_rows(variable))

    def _add_accessors(self, handle, contents, has_rows):
        self.values[raw.ReadVariableOp(resource=handle, dtype=contents.dtype)] = contents.magnitude
        whole = tf.compat.v1.placeholder(contents.dtype, contents.shape)
        assignment = raw.AssignVariableOp(resource=handle, value=whole)
        self.assignments.append((assignment, {whole: contents}))
        if has_rows:
            index = tf.compat.v1.placeholder(tf.int32, (1,))
            row = tf.compat.v1.placeholder(contents.dtype)
            scatter = raw.ResourceScatterUpdate(resource=handle, indices=index, updates=row)
            feeds = {
                index: Distribution((1,), tf.int32, 0, contents.shape[0] - 1),
                row: dataclasses.replace(contents, shape=(1, *contents.shape[1:])),
            }
            self.scatters.append((scatter, feeds))

    def _draw(self, feeds, batch=None):
        return {fed: contents.draw(self.b.numbers, batch) for fed, contents in feeds.items()}

    def run(self, batch):
        feed = self._draw(self.b.feeds, batch)
        return Call(f"run with batch {batch}", feed, self.results, [self.done])

    def prepare(self, batch):
        return Call("prepare", self._draw(self.b.feeds, batch), {}, self.b.preparations)

    def write(self, purpose, writes, share):
        chosen = [write for write in writes if self.b.chance(share)]
        feed = {fed: x for _, feeds in chosen for fed, x in self._draw(feeds).items()}
        return Call(purpose, feed, {}, [op for op, _ in chosen])

    def read(self):
        return Call("read the variables", {}, self.values, [])


def generate(seed):
    with tf.Graph().as_default() as graph:
        b = Builder(seed, ACTIONS)
        b.act(b.rng.randint(3, 6) if b.is_large else b.rng.randint(4, 14))
        arithmetic.binary(b)
        caller = Caller(b)
    first, second = b.batches
    # A cache may wait to see a variable unchanged, so runs repeat before each change.
    calls = [
        caller.write("initialise", caller.assignments, 1),
        caller.prepare(first),
        *(caller.run(first) for _ in range(3)),
        caller.read(),
        caller.write("assign to some variables", caller.assignments, 0.5),
        caller.run(first),
        caller.run(second),
        caller.run(first),
        caller.write("change a row of some variables", caller.scatters, 0.5),
        caller.run(first),
        caller.run(second),
        caller.read(),
        Call("release", {}, {}, b.releases),
    ]
    return Scenario(graph, b.real, [call for call in calls if call.results or call.targets])
