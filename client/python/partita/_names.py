"""Decides under which names variables and tables are stored."""

import contextlib
import itertools
import threading
import weakref
from collections.abc import Container, Iterator, Mapping, Sequence

from ._state import State


def unique(name: str, taken: Container[str]) -> str:
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
    return next(candidate for candidate in candidates if candidate not in taken)


class StoredNames:
    """Remembers the objects that a client has put in one container, so functions share them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Keyed by the id of the handle. The weak reference shows whether Python has reused that id.
        self._known: dict[int, tuple[weakref.ref[object], str]] = {}
        self._given: set[str] = set()

    @contextlib.contextmanager
    def assign(
        self, states: Sequence[State], scope: str, inherited: Mapping[str, str]
    ) -> Iterator[list[str]]:
        """Yields a stored name for each state, and forgets the new names if the block fails."""
        with self._lock:
            new = [state for state in states if self._recall(state) is None]
            taken = {name for state in states if (name := self._recall(state)) is not None}
            given_before = set(self._given)
            # States that inherit a name go first, so that no new state takes that name.
            for state in sorted(new, key=lambda state: state.name not in inherited):
                name = self._choose(state, scope, inherited, taken)
                self._known[id(state.handle)] = (weakref.ref(state.handle), name)
                self._given.add(name)
                taken.add(name)
            names = [self._known[id(state.handle)][1] for state in states]
        try:
            yield names
        except BaseException:
            with self._lock:
                for state in new:
                    del self._known[id(state.handle)]
                self._given -= set(names) - given_before
            raise

    def _recall(self, state: State) -> str | None:
        reference, name = self._known.get(id(state.handle), (None, None))
        return name if reference is not None and reference() is state.handle else None

    def _choose(
        self, state: State, scope: str, inherited: Mapping[str, str], taken: set[str]
    ) -> str:
        if state.is_constant:
            return state.name
        if state.name in inherited:
            return unique(inherited[state.name], taken)
        # A model's paths start with its name, which is often the scope as well.
        name = f"{scope}/{state.name.removeprefix(scope + '/')}" if scope else state.name
        # Two objects with the same default name are not the same variable, so keep them apart.
        return unique(name, taken if state.is_named else taken | self._given)
