"""Tells whether a task changed a value: quickly by its structure, or closely by its meaning."""

import hashlib
import pickle
import sys
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from typing import Any

from . import arrays
from .kinds import Reducer, Reduction, from_notebook
from .pickler import BundlePickler, Surroundings

# Attributes that libraries fill in when a value is only read, besides any with "cache" in the name.
_BOOKKEEPING = frozenset({"_has_canonical_format", "_has_sorted_indices", "_data_in_cache"})


class _Digester:
    def __init__(self) -> None:
        self.hash = hashlib.sha1(usedforsecurity=False)
        self.write = self.hash.update


class _StructurePickler(BundlePickler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.kept: list[object] = []

    def reducers(self) -> dict[str, Reducer]:
        return super().reducers() | {
            "pandas.ArrowExtensionArray": self._by_arrow_identity,
            "sqlite3.Cursor": _by_cursor_position,
        }

    def _by_arrow_identity(self, array: Any) -> Reduction:
        self.kept.append(array._pa_array)  # immutable, and kept so that its id stays its own
        return int, (id(array._pa_array),)


def _by_cursor_position(cursor: Any) -> Reduction:
    # Its rows cannot be looked at without using them up, so any cursor in use counts as changed.
    return tuple, ((cursor.connection, cursor.description and pickle.PickleBuffer(_fresh())),)


def _fresh() -> bytes:
    import os

    return os.urandom(8)


def structure_of(
    values: list[object],
    around: Surroundings,
    own_ids: Container[str],
    is_as_stored: Callable[[memoryview], bool],
) -> tuple[bytes, list[object]]:
    """A digest that any change alters, and objects to keep alive for as long as it is used."""
    digester = _Digester()

    def on_buffer(buffer: pickle.PickleBuffer) -> bool:
        if not is_as_stored(buffer.raw()):
            digester.write(buffer.raw())
        return False

    pickler = _StructurePickler(digester, around, own_ids, on_buffer)
    pickler.dump(values)
    return digester.hash.digest(), pickler.kept


class Meanings:
    """Digests that ignore how a frame is laid out and what a library has cached."""

    def __init__(self, around: Surroundings, own_ids: Iterable[str]) -> None:
        self._around = around
        self._own_ids = set(own_ids)
        self._contents: dict[int, tuple[object, bytes]] = {}

    def of(self, value: object) -> bytes:
        digester = _Digester()
        pickler = _MeaningPickler(digester, self._around, self._own_ids, lambda _: True)
        pickler.contents = self._contents
        pickler.dump(value)
        return digester.hash.digest()


class _MeaningPickler(BundlePickler):
    contents: dict[int, tuple[object, bytes]]

    def reducers(self) -> dict[str, Reducer]:
        return {
            "builtins.object": _without_caches,
            "numpy.ndarray": self._by_content,
            "pandas.NDFrame": _by_columns,
            "sqlite3.Cursor": _by_cursor_position,
        }

    def _by_content(self, array: Any) -> Reduction | None:
        numpy = sys.modules["numpy"]
        if type(array) is not numpy.ndarray:
            return None
        if id(array) not in self.contents:
            reduction = arrays.reduce_array(numpy.array(array, order="C"), whole_text=True)
            if reduction is None:
                return None
            self.contents[id(array)] = (array, hashlib.sha1(reduction[1][0]).digest())
        facts = (array.shape, str(array.dtype), self.contents[id(array)][1])
        return str, (repr(facts),)


def _by_columns(frame: Any) -> Reduction:
    columns = [frame.iloc[:, i] for i in range(frame.shape[1])] if frame.ndim == 2 else [frame]
    values = [column._values for column in columns]
    return tuple, ((type(frame), frame.axes, frame.attrs, getattr(frame, "_name", None), values),)


def _without_caches(value: Any) -> Reduction | None:
    kind = type(value)
    if from_notebook(kind) or not hasattr(value, "__dict__") or isinstance(value, type(sys)):
        return None
    try:
        reduction = value.__reduce_ex__(5)
    except TypeError:  # cloudpickle may know it
        return None
    if isinstance(reduction, str) or len(reduction) < 3 or type(reduction[2]) is not dict:
        return None
    state = sorted((k, v) for k, v in reduction[2].items() if not _is_cache(kind, str(k)))
    return (*reduction[:2], state, *reduction[3:5])


def _is_cache(kind: type, name: str) -> bool:
    shadowed = type(next((vars(c)[name] for c in kind.__mro__ if name in vars(c)), None)).__name__
    is_private_cache = name.startswith("_") and "cache" in name
    return is_private_cache or name in _BOOKKEEPING or "cache" in shadowed.lower()


def contents_of(value: object, around: Surroundings) -> bytes | None:
    """A digest of what a module's own object holds, or None if it cannot be looked into."""
    digester = _Digester()
    pickler = BundlePickler(digester, replace(around, owners={}), (), lambda _: True)
    pickler.met[id(value)] = value  # or it would be pickled as a mere reference
    try:
        pickler.dump(value)
    except Exception:
        return None
    return digester.hash.digest()
