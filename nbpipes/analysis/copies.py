"""Decide which files travel with the export."""

import glob
import posixpath
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import chain, islice
from pathlib import Path

from ..model import Problem, Settings
from .files import folders_above, is_relative, may_overlap
from .library import listed
from .steps import FileUse, Step

MOST_FILES = 50_000


class Copies:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder
        self._settings = settings
        self._included: set[str] = set()
        self._reported: set[tuple[str, str]] = set()
        self._seen: set[tuple[str, str]] = set()  # paths and modes
        self._read: set[str] = set()  # before the notebook wrote them
        self._created_patterns: list[str] = []
        self.files: dict[str, Path] = {}
        self.folders: set[str] = set()
        self.problems: list[Problem] = []

    def add_included(self) -> None:
        for pattern in filter(is_relative, self._settings.include):
            literal = (self._folder / pattern).exists()
            found = list(self._files(glob.escape(pattern) if literal else pattern))
            # A wide pattern does not count as asking for the credentials that it sweeps up.
            asked = _is_credential(pattern)
            self._included.update(path for path in found if asked or not _is_credential(path))
        if not self._settings.workdir:
            self._add(self._included)

    def add_modules(self, paths: Iterable[str]) -> None:
        """A package is copied with its data, since its code may load any of it."""
        for path in filter(is_relative, paths):
            if path.endswith("/__init__.py"):
                package = self._files(glob.escape(posixpath.dirname(path)))
                self._add(each for each in package if not _is_credential(each))
            elif path.endswith(".py"):
                self._add([path])

    def add_used(self, steps: list[Step]) -> None:
        if self._settings.workdir:
            return
        for step in steps:
            self._add(step.task.files if step.task else ())
            for use in step.files:
                if is_relative(use.path) and (use.path, use.mode) not in self._seen:
                    self._seen.add((use.path, use.mode))
                    if use.mode in ("write", "append"):
                        self._note_write(step, use)
                    elif not self._is_created(use.path):
                        self._add_read(step, use)

    def _note_write(self, step: Step, use: FileUse) -> None:
        self._keep_folders(use.path)
        if use.path in self._read and use.sure:
            self._rewritten(step, use)
        if use.mode == "write" and "*" in use.path and _is_specific(use.path):
            self._created_patterns.append(use.path)

    def _is_created(self, path: str) -> bool:
        """Whether the notebook has written this by now, so that a file of that name is stale."""
        patterns = (pattern for pattern in self._created_patterns if _is_narrow(pattern, path))
        return (path, "write") in self._seen or any(may_overlap(path, each) for each in patterns)

    def _add_read(self, step: Step, use: FileUse) -> None:
        if use.mode == "read" and use.sure:
            self._read.add(use.path)
        is_folder = (self._folder / use.path).is_dir()
        if use.mode == "probe" and is_folder:
            self.folders.add(use.path)
            return
        if not _is_specific(use.path):
            return  # it could be anything, and the whole folder is too much to take unasked
        pattern = "*".join(map(glob.escape, use.path.split("*")))
        found = list(self._files(pattern)) or list(self._files(use.path.replace("*/*", "**/*")))
        wanted = [
            path for path in found if not self._is_created(path) and path not in self._included
        ]
        for path in wanted:
            if _is_credential(path):
                cause = f"{path} looks like a credential file, so it is not copied."
                fix = f"Use nbpipes.secret(), or copy it anyway with --include {path}."
                self._report("credential-file", path, cause, fix, step, use, is_error=False)
                continue
            self._add([path])
            is_data = use.mode == "read" and not path.endswith((".py", ".ipynb"))
            if is_data and (self._settings.schedule or self._settings.on_assets):
                cause = f"This scheduled pipeline reads {use.path}, and a copy of it goes stale."
                fix = (
                    f"Add --include {use.path} to %pipeline to freeze it, "
                    "or --workdir PATH to read it live."
                )
                self._report("scheduled-read", use.path, cause, fix, step, use)
        if use.path in self._read and use.path in self.files and (use.path, "append") in self._seen:
            self._rewritten(step, use)

    def _rewritten(self, step: Step, use: FileUse) -> None:
        scheduled = bool(self._settings.schedule or self._settings.on_assets)
        frozen = use.path in self._included or use.path not in self.files
        cause = (
            f"{use.path} is both read and rewritten, but each run has a working folder of its "
            "own, so the next run would not see the change."
        )
        fix = "Add --workdir PATH to %pipeline to work in place, or write to another file."
        self._report("state-file", use.path, cause, fix, step, use, scheduled or not frozen)

    def _report(
        self,
        code: str,
        path: str,
        cause: str,
        fix: str,
        step: Step,
        use: FileUse,
        is_error: bool = True,
    ) -> None:
        if (code, path) not in self._reported:
            self._reported.add((code, path))
            self.problems.append(step.problem(code, cause, fix, use.place, is_error))

    def _keep_folders(self, path: str) -> None:
        for folder in folders_above(path):
            if folder.strip("./") and (self._folder / folder).is_dir():
                self.folders.add(folder)

    def _add(self, paths: Iterable[str]) -> None:
        self.files.update((path, self._folder / path) for path in paths)

    def _files(self, pattern: str) -> list[str]:
        """The files that a pattern matches, and those in the folders that it matches."""
        found = list(islice(self._walk(pattern), MOST_FILES + 1))
        if len(found) <= MOST_FILES:
            return sorted(found)
        cause = f"{pattern} holds more than {MOST_FILES:,} files, which is too many to copy."
        fix = "Add --workdir PATH to %pipeline to read them in place."
        self.problems.append(Problem("too-many-files", cause, fix, self._settings.cell))
        return found[:1]

    def _walk(self, pattern: str) -> Iterator[str]:
        for match in glob.iglob(pattern, root_dir=self._folder, recursive=True):
            inside = (self._folder / match).rglob("*") if (self._folder / match).is_dir() else ()
            below = (f"{match}/{path.relative_to(self._folder / match)}" for path in inside)
            for path in map(posixpath.normpath, chain([match], below)):
                is_clutter = not listed("never_copied").isdisjoint(path.split("/"))
                if not is_clutter and (self._folder / path).is_file():
                    yield path


def _is_specific(path: str) -> bool:
    return any(character.isalnum() for character in path)


def _is_narrow(pattern: str, path: str) -> bool:
    """Writing `*.csv` says too little to rule out that `sales.csv` is an input."""
    return pattern == path or _is_specific(posixpath.splitext(posixpath.basename(pattern))[0])


def _is_credential(path: str) -> bool:
    *folders, name = path.lower().split("/")
    parts = [name, *(folder for folder in folders if folder.startswith("."))]
    return not name.endswith(".py") and any(
        fnmatchcase(part, pattern) for part in parts for pattern in listed("credential_files")
    )
