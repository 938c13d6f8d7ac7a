"""Order the steps that name the same file, folder or database."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from .steps import FileUse, Reason, Step
from .things import GAP

_URL = re.compile(r"[A-Za-z][\w+.-]*://")


def normalise(directory: str, path: str) -> str:
    path = re.sub(r"\*+", "*", path.replace(GAP, "*")).removeprefix("file://")
    if _URL.match(path) or path.startswith("~") or path == "*":
        return path
    return posixpath.normpath(posixpath.join(directory, path))


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def is_relative(path: str) -> bool:
    return not (is_url(path) or path.startswith(("/", "~")))


def may_overlap(one: str, other: str) -> bool:
    """Whether the two may be the same path, or one lie inside the other."""
    return any(
        _may_match(first, second)
        for first, second in ((one, other), (one + "/*", other), (one, other + "/*"))
    )


def _may_match(one: str, other: str) -> bool:
    if "*" not in one:
        one, other = other, one
    if "*" not in other:
        return re.fullmatch(".*".join(map(re.escape, one.split("*"))), other, re.S) is not None
    starts = sorted((path.partition("*")[0] for path in (one, other)), key=len)
    ends = sorted((path.rpartition("*")[2] for path in (one, other)), key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])


def folders_above(path: str) -> Iterator[str]:
    while (path := posixpath.dirname(path)).strip("/"):
        yield path


class _Users:
    """The steps that used each path. Only patterns need a search."""

    def __init__(self) -> None:
        self._exact: dict[str, int] = defaultdict(int)
        self._below: dict[str, int] = defaultdict(int)
        self._patterns: dict[str, int] = defaultdict(int)

    def add(self, path: str, step: Step) -> None:
        if "*" in path:
            self._patterns[path] |= step.bit
            return
        self._exact[path] |= step.bit
        for folder in folders_above(path):
            self._below[folder] |= step.bit

    def of(self, path: str) -> int:
        searched = self._patterns | self._exact if "*" in path else self._patterns
        steps = self._below.get(path, 0)
        for other, users in searched.items():
            if _conflict(path, other):
                steps |= users
        for other in (path, *folders_above(path)):
            steps |= self._exact.get(other, 0)
        return steps


def _conflict(one: str, other: str) -> bool:
    # What ends in a suffix is a file, so `*.png` is not taken for a folder with a CSV file in it.
    if _has_suffix(one) and _has_suffix(other):
        return _may_match(one, other)
    return may_overlap(one, other)


def _has_suffix(path: str) -> bool:
    suffix = posixpath.splitext(path)[1]
    return bool(suffix) and "*" not in suffix


def order_by_files(steps: list[Step]) -> None:
    readers, writers = _Users(), _Users()
    for step in steps:
        uses = {(use.path, use.mode): use for use in step.files}.values()
        for use in uses:
            _order(step, use, readers, writers)
        for use in uses:
            (readers if use.mode in ("read", "probe") else writers).add(use.path, step)


def _order(step: Step, use: FileUse, readers: _Users, writers: _Users) -> None:
    name = "a path that only the run knows" if use.path == "*" else use.path
    verb = {"read": "reads", "probe": "looks for", "mention": "names"}.get(use.mode, "writes")
    text = f"{{down}} {verb} {{subject}}, which {{up}} may"
    step.follow(writers.of(use.path), Reason(f"{text} write", name))
    if use.mode not in ("read", "probe"):
        step.follow(readers.of(use.path), Reason(f"{text} read first", name))
    if use.mode in ("write", "append") and use.path == "*":
        step.affect_outside("writes to a path that only the run knows")
    elif use.mode in ("write", "append") and not _is_in_working_folder(use.path):
        step.affect_outside(f"writes {use.path}")
    step.touches_outside = True
    step.reads_outside |= use.mode != "write" and not is_relative(use.path)


def _is_in_working_folder(path: str) -> bool:
    return is_relative(path) and not path.startswith("..")
