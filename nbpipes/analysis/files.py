"""Order the steps that name the same file, folder or database."""

import posixpath
import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import reduce
from itertools import chain
from operator import or_

from .steps import FileUse, Reason, Step
from .things import GAP, ROOT

_URL = re.compile(r"[A-Za-z][\w+.-]*://")
_MANY_USERS = 20
_READING = ("read", "reread", "probe", "list")
_VERBS = {"probe": "looks for", "list": "lists", "mention": "names"}


def normalise(directory: str, path: str) -> str:
    path = re.sub(r"\*+", "*", path.replace(GAP, "*")).removeprefix("file://")
    if _URL.match(path) or path.startswith("~") or path == "*":
        return path
    if path.startswith(ROOT):
        directory, path = "", f".{path.removeprefix(ROOT)}"
    return posixpath.normpath(posixpath.join(directory, path))


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def is_relative(path: str) -> bool:
    return not (is_url(path) or path.startswith(("/", "~")))


def _may_overlap(one: str, other: str) -> bool:
    """Whether the two may be the same path, or one lie inside the other."""
    return any(
        _may_match(first, second)
        for first, second in ((one, other), (one + "/*", other), (one, other + "/*"))
    )


def _may_match(one: str, other: str) -> bool:
    if "*" not in one:
        one, other = other, one
    if "*" not in one:
        return one == other
    if "*" not in other:
        return fnmatchcase(other, one.replace("[", "[[]").replace("?", "[?]"))
    starts = sorted((path.partition("*")[0] for path in (one, other)), key=len)
    ends = sorted((path.rpartition("*")[2] for path in (one, other)), key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])


def folders_above(path: str) -> Iterator[str]:
    while (path := posixpath.dirname(path)).strip("/"):
        yield path


class _Prefixes:
    """Paths by a text of theirs, to find those whose text and another agree while both last."""

    def __init__(self) -> None:
        self._paths: dict[str, list[str]] = {}
        self._texts: list[str] = []

    def add(self, text: str, path: str) -> None:
        if text not in self._paths:
            insort(self._texts, text)
        self._paths.setdefault(text, []).append(path)

    def agreeing(self, text: str) -> Iterator[str]:
        for length in range(len(text)):
            yield from self._paths.get(text[:length], ())
        for place in range(bisect_left(self._texts, text), len(self._texts)):
            if not self._texts[place].startswith(text):
                break
            yield from self._paths[self._texts[place]]


class Paths:
    """A set of paths and patterns that is quick to search."""

    def __init__(self) -> None:
        self._all: set[str] = set()
        self._starts, self._ends, self._folders = _Prefixes(), _Prefixes(), _Prefixes()

    def add(self, path: str) -> None:
        if path not in self._all:
            self._all.add(path)
            start, end = _fixed_parts(path)
            self._starts.add(start, path)
            if _has_suffix(path):
                self._ends.add(end, path)
            else:
                self._folders.add(start, path)

    def overlapping(self, path: str) -> Iterator[str]:
        start, end = _fixed_parts(path)
        candidates: Iterator[str] = self._starts.agreeing(start)
        if _has_suffix(path) and len(end) > len(start):
            candidates = chain(self._ends.agreeing(end), self._folders.agreeing(start))
        return (other for other in candidates if _conflict(path, other))


def _fixed_parts(path: str) -> tuple[str, str]:
    """What stands before the first `*`, and backwards what follows the last."""
    return path.partition("*")[0], path.rpartition("*")[2][::-1]


class _Users:
    """The steps that used each path."""

    def __init__(self) -> None:
        self._paths = Paths()
        self._steps: dict[str, int] = defaultdict(int)
        self._asked: dict[str, tuple[int, int]] = {}  # an answer, and how many uses it covers
        self._uses: list[tuple[str, int]] = []

    def add(self, path: str, step: Step) -> None:
        self._paths.add(path)
        self._steps[path] |= step.bit
        self._uses.append((path, step.index))

    def of(self, path: str) -> int:
        if path in self._asked:  # a folder that every task makes, or "*", is asked for many times
            steps, covered = self._asked[path]
            for other, index in self._uses[covered:]:
                steps |= _conflict(path, other) << index
        else:
            steps = reduce(or_, map(self._steps.__getitem__, self._paths.overlapping(path)), 0)
        if steps.bit_count() > _MANY_USERS:
            self._asked[path] = steps, len(self._uses)
        return steps


def _conflict(one: str, other: str) -> bool:
    # What ends in a suffix is a file, so `*.png` is not taken for a folder with a CSV file in it.
    if _has_suffix(one) and _has_suffix(other):
        return _may_match(one, other)
    return _may_overlap(one, other)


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
            (readers if use.mode in _READING else writers).add(use.path, step)


def _order(step: Step, use: FileUse, readers: _Users, writers: _Users) -> None:
    name = "a path that only the run knows" if use.path == "*" else use.path
    verb = _VERBS.get(use.mode, "reads" if use.mode in _READING else "writes")
    text = f"{{down}} {verb} {{subject}}, which {{up}} may"
    step.follow(writers.of(use.path), Reason(f"{text} write", name))
    if use.mode not in _READING:
        step.follow(readers.of(use.path), Reason(f"{text} read first", name))
    if use.mode in ("write", "append") and use.path == "*":
        step.affect_outside("writes to a path that only the run knows")
    elif use.mode in ("write", "append") and not _is_in_working_folder(use.path):
        step.affect_outside(f"writes {use.path}")
    step.touches_outside = True
    step.reads_outside |= use.mode != "write" and is_url(use.path)


def _is_in_working_folder(path: str) -> bool:
    return is_relative(path) and not path.startswith("..")
