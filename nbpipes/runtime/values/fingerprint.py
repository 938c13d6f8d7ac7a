"""Tells whether a task touched a value, by a digest of its structure."""

import hashlib
import pickle
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any, NoReturn

from . import cursors
from .kinds import Reducer, Reduction
from .pickler import BundlePickler, Surroundings


class Discard:
    def write(self, data: object) -> None:
        pass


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
            **dict.fromkeys(cursors.CURSORS, cursors.position),
        }

    def _by_arrow_identity(self, array: Any) -> Reduction:
        self.kept.append(array._pa_array)  # immutable, and kept so that its id stays its own
        return int, (id(array._pa_array),)


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, value: object) -> NoReturn:
        raise pickle.PicklingError


def plain_structure_of(values: list[object]) -> bytes | None:
    """Ten times faster, as no Python runs for each object. None unless all are builtin data."""
    digester = _Digester()
    try:
        _PlainPickler(digester, 5).dump(values)
    except (pickle.PicklingError, RecursionError):
        return None
    return digester.hash.digest()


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


def contents_of(value: object, around: Surroundings) -> bytes | None:
    """A digest of what a module's own object holds, or None if it cannot be looked into."""
    if plain := plain_structure_of([value]):
        return plain
    digester = _Digester()
    pickler = BundlePickler(digester, replace(around, owners={}), (), lambda _: True)
    pickler.met[id(value)] = value  # or it would be pickled as a mere reference
    try:
        pickler.dump(value)
    except Exception:
        return None
    return digester.hash.digest()
