"""The store's layout.

nbpipes-store.json                   the format version
DAG/RUN/run.json                     the run's id, dates, parameters and end
DAG/RUN/work/                        the working folder
DAG/RUN/notebooks/TASK.ipynb         executed notebooks
DAG/RUN/records/TASK                 what each task left
DAG/RUN/values/TASK/NONCE            its values
DAG/RUN/undo/TASK/                   working files as they were before it changed them
DAG/RUN/surprises/TASK               it changed something, so unordered tasks must look
"""

import json
import os
import re
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from .errors import StoreError
from .job import Job
from .manifest import Manifest
from .record import Chunk, Record, digest_of
from .storage import LocalStorage, RemoteStorage, Storage

FORMAT = 1
DEFAULT_KEEP_RUNS = 10
_MARKER = "nbpipes-store.json"


def safe_name(text: str) -> str:
    """One path segment that no other text shares, even where file names ignore case."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", text).lstrip(".")[:80]
    if plain and plain == text == text.lower():
        return plain
    return f"{plain}~{digest_of(text.encode(errors='surrogatepass'))[:10]}"


def default_store() -> str:
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return os.environ.get("NBPIPES_STORE") or f"{state}/nbpipes"


def open_store(location: str | None, options: dict[str, Any] | None = None) -> Storage:
    location = location or default_store()
    try:
        storage: Storage = (
            RemoteStorage(location, options or {})
            if "://" in location
            else LocalStorage(Path(location).expanduser().resolve())
        )
        marker = storage.read(_MARKER)
        if not marker:
            storage.write(_MARKER, marker := json.dumps({"format": FORMAT}).encode())
    except StoreError:
        raise
    except Exception as error:  # every file system has errors of its own
        raise StoreError(
            f"This machine cannot use the store {location}: {error}\n"
            "  Fix: name a store that every worker can write with `%pipeline --store URL`, and "
            "its credentials with `--store-connection`."
        ) from error
    if (found := json.loads(marker)["format"]) > FORMAT:
        raise StoreError(
            f"The store {location} has format {found}, and this version reads format {FORMAT}.\n"
            "  Fix: upgrade nbpipes and export again."
        )
    return storage


class RunStore:
    """One run's part of the store."""

    def __init__(self, storage: Storage, dag_id: str, run_id: str) -> None:
        self.storage = storage
        self.dag_id = dag_id
        self.run_id = run_id
        self._folder = f"{safe_name(dag_id)}/{safe_name(run_id)}"

    @classmethod
    def of(cls, job: Job, manifest: Manifest) -> "RunStore":
        storage = open_store(job.store or manifest.store, job.storage_options)
        return cls(storage, manifest.dag_id, job.context.run_id)

    @classmethod
    def all(cls, storage: Storage, dag_id: str) -> list[tuple["RunStore", dict[str, Any]]]:
        """The DAG's runs with their descriptions, newest first."""
        dag = safe_name(dag_id)
        files = storage.read_many(f"{dag}/{name}/run.json" for name in storage.names(dag))
        runs = sorted(map(json.loads, filter(None, files)), key=lambda run: -run["started"])
        return [(cls(storage, dag_id, run["run_id"]), run) for run in runs]

    def path(self, area: str, key: str | None = None) -> str:
        return f"{self._folder}/{area}" + ("" if key is None else f"/{safe_name(key)}")

    def local(self, area: str, key: str | None = None) -> Path:
        return Path(self.storage.locate(self.path(area, key)))

    def notebook_path(self, key: str) -> str:
        return f"{self.path('notebooks', key)}.ipynb"

    def read_records(self, keys: list[str]) -> dict[str, tuple[Record, str]]:
        """Those records that exist, each with its digest."""
        files = self.storage.read_many(self.path("records", key) for key in keys)
        return {
            key: (Record.decode(data), digest_of(data))
            for key, data in zip(keys, files, strict=True)
            if data
        }

    def value_reader(self) -> Callable[[Chunk], memoryview]:
        """Each reader gives memory of its own."""
        open_chunks = cache(self.storage.open_chunks)

        def read(chunk: Chunk) -> memoryview:
            try:
                return open_chunks(self.path(f"values/{chunk.file}"))(chunk)
            except FileNotFoundError:
                raise StoreError(
                    f"Values of run {self.run_id} are no longer in the store.\n"
                    "  Fix: clear the whole run, or start a new one. `%pipeline --keep-runs N` "
                    "keeps the values of more runs."
                ) from None

        return read

    def holds(self, chunk: Chunk, data: memoryview) -> bool:
        return self.storage.holds(self.path(f"values/{chunk.file}"), chunk, data)

    def description(self) -> dict[str, Any]:
        return dict(json.loads(self.storage.read(self.path("run.json")) or "{}"))

    def describe(self, **facts: Any) -> None:
        known = {"run_id": self.run_id, "started": time.time()} | self.description()
        self.storage.write(self.path("run.json"), json.dumps(known | facts).encode())

    def finish(self, succeeded: bool, keep_runs: int | None) -> None:
        """Note the end, and drop the values of all but the newest successful runs."""
        self.describe(state="success" if succeeded else "failed")
        runs = RunStore.all(self.storage, self.dag_id)
        successful = [(run, facts) for run, facts in runs if facts.get("state") == "success"]
        for run, facts in successful[DEFAULT_KEEP_RUNS if keep_runs is None else keep_runs :]:
            if not facts.get("pruned"):
                run.describe(pruned=True)
                for area in ("values", "undo"):
                    self.storage.remove(run.path(area))


def finish_run(job: Job, succeeded: bool) -> None:
    manifest = Manifest.load(job.export)
    RunStore.of(job, manifest).finish(succeeded, manifest.keep_runs)
