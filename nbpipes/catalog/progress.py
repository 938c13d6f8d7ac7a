"""How a download reports to whoever waits for it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    label: str
    done: int  # bytes
    total: int | None = None


OnProgress = Callable[[Progress], None]
