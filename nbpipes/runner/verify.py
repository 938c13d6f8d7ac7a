"""Runs a notebook top to bottom and as a pipeline, each in a scratch copy, and compares."""

import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from ..analysis.files import is_relative, is_specific
from ..analysis.folder import Folder
from ..export.manifest import notebook_folder
from ..model import Cell, Plan
from ..runtime.executed import Secrets
from ..runtime.record import ENTROPY
from ..runtime.store import RunStore
from .comparing import Outputs, as_lines, really_differs
from .history import local_store
from .local import LocalRun, RunOptions
from .reference import run_top_to_bottom
from .report import RunReport
from .stage import refuse_missing_samples

MOST_PLAIN_RUNS = 4
# A cell with two equally likely outputs looks steady and different in 1 of 2**runs verifications.
MOST_RUNS_WITH_CHANCE = 10
LARGEST_COPY = 2 << 30  # bytes; from a larger folder, only what the export copies is copied
MOST_COPIED_FILES = 20_000
_DONE = ("success", "skipped")

Lines = dict[int, list[str]]
# Given a label, it shows a bar, and yields what takes the amount done and the total.
Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


@dataclass(frozen=True)
class Difference:
    cell: Cell
    notebook: list[str]
    pipeline: list[str]


@dataclass(frozen=True)
class Verdict:
    run: RunReport
    compared: int = 0
    differences: tuple[Difference, ...] = ()
    unstable: tuple[Cell, ...] = ()  # their output differs between any two runs


def verify(plan: Plan, say: Callable[[str], None], progress: Progress) -> Verdict:
    refuse_missing_samples(plan, {task.id for task in plan.tasks})
    say(
        "The notebook's code will run at least twice. Files beside it are copied first, but "
        "effects on anything else (databases, services, absolute paths) happen each time."
    )
    with tempfile.TemporaryDirectory(prefix="nbpipes-verify-", ignore_cleanup_errors=True) as temp:
        runs = _Runs(plan, Path(temp).resolve(), progress)
        references = [runs.plain()]
        report, first = runs.piped()
        if report.state != "success":
            return Verdict(report)
        pipelines = [first]

        def differing() -> list[int]:
            return [
                number
                for number in first
                if really_differs(
                    [r[number] for r in references], [p.get(number, []) for p in pipelines]
                )
            ]

        def varies(number: int) -> bool:
            return any(lines[number] != references[0][number] for lines in references)

        first_draw = _first_unseeded_cell(plan, report)
        while suspects := differing():
            follows_draw = first_draw is not None and first_draw <= suspects[0]
            may_be_chance = follows_draw or all(map(varies, suspects))
            if len(references) >= (MOST_RUNS_WITH_CHANCE if may_be_chance else MOST_PLAIN_RUNS):
                break
            say(f"Cell {suspects[0]} differs. Running again, to see whether it always varies.")
            references.append(runs.plain())
        if any(map(varies, suspects)):
            pipelines.append(runs.piped()[1])
            suspects = differing()
    cells = {cell.number: cell for cell in plan.pipeline.notebook.cells}
    differences = (Difference(cells[n], references[0][n], first[n]) for n in suspects)
    unstable = (cells[number] for number in first if varies(number) and number not in suspects)
    return Verdict(report, len(first), tuple(differences), tuple(unstable))


def _first_unseeded_cell(plan: Plan, report: RunReport) -> int | None:
    """Where the first task starts that drew from an unseeded global generator."""
    run = RunStore(local_store(plan), report.dag_id, report.run_id)
    keys = {task.id: [each.id for each in task.items or (task,)] for task in report.tasks}
    for planned in plan.tasks:
        records = run.read_records(keys.get(planned.id, [])).values()
        if any(record.unrepeatable == ENTROPY for record, _ in records):
            return planned.task.cell.number
    return None


class _Runs:
    def __init__(self, plan: Plan, scratch: Path, progress: Progress) -> None:
        self._plan = plan
        self._progress = progress
        self._scratch = scratch
        self._secrets = Secrets()
        self._home = plan.pipeline.notebook.path.resolve().parent

    def plain(self) -> Lines:
        folder = self._copy(self._home)
        with self._progress("Running it top to bottom") as move:
            outputs = run_top_to_bottom(self._plan, folder, self._secrets, move)
        return defaultdict(list, self._lines(outputs, str(folder)))

    def piped(self) -> tuple[RunReport, Lines]:
        plan = self._plan
        if workdir := plan.settings.workdir:
            copy = self._copy((self._home / Path(workdir).expanduser()).resolve())
            settings = replace(plan.settings, workdir=str(copy))
            plan = replace(plan, pipeline=replace(plan.pipeline, settings=settings))
        with self._progress("Running it as a pipeline") as move:
            report = LocalRun(plan, RunOptions(is_trial=True)).execute(
                lambda run: move(sum(t.state in _DONE for t in run.tasks), len(run.tasks))
            )
        outputs: Outputs = defaultdict(list)
        for task in (item for each in report.tasks for item in each.items or (each,)):
            for cell in (
                json.loads(Path(task.notebook).read_bytes())["cells"] if task.notebook else ()
            ):
                if origin := cell["metadata"].get("nbpipes"):
                    outputs[origin["cell"]] += cell["outputs"]
        for planned in plan.tasks:
            if planned.task.kind == "operator":
                outputs.pop(planned.task.cell.number, None)
            elif not (planned.task.call and planned.task.call.provider):
                for block in planned.task.blocks:  # Run All may have run what a stop left out
                    outputs.setdefault(block.cell.number, [])
        return report, self._lines(outputs, report.workdir or "")

    def _lines(self, outputs: Outputs, folder: str) -> Lines:
        sources = {cell.number: cell.source for cell in self._plan.pipeline.notebook.cells}
        return {
            number: as_lines(outputs[number], sources.get(number, ""), folder, self._secrets)
            for number in sorted(outputs)
        }

    def _read_in_place(self, source: Path) -> dict[str, Path]:
        """Under --workdir the export copies no data, and it may lie behind a link or above."""
        tasks = self._plan.tasks if self._plan.settings.workdir else ()
        paths = {path for task in tasks for path in task.reads_paths}
        found = map(Folder(source).matching, filter(is_specific, filter(is_relative, paths)))
        return {name: source / name for names in found for name in names}

    def _copy(self, source: Path) -> Path:
        files = dict(self._plan.files) | self._read_in_place(source) | _whole_folder(source)
        room = ["copy"] * max((name.split("/").count("..") for name in files), default=0)
        folder = Path(
            tempfile.mkdtemp(dir=self._scratch), *room, "copy", notebook_folder(self._plan)
        )
        for name in (".", *self._plan.folders):
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name, path in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                (folder / name).mkdir(exist_ok=True)
            else:
                shutil.copy(path, folder / name)
        return folder.resolve()


def _whole_folder(source: Path) -> dict[str, Path]:
    files, size = {}, 0
    for path in _walk(source):
        size += path.stat().st_size
        files[str(path.relative_to(source))] = path
        if size > LARGEST_COPY or len(files) > MOST_COPIED_FILES:
            return {}
    return files


def _walk(source: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(source):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        paths = (Path(folder, name) for name in (*folders, *names))
        yield from (path for path in paths if path.is_dir() or path.is_file())
