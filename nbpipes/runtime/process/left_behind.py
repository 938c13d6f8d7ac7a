"""Stops a task that looks for a file which Run All would find, but which was not copied."""

import functools
import os
from collections.abc import Callable, Collection
from typing import Any, NoReturn

from ..errors import HandOverError
from ..manifest import name_digest


class LeftBehind:
    def __init__(self, entries: dict[str, list[str]], folder: str) -> None:
        self._entries = entries
        self._folder = folder
        self._probed: set[str] = set()
        self._missed: str | None = None

    def watch_probes(self, is_ours: Callable[[], bool]) -> None:
        """`exists` and its kin raise no audit event. A task may go on to make what it missed."""
        plain = os.stat

        @functools.wraps(plain)
        def stat(path: Any, **options: Any) -> os.stat_result:
            try:
                return plain(path, **options)
            except FileNotFoundError:
                if options.get("dir_fd") is None and not is_ours():
                    self._probed.add(os.path.abspath(os.fsdecode(path)))
                raise

        if self._entries:
            os.stat = stat
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                able.add(stat)

    def check_path(self, path: str) -> None:
        while self._entries and path.startswith(f"{self._folder}/"):
            name = os.path.relpath(path, self._folder)
            if name_digest(name) in self._entries and not os.path.lexists(path):
                self._miss(f"looks for {name}, which Run All finds")
            path = os.path.dirname(path)

    def check_listing(self, folder: str, patterns: Collection[str]) -> None:
        self.check_path(folder)
        if not (self._entries and os.path.isdir(folder)):
            return
        here = os.path.relpath(folder, self._folder)
        names = (os.path.normpath(os.path.join(here, name)) for name in os.listdir(folder))
        wanted = {os.path.splitext(pattern)[1] or "*" for pattern in patterns}
        for digest in sorted(self._entries.keys() - set(map(name_digest, names))):
            parent, *found_by = self._entries[digest]
            if parent == here and not wanted.isdisjoint(found_by):
                where = "the notebook's folder" if here == "." else here
                kind = f"a {found_by[0]} file" if found_by[0] else "more"
                self._miss(f"lists {where}, where Run All finds {kind}")

    def check_at_end(self) -> None:
        if self._missed:  # a cell caught the error
            self._miss(self._missed)
        for path in sorted(self._probed):
            self.check_path(path)

    def _miss(self, what: str) -> NoReturn:
        self._missed = what
        raise HandOverError(
            f"The task {what}. That was not copied.\n"
            "  Fix: name the files that it needs with `--include` in %pipeline, or work in place "
            "with `--workdir`."
        )
