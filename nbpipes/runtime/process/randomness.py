"""Global random generators. A seeded one is handed on; an unseeded one is fresh in every task."""

import functools
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

KIND = "random state of"


@dataclass(frozen=True)
class _Library:
    get: str
    put: str
    seed: str
    holder: str | None = None  # the module's attribute that has these methods, if it does not


_LIBRARIES = {
    "random": _Library("getstate", "setstate", "seed"),
    "faker.generator": _Library("getstate", "setstate", "seed", holder="random"),
    "numpy.random": _Library("get_state", "set_state", "seed"),
    "torch": _Library("get_rng_state", "set_rng_state", "manual_seed"),
}


class _Generator:
    def __init__(self, module: Any, library: _Library) -> None:
        module = getattr(module, library.holder) if library.holder else module
        self.get = getattr(module, library.get)
        self.put = getattr(module, library.put)
        self.is_seeded = False
        self.start()
        for name in (library.seed, library.put):
            setattr(module, name, self._noting_seeds(getattr(module, name)))

    def start(self) -> None:
        self.was_reseeded = False
        self._drew_first = False
        self._start = self._mark()

    @property
    def used_inherited_state(self) -> bool:
        return self._drew_first if self.was_reseeded else self._mark() != self._start

    def _mark(self) -> object:
        state = self.get()
        return state.tolist() if hasattr(state, "tolist") else pickle.dumps(state)

    def _noting_seeds(self, seed: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(seed)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            self._drew_first = self.used_inherited_state
            self.was_reseeded = True
            self.is_seeded = any(value is not None for value in (*args, *kwargs.values()))
            return seed(*args, **kwargs)

        return wrapper


class Randomness:
    def __init__(self) -> None:
        self._generators: dict[str, _Generator] = {}
        for name in _LIBRARIES.keys() & sys.modules.keys():
            self.watch(name)

    def watch(self, name: str) -> None:
        if name in _LIBRARIES and name not in self._generators:
            self._generators[name] = _Generator(sys.modules[name], _LIBRARIES[name])

    def restore(self, name: str, state: object) -> None:
        import_module(name)
        self.watch(name)
        generator = self._generators[name]
        generator.is_seeded = state is not None
        if state is not None:
            generator.put(state)

    def start(self) -> None:
        for generator in self._generators.values():
            generator.start()

    def changes(self) -> dict[str, object]:
        return {
            f"{KIND}:{name}": generator.get() if generator.is_seeded else None
            for name, generator in self._generators.items()
            if generator.was_reseeded or (generator.is_seeded and generator.used_inherited_state)
        }

    def used(self) -> dict[str, bool]:
        """The generators that it drew from as it found them, and whether they were seeded."""
        return {
            f"{KIND}:{name}": generator.is_seeded
            for name, generator in self._generators.items()
            if generator.used_inherited_state
        }
