"""Calling a function on the state that was recorded for it."""

from __future__ import annotations

from collections.abc import Callable
from operator import is_
from types import ModuleType
from typing import Any

from atb_py._errors import graph_error
from atb_py._snapshot import holders
from atb_py._snapshot.contents import ArrayContents, bytes_of, earlier_arrays
from atb_py._snapshot.holders import Entries, Holder, NotCopyableError
from atb_py._snapshot.reach import Reach, Record

MAX_SAVED_ARRAY_BYTES = 1 << 20  # In all, for one function. The smallest arrays come first.
_NEAREST_OBJECTS = 256
_ABSENT = object()


class Snapshot:
    """A function, with what it could reach when this was made.

    Every call sees that state, and what earlier calls added to it: new entries, and values in place of None or False.
    So a table that the function builds on first use is built once, while a list that it pops from is whole again.
    """

    def __init__(self, function: Callable[..., Any], owner: str) -> None:
        self.function = function
        self._owner = owner
        self._is_kept = False
        # Most functions run only once, so the rest waits for keep. What a function uses up is seldom that far away.
        self._reach = Reach(function)
        self._reach.follow(_NEAREST_OBJECTS)

    def tests_for_none(self) -> bool:
        self._reach.follow()
        return self._reach.tests_for_none

    def arrays(self) -> list[Any]:
        """Return those that the function can reach from outside."""
        self._reach.follow()
        return [record.live for record in self._reach.arrays]

    def keep(self) -> None:
        """Prepare for later calls."""
        self._reach.follow()
        self._is_kept = True
        if self._reach.iterators:
            raise graph_error(
                f"{self._owner}: the function runs again for each shape, but reads the iterator "
                f"{self._reach.iterators[0]}, which the first run would use up; give it a list, or the values"
            )
        small = [record for record in self._reach.arrays if _size(record.live) <= MAX_SAVED_ARRAY_BYTES]
        room = MAX_SAVED_ARRAY_BYTES
        for record in sorted(small, key=lambda record: _size(record.live)):
            if (memory := bytes_of(record.live)) is not None and memory.size <= room:
                record.contents = ArrayContents(record.live, memory)
                room -= memory.size

    def __call__(self, *arguments: Any) -> Any:
        self._take_later_definitions()
        outer = earlier_arrays.get([])
        token = earlier_arrays.set(list(outer))
        try:
            copies = _Copies(self._reach, self._owner)
            function = copies.restore(self.function)
            copies.fill()
            watched = copies.watch()
            try:
                return function(*arguments)
            except (NameError, AttributeError) as error:
                if function is self.function:
                    raise
                raise graph_error(
                    f"{self._owner}: {error}. The function sees variables and attributes as they were when the graph "
                    "was made, so set them before that"
                ) from error
            finally:
                self._adopt_additions(watched, copies)
        finally:
            earlier_arrays.reset(token)

    def _take_later_definitions(self) -> None:
        """A function may call a helper that is defined below it, or its own graph."""
        for record in list(self._reach.records.values()):
            for holder in record.holders:
                if type(holder) in (holders.Cell, holders.Globals):
                    for name, value in holder.read().items():
                        if name not in holder.entries and (callable(value) or isinstance(value, ModuleType)):
                            self._adopt(holder, name, value)

    def _adopt_additions(self, watched: list[tuple[Holder, Holder, Entries]], copies: _Copies) -> None:
        for holder, used, before in watched:
            after = used.read()
            if _are_same(after, before):
                continue
            if type(holder) is holders.Elements:
                is_extended = all(after.get(index, _ABSENT) is value for index, value in before.items())
                added = [index for index in after if index not in before] if is_extended else []
            else:
                unset = (_ABSENT, None, False)
                added = [
                    key
                    for key, value in after.items()
                    if (old := before.get(key, _ABSENT)) is not value and any(old is each for each in unset)
                ]
            for key in added:
                value = copies.original_of(after[key])
                self._adopt(holder, key, value)
                if used.live is not holder.live:
                    holder.put(holder.live, key, value)

    def _adopt(self, holder: Holder, key: Any, value: Any) -> None:
        holder.entries = holder.entries | {key: value}  # Another thread may be reading the old ones.
        self._reach.queue([value], str(key), id(holder.live))
        if self._is_kept:
            self._reach.follow()


def _size(array: Any) -> float:
    return getattr(array, "nbytes", float("inf")) if getattr(array, "is_sparse", False) is False else float("inf")


def _are_same(now: Entries, then: Entries) -> bool:
    """A quick test, by identity: comparing the values themselves would run the user's code, and fail on arrays."""
    return len(now) == len(then) and all(map(is_, now.values(), then.values())) and all(map(is_, now, then))


def _differences(holder: Holder) -> list[Any]:
    now, then = holder.read(), holder.entries
    if _are_same(now, then):
        return []
    return [key for key in now.keys() | then.keys() if now.get(key, _ABSENT) is not then.get(key, _ABSENT)]


class _Copies:
    """For one call: copies of the objects that have changed, and of those that lead to them."""

    def __init__(self, reach: Reach, owner: str) -> None:
        self._reach, self._owner = reach, owner
        self._records = dict(reach.records)
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}
        self._unfilled: list[Record] = []
        self._causes: dict[int, str] = {}  # For each object that needs a copy, the name of something that changed.
        for key, record in self._records.items():
            if (cause := self._change_in(record)) is not None:
                self._spread(key, cause)

    @staticmethod
    def _change_in(record: Record) -> str | None:
        if record.contents is not None and record.contents.has_changed():
            return record.name
        for holder in record.holders:
            if changed := _differences(holder):
                is_container = type(holder) in (holders.Items, holders.Elements, holders.Members)
                return record.name if is_container else str(changed[0])
        return None

    def _spread(self, key: int, cause: str) -> None:
        pending = [key]
        while pending:
            key = pending.pop()
            if key in self._records and key not in self._causes:
                self._causes[key] = cause
                pending += self._records[key].referrers

    def restore(self, value: Any) -> Any:
        """Return the object that stands for this one's earlier state. ``fill`` completes it."""
        key = id(value)
        if key not in self._causes:
            return value
        if key not in self._copies:
            made = self._make(self._records[key])
            self._copies.setdefault(key, made)
            self._originals[id(self._copies[key])] = value
        return self._copies[key]

    def _make(self, record: Record) -> Any:
        if record.contents is not None:
            return record.contents.earlier()
        if record.parts is not None:
            return record.parts.build(*map(self.restore, record.parts.values))
        try:
            empty = holders.empty_copy(record.live, self.restore)
        except NotCopyableError:
            kind = record.live if isinstance(record.live, type) else type(record.live)
            if not self._reach.is_users(kind.__module__):
                return record.live  # Such as a progress bar, which changes all the time.
            cause = self._causes[id(record.live)]
            raise graph_error(
                f"{self._owner}: {cause} has changed since the graph was made, and the function reaches it through "
                f"{kind.__name__}, which cannot be copied; read it into a variable before making the graph"
            ) from None
        self._unfilled.append(record)
        return empty

    def fill(self) -> None:
        """Fill the copies. Dictionaries and sets come last, since a key's hash may need its attributes."""
        hashed: list[tuple[Holder, Any]] = []
        while self._unfilled:
            record = self._unfilled.pop()
            for holder in record.holders:
                if type(holder) in (holders.Items, holders.Members):
                    for value in [*holder.entries, *holder.entries.values()]:
                        self.restore(value)
                    hashed.append((holder, self._copies[id(record.live)]))
                else:
                    holder.fill(self._copies[id(record.live)], self.restore)
        for holder, target in hashed:
            holder.fill(target, self.restore)

    def watch(self) -> list[tuple[Holder, Holder, Entries]]:
        """Return each holder, the one that the function will use in its place, and that one's entries."""
        watched = []
        for key, record in self._records.items():
            target = self._copies.get(key, record.live)
            for holder in record.holders:
                if target is record.live and key not in self._causes:
                    watched.append((holder, holder, holder.entries))
                else:
                    used = holder.for_copy(target)
                    watched.append((holder, used, used.read()))
        return watched

    def original_of(self, value: Any) -> Any:
        return self._originals.get(id(value), value)
