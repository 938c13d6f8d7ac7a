"""Decides which tasks of an earlier run still hold, and says why each other task runs."""

import ast
import json
import os
import shutil
import site
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..model import Plan, PlannedTask
from ..reading.python import parse_block
from ..runtime.manifest import Manifest
from ..runtime.process.outside import signature
from ..runtime.record import Record, digest_of, instance_key, salted
from ..runtime.store import RunStore
from ..runtime.undo import Undo
from ..runtime.workdir import fill_shared_folder

ENVIRONMENT_KEY = "environment variable:"


def task_facts(plan: Plan, params: Mapping[str, object]) -> dict[str, dict[str, str]]:
    """For each task, digests of what decides its result, by the reason to give if one differs."""
    values = {p.name: repr(params.get(p.name, p.default)) for p in plan.pipeline.parameters}
    packages = _digest(sys.prefix, [signature(folder) for folder in site.getsitepackages()])
    prelude = _digest([block.source for block in plan.prelude])
    base = Path(plan.pipeline.notebook.path.parent, plan.settings.workdir or "")
    facts = {}
    for task in plan.tasks:
        blocks = (*task.settings, *(replay.block for replay in task.replays), *task.task.blocks)
        used = {
            *task.takes,
            *task.may_take,
            *task.binds,
            *(n for r in task.replays for n in r.takes),
        }
        named = [path for block in blocks for path in _named_paths(plan, base, block.source)]
        facts[task.id] = {
            "its code changed": _digest([block.source for block in blocks], task.task.options),
            "the cells above the first task changed": prelude,
            "its parameters changed": _digest(
                [(n, v) for n, v in values.items() if used & {n, "*"}]
            ),
            "its links to other tasks changed": _digest(task.upstream, task.takes, task.gives),
            "the installed packages changed": packages,
            # Native libraries open files where the run cannot see it.
            "a file that it names changed": _digest([(path, signature(path)) for path in named]),
        }
    return facts


def _named_paths(plan: Plan, base: Path, source: str) -> Iterator[str]:
    if "'" not in source and '"' not in source:
        return
    for node in ast.walk(parse_block(source)):
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and len(text) < 1000 and ("." in text or "/" in text):
            if text in plan.files:
                yield str(plan.files[text])
            elif plan.settings.workdir or text.startswith(("/", "~")):
                path = os.path.join(base, os.path.expanduser(text))
                if text.strip("./") and os.path.exists(path):
                    yield path


def _digest(*facts: object) -> str:
    return digest_of(json.dumps(facts, default=repr).encode())[:16]


def copy_run(earlier: RunStore, run: RunStore) -> None:
    """Stored values never change, so the two runs can share them."""
    for area in ("records", "values", "notebooks", "undo", "surprises", "logs", "work"):
        if earlier.local(area).is_dir():
            copy = os.link if area == "values" else shutil.copy2
            shutil.copytree(earlier.local(area), run.local(area), True, copy_function=copy)
    if earlier.local("copied.json").exists():
        shutil.copy(earlier.local("copied.json"), run.local("copied.json"))


class Reuse:
    """Works on a run that holds an earlier run's results."""

    def __init__(self, plan: Plan, run: RunStore, export: str, earlier: dict[str, Any]) -> None:
        self._plan = plan
        self._run = run
        self._export = export
        self._earlier = earlier
        self._ended = {task["id"]: task["state"] for task in earlier["report"]["tasks"]}
        self._records = {task: self._read_records(task) for task in self._ended}

    def reasons_to_run(
        self, facts: dict[str, dict[str, str]], forced: Mapping[str, str], careful: bool
    ) -> dict[str, str]:
        """`careful` also doubts what a task read from outside. Clears what will run again."""
        manifest = Manifest.load(self._export)
        files = fill_shared_folder(self._run, self._export, manifest, apply=False)[1]
        reasons: dict[str, str] = {}
        for task in self._plan.tasks:
            own = forced.get(task.id) or next(self._doubts(task, facts[task.id], files), None)
            own = own or (next(self._outside_doubts(task), None) if careful else None)
            above = next((f"task {each} ran" for each in task.upstream if each in reasons), None)
            if reason := own or above:
                reasons[task.id] = reason
        current = {task.id for task in self._plan.tasks}
        for task_id in reversed(self._ended):
            if task_id in reasons or task_id not in current:
                self._clear(task_id)
        return reasons

    def _read_records(self, task: str) -> list[Record]:
        found = [record for record, _ in self._run.read_records([task]).values()]
        keys = [instance_key(task, index) for index in range((found and found[0].items) or 0)]
        return found + [record for record, _ in self._run.read_records(keys).values()]

    def _doubts(self, task: PlannedTask, facts: dict[str, str], files: list[str]) -> Iterator[str]:
        records = self._records.get(task.id, [])
        has_result = records or task.task.kind == "operator"
        if self._ended.get(task.id) not in ("success", "skipped") or not has_result:
            yield "it has no earlier result"
        if any(record.stopped is not None for record in records):
            yield "it stopped the run"
        before = self._earlier["facts"].get(task.id, {})
        yield from (reason for reason, digest in facts.items() if before.get(reason) != digest)
        for name in files:
            is_anyones = not any(
                _has_read(r, name) for each in self._records.values() for r in each
            )
            if is_anyones or any(_has_read(record, name) for record in records):
                yield f"the file {name} changed"

    def _outside_doubts(self, task: PlannedTask) -> Iterator[str]:
        if task.task.kind == "operator":
            return
        for record in self._records[task.id]:
            if record.unrepeatable:
                yield record.unrepeatable
            for path, mark in (*record.files_read.items(), *record.files_written.items()):
                if os.path.isabs(path) and signature(path) != mark:
                    yield f"the file {path} changed"
            yield from (f"it lists {path}" for path in record.folders_listed if os.path.isabs(path))
            for key, digest in record.state_read.items():
                name = key.removeprefix(ENVIRONMENT_KEY)
                if digest and digest != salted(record, os.environ.get(name)):
                    yield f"the environment variable {name} changed"
        if task.reads_outside or task.writes_outside:
            yield "it uses a database, the network, a program or the clock"

    def _clear(self, task: str) -> None:
        records = self._records[task]
        items = range(records[0].items or 0) if records else ()
        for key in (*(instance_key(task, index) for index in reversed(items)), task):
            Undo(self._run, key).roll_back()
            for area in ("records", "values", "surprises"):
                self._run.storage.remove(self._run.path(area, key))


def _has_read(record: Record, name: str) -> bool:
    return name in record.files_read or os.path.dirname(name) in record.folders_listed
