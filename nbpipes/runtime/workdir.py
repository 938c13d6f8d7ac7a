"""The folder in which a task's cells run."""

import fcntl
import filecmp
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .bridge import SCRATCH_VARIABLE
from .errors import HandOverError
from .lineage import Lineage
from .manifest import COPIED_FILES, Manifest
from .process.outside import signature
from .record import Chunk, Record, digest_of
from .store import RunStore, safe_name
from .undo import Undo


def _files_under(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (os.path.relpath(os.path.join(folder, name), root) for name in names)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    target.chmod(target.stat().st_mode | 0o200)  # the export may be read-only


def _lay_out(root: Path, manifest: Manifest) -> Path:
    for folder in (".", *manifest.folders):
        (root / manifest.notebook_folder / folder).mkdir(parents=True, exist_ok=True)
    return (root / manifest.notebook_folder).resolve()


def fill_shared_folder(
    run: RunStore, export: str, manifest: Manifest, apply: bool = True
) -> tuple[Path, list[str]]:
    """Bring the run's copies up to date with the export. Gives the folder, and what changed."""
    root, source = run.local("work"), Path(export, COPIED_FILES)
    with open(run.local("copied.json"), "a+") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        ledger.seek(0)
        copied: dict[str, str] = json.loads(ledger.read() or "{}")
        now = {name: signature(str(source / name)) for name in _files_under(source)}
        changed = [name for name, mark in now.items() if copied.get(name) != mark]
        changed = [
            name
            for name in changed
            if not (root / name).is_file() or not filecmp.cmp(source / name, root / name, False)
        ]
        gone = copied.keys() - now.keys()
        if not apply:
            return root, [*changed, *gone]
        for name in changed:
            _copy(source / name, root / name)
        for name in gone:
            (root / name).unlink(missing_ok=True)
        if now != copied:
            ledger.truncate(0)
            json.dump(now, ledger)
    return _lay_out(root, manifest), [*changed, *gone]


class Workdir:
    """`%pipeline --workdir`: the user's own folder, used as it is."""

    def __init__(self, root: Path | None, path: Path) -> None:
        # The folder that belongs to the run: above `path` if the notebook reaches into "..".
        self.root = root
        self.path = path

    def name_of(self, path: str) -> str:
        """The same in every task, wherever its folder is."""
        if self.root is None or not f"{path}/".startswith(f"{self.root}/"):
            return path
        return path[len(str(self.root)) + 1 :]

    def before_write(self, path: str) -> None:
        pass

    def ship(self, record: Record, key: str) -> None:
        """Make this task's files reach the tasks below."""


class SharedWorkdir(Workdir):
    """One folder for the run, in a local store."""

    def __init__(self, run: RunStore, export: str, manifest: Manifest, lineage: Lineage) -> None:
        super().__init__(run.local("work"), fill_shared_folder(run, export, manifest)[0])
        self._undo = Undo(run, lineage.key)
        self._undo.restart(lineage.file_writers())

    def before_write(self, path: str) -> None:
        if not os.path.isabs(name := self.name_of(path)):
            self._undo.keep(name)


class ShippedWorkdir(Workdir):
    """A folder for this task alone, whose files come and go through a remote store."""

    root: Path

    def __init__(self, run: RunStore, export: str, manifest: Manifest, lineage: Lineage) -> None:
        root = Path(
            tempfile.mkdtemp(prefix="nbpipes-", dir=os.environ.get(SCRATCH_VARIABLE))
        ).resolve()
        for name in _files_under(source := Path(export, COPIED_FILES)):
            _copy(source / name, root / name)
        super().__init__(root, _lay_out(root, manifest))
        self._run = run
        files = {n: c for record in lineage.records for n, c in record.shipped_files.items()}
        for name, chunk in files.items():
            self._receive(name, chunk)
        self._before = self._scan()

    def _receive(self, name: str, chunk: Chunk | None) -> None:
        target = self.root / name
        if chunk is None:
            shutil.rmtree(target, ignore_errors=True) if target.is_dir() else target.unlink(True)
        elif name.endswith("/"):
            target.mkdir(parents=True, exist_ok=True)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(self._run.storage.open_chunks(self._run.path(chunk.file))(chunk))

    def _scan(self) -> dict[str, str]:
        folders = (os.path.relpath(folder, self.root) for folder, _, _ in os.walk(self.root))
        found = {f"{folder}/": "" for folder in folders if "__pycache__" not in folder}
        return found | {name: signature(str(self.root / name)) for name in _files_under(self.root)}

    def ship(self, record: Record, key: str) -> None:
        now = self._scan()
        record.shipped_files |= dict.fromkeys(self._before.keys() - now.keys())
        for name in (name for name, mark in now.items() if self._before.get(name) != mark):
            if name.endswith("/"):
                record.shipped_files[name] = Chunk("", 0, 0)
                continue
            data = (self.root / name).read_bytes()
            place = f"files/{safe_name(key)}/{name}"
            self._run.storage.write(self._run.path(place), data)
            record.shipped_files[name] = Chunk(place, 0, len(data), digest_of(data))
            record.files_written[name] = now[name]


def open_workdir(run: RunStore, export: str, manifest: Manifest, lineage: Lineage) -> Workdir:
    if manifest.workdir is None:
        kind = ShippedWorkdir if run.storage.remote else SharedWorkdir
        return kind(run, export, manifest, lineage)
    path = Path(manifest.workdir).expanduser().resolve()
    if not path.is_dir():
        raise HandOverError(
            f"The working folder {path} does not exist on this machine.\n"
            "  Fix: create or mount it here, or change `%pipeline --workdir`."
        )
    return Workdir(None, path)
