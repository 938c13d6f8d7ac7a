"""The export's files in a run's working folder."""

import fcntl
import filecmp
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .process.outside import signature
from .store import RunStore

LEDGER = "copied.json"  # for each file, its source's signature and its copy's mark


def mark_of(path: Path) -> str | None:
    """Unlike a signature, it survives moving the file and putting it back."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns}"
    return None


def files_under(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (os.path.relpath(os.path.join(folder, name), root) for name in names)


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    target.chmod(target.stat().st_mode | 0o200)  # the export may be read-only


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with open(path, "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def fresh_marks(run: RunStore) -> dict[str, str]:
    """The mark that each copy has as long as no task has changed it."""
    return {name: mark for name, (_, mark) in _read_ledger(run).items()}


def _read_ledger(run: RunStore) -> dict[str, Any]:
    return dict(json.loads(run.storage.read(run.path(LEDGER)) or "{}"))


def update_copies(run: RunStore, source: Path) -> None:
    """Bring the copies up to date with the export, but for those that a task has changed."""
    root = run.local("work")
    with locked(run.local("copied.lock")):
        before = _read_ledger(run)
        now = {name: signature(str(source / name)) for name in files_under(source)}
        ledger = dict(before)
        for name in now.keys() | before.keys():
            version, mark = before.get(name, (None, None))
            if version == now.get(name) or mark_of(target := root / name) != mark:
                continue
            if name not in now:
                target.unlink()
                del ledger[name]
                continue
            if mark is None or not filecmp.cmp(source / name, target, shallow=False):
                _replace(run, source / name, target)
            ledger[name] = [now[name], mark_of(target)]
        if ledger != before:
            run.storage.write(run.path(LEDGER), json.dumps(ledger).encode())


def _replace(run: RunStore, source: Path, target: Path) -> None:
    """Half a copy would pass for a file that a task had changed."""
    copy_file(source, draft := run.local("copied.part"))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(target)
