"""Airflow's trigger rules, for local runs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .report import State


class _Counts(NamedTuple):
    success: int
    failed: int
    skipped: int


# Whether the task runs. It always does under all_done and always.
_RULES: dict[str, Callable[[_Counts], object]] = {
    "all_success": lambda n: not n.failed and not n.skipped,
    "all_failed": lambda n: not n.success and not n.skipped,
    "all_skipped": lambda n: not n.success and not n.failed,
    "one_success": lambda n: n.success,
    "one_failed": lambda n: n.failed,
    "one_done": lambda n: n.success or n.failed,
    "none_failed": lambda n: not n.failed,
    "none_failed_min_one_success": lambda n: n.success and not n.failed,
    "none_skipped": lambda n: not n.skipped,
}


def held_back(rule: str, upstream: Sequence[State]) -> State | None:
    """The state of a task that does not run after its upstream tasks ended so, or else None."""
    success, skipped = upstream.count("success"), upstream.count("skipped")
    counts = _Counts(success, len(upstream) - success - skipped, skipped)
    if not upstream or rule not in _RULES or _RULES[rule](counts):
        return None
    expects_failure = rule in ("all_failed", "all_skipped", "one_failed", "none_skipped")
    return "upstream_failed" if counts.failed and not expects_failure else "skipped"
