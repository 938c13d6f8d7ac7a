"""Lets another attempt at a task start from the working files that the first one found."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from .store import RunStore


class Undo:
    def __init__(self, run: RunStore, key: str) -> None:
        self._work = run.local("work")
        self._folder = run.local("undo", key)
        self._journal = self._folder / "journal"
        self._writers: dict[str, str] = {}
        self._count = 0

    def keep(self, name: str) -> None:
        """Call it before a file or folder is first changed or created."""
        self._folder.mkdir(parents=True, exist_ok=True)
        source, copy = self._work / name, None
        if source.is_dir():
            return
        if source.exists():
            self._count += 1
            shutil.copy2(source, self._folder / (copy := str(self._count)))
        with open(self._journal, "a") as journal:
            print(json.dumps([name, copy, self._writers.get(name)]), file=journal)

    def restart(self, writers: dict[str, str]) -> None:
        """`writers` gives, for each file, the attempt above that wrote it last."""
        self._writers = writers
        self.roll_back(writers)

    def roll_back(self, writers: dict[str, str] | None = None) -> None:
        lines = self._journal.read_text().split("\n")[:-1] if self._journal.exists() else []
        for name, copy, writer in map(json.loads, reversed(lines)):
            # A task above that ran again has put its own, newer file there.
            if writers is None or writers.get(name) == writer:
                self._put_back(self._work / name, copy)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _put_back(self, target: Path, copy: str | None) -> None:
        if copy is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._folder / copy, target)
        elif target.is_dir():
            with suppress(OSError):  # another task has put files in it
                target.rmdir()
        else:
            target.unlink(missing_ok=True)
