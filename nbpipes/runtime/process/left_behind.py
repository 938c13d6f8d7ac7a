"""Stops a task that looks for a file which Run All would find, but which was not copied."""

import functools
import os
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from ..errors import HandOverError


class LeftBehind:
    def __init__(self, names: dict[str, bool], folder: str) -> None:
        """`names` start at `folder`, and say whether a listing of everything needs them."""
        self._needed = {os.path.join(folder, name): needed for name, needed in names.items()}
        self._folder = folder
        self._missed: str | None = None

    def watch_probes(self) -> None:
        """`exists` and its kin raise no audit event."""
        plain = os.stat

        @functools.wraps(plain)
        def stat(path: Any, **options: Any) -> os.stat_result:
            try:
                return plain(path, **options)
            except FileNotFoundError:
                if options.get("dir_fd") is None:
                    self.check_path(os.path.abspath(os.fsdecode(path)))
                raise

        if self._needed:
            os.stat = stat
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                able.add(stat)

    def check_path(self, path: str) -> None:
        while self._needed and path.startswith(f"{self._folder}/"):
            if path in self._needed:
                self._miss(path)
            path = os.path.dirname(path)

    def check_listing(self, folder: str, patterns: Collection[str]) -> None:
        self.check_path(folder)
        for path, is_needed in self._needed.items():
            parent, name = os.path.split(path)
            matching = (each for each in patterns if fnmatchcase(name, each))
            if parent == folder and any(is_needed or each != "*" for each in matching):
                self._miss(path)

    def refuse_if_missed(self) -> None:
        """Also at the task's end, as a cell may have caught the error."""
        if name := self._missed:
            raise HandOverError(
                f"The task looks for files where Run All would find {name}, which was not copied."
                f"\n  Fix: name the files that it needs with `--include` in %pipeline, or work "
                "in place with `--workdir`."
            )

    def _miss(self, path: str) -> None:
        if not os.path.lexists(path):  # the run may have made it since
            self._missed = os.path.relpath(path, self._folder)
            self.refuse_if_missed()
