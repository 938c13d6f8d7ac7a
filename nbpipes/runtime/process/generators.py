"""How to reach each library's global random generator. Adding one is one entry."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..errors import HandOverError
from ..manifest import Manifest, Step

MOST_POLARS_DRAWS = 200_000


@dataclass(frozen=True)
class Access:
    get: Callable[[], Any]
    put: Callable[[Any], object]
    owner: Any
    seeders: tuple[str, ...]  # the owner's functions that set the state


Reach = Callable[[Any], Access]  # given the module


def _by_name(owner: Any, get: str, put: str, seed: str) -> Access:
    return Access(getattr(owner, get), getattr(owner, put), owner, (seed, put))


def _numpy(module: Any) -> Access:
    get = partial(module.get_state, legacy=False)
    return Access(get, module.set_state, module, ("seed", "set_state", "set_bit_generator"))


def _tensorflow(eager: Any) -> Access:
    def get() -> object:
        context = eager.context_safe()
        return context and context._seed is not None and (context._seed, context._rng.getstate())

    def put(state: Any) -> None:
        context = eager.context()
        context._seed, context._rng = state[0], random.Random()
        context._rng.setstate(state[1])

    return Access(get, put, eager, ("set_global_seed",))


class _Polars:
    """Its state cannot be read. It is the seed, and how many draws it takes to come here again.

    Drawing them all again is slow, so only tasks that sample do it.
    """

    def __init__(self, polars: Any, draws_here: bool, draws_later: bool) -> None:
        self._polars, self._reseed = polars, polars.set_random_seed
        self._draws_here, self._draws_later = draws_here, draws_later
        self._state: tuple[int, int] | None = None
        polars.set_random_seed = self.set_random_seed

    def set_random_seed(self, seed: int) -> None:
        self._reseed(seed)
        self._state = seed, 0

    def get(self) -> tuple[int, int] | None:
        if self._state and self._draws_here and self._draws_later:
            following, seed = self._draw(), self._state[0]
            self._reseed(seed)
            draws = next((n for n in range(MOST_POLARS_DRAWS) if self._draw() == following), None)
            if draws is None:
                raise HandOverError(
                    "Polars' random state cannot be handed on after so many draws.\n"
                    "  Fix: give each call a `seed` of its own, in place of set_random_seed."
                )
            self.put((seed, draws))
        return self._state

    def put(self, state: tuple[int, int]) -> None:
        self.set_random_seed(state[0])
        self._state = state
        for _ in range(state[1] if self._draws_here else 0):
            self._draw()

    def _draw(self) -> object:
        return self._polars.Series(list(range(20))).shuffle().to_list()


def generators_for(manifest: Manifest, step: Step) -> dict[str, Reach]:
    """By the module whose import makes the generator."""

    def polars(module: Any) -> Access:
        later = (each for each in manifest.steps.values() if each.order > step.order)
        draws_later = bool(step.map) or any("polars" in each.uses for each in later)
        counter = _Polars(module, "polars" in step.uses, draws_later)
        return Access(counter.get, counter.put, module, ("set_random_seed",))

    return {
        "random": lambda m: _by_name(m, "getstate", "setstate", "seed"),
        "faker.generator": lambda m: _by_name(m.random, "getstate", "setstate", "seed"),
        "numpy.random": _numpy,
        "torch": lambda m: _by_name(m, "get_rng_state", "set_rng_state", "manual_seed"),
        "tensorflow.python.eager.context": _tensorflow,
        "polars": polars,
    }
