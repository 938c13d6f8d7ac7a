"""A notebook's cells, gathered into tasks."""

from collections.abc import Iterator
from dataclasses import replace

from ..model import Block, Notebook, OperatorUse, Parameter, Pipeline, Problem, Task
from . import limits
from .cells import CodeCell, has_code, read_cell
from .imports import Imports
from .links import groups_of, link_tasks
from .names import Namer, last_heading, name_from_code, name_from_title
from .operators import read_arguments
from .options import OPERATOR, TASK
from .parameters import read_parameters
from .settings import read_settings


def read_pipeline(notebook: Notebook) -> Pipeline:
    """What the notebook says. Faults are in `problems`, and the rest is read in spite of them."""
    cells = list(_code_cells(notebook))
    settings, problems = read_settings(notebook.path, [read for read, _ in cells])
    reader = _Reader()
    for read, markdown in cells:
        reader.add(read, markdown)
    parts = reader.finish()
    problems += reader.problems
    problems.sort(
        key=lambda problem: (problem.cell.number if problem.cell else 0, problem.line or 0)
    )
    return Pipeline(notebook, settings, tuple(reader.parameters.values()), parts, tuple(problems))


def _code_cells(notebook: Notebook) -> Iterator[tuple[CodeCell, list[str]]]:
    """Each cell that Run All runs, with the Markdown between it and the one before."""
    markdown: list[str] = []
    count = 0
    for cell in notebook.cells:
        if cell.kind == "markdown" and cell.source.strip():
            markdown.append(cell.source.strip("\n"))
        elif cell.kind == "code" and cell.source.strip():
            count += 1
            yield read_cell(cell, count), markdown
            markdown = []


class _Reader:
    def __init__(self) -> None:
        self.parts: list[Task | Block] = []
        self.parameters: dict[str, Parameter] = {}
        self.problems: list[Problem] = []
        self.imports = Imports()
        self._blocks: dict[int, list[Block]] = {}  # of each cell task, by its place in `parts`
        self._open: int | None = None  # the task that a plain cell would continue
        self._unnamed: set[int] = set()  # tasks whose name is still only a wish
        self._below_a_task = False

    def add(self, read: CodeCell, markdown: list[str]) -> None:
        self.problems += read.problems
        block, doc = read.block, "\n\n".join(markdown)
        if block.role != "skip":
            self.imports.read(block.source)
        if read.magic and read.magic.magic in (TASK, OPERATOR):
            self._add_declared(read, doc)
        elif not has_code(block.source):
            return
        elif block.role == "code":
            self._add_plain(block, doc)
        else:
            self._add_loose(block)

    def finish(self) -> tuple[Task | Block, ...]:
        tasks = {place: part for place, part in enumerate(self.parts) if isinstance(part, Task)}
        if len(tasks) > limits.MAX_TASKS:
            cause = f"The notebook has {len(tasks):,} tasks, and the limit is {limits.MAX_TASKS:,}."
            self.problems.append(Problem("limit", cause, "Merge tasks, or use --map."))
            return ()
        named = [task for place, task in tasks.items() if place not in self._unnamed]
        groups = (group for task in tasks.values() for group in groups_of(task))
        namer = Namer([*(task.id for task in named), *groups])
        for place, task in tasks.items():
            name = task.name
            if place in self._unnamed:
                name = namer.unique(task.id)[len(task.id) - len(task.name) :]
            tasks[place] = replace(
                task, name=name, blocks=tuple(self._blocks.get(place, task.blocks))
            )
        linked, problems = link_tasks(list(tasks.values()))
        self.problems += problems
        tasks = dict(zip(tasks, linked, strict=True))
        return tuple(tasks.get(place, part) for place, part in enumerate(self.parts))

    def _start(self, task: Task, *, named: bool, continues: bool) -> None:
        place = len(self.parts)
        self.parts.append(task)
        self._below_a_task = True
        self._open = place if continues else None
        if continues:
            self._blocks[place] = list(task.blocks)
        if not named:
            self._unnamed.add(place)

    def _add_declared(self, read: CodeCell, doc: str) -> None:
        assert read.magic
        block, name, options = read.block, read.magic.name, read.magic.task_options
        blocks = (block,) if has_code(block.source) else ()
        task = Task(name or "unnamed", "cell", block.cell, blocks, options, doc)
        if read.magic.magic is OPERATOR:
            arguments, problems = read_arguments(block.source)
            self.problems += (replace(p, cell=block.cell, task=task.id) for p in problems)
            operator = OperatorUse(read.magic.values.get("operator", ""), arguments)
            task = replace(task, kind="operator", blocks=(), operator=operator)
        continues = task.kind == "cell" and not options.when and not options.map
        self._start(task, named=bool(name), continues=continues)

    def _add_plain(self, block: Block, doc: str) -> None:
        if self._open is not None:
            self._blocks[self._open].append(block)
        elif self._below_a_task:
            name = name_from_title(last_heading(doc) or "") or name_from_code(block.source)
            self._start(
                Task(name, "cell", block.cell, (block,), doc=doc), named=False, continues=True
            )
        else:
            self.parts.append(block)

    def _add_loose(self, block: Block) -> None:
        self.parts.append(block)
        if block.role != "skip":
            self._open = None
        if block.role != "params":
            return
        parameters, notes = read_parameters(block, self.imports)
        self.problems += notes
        for parameter in parameters:
            if parameter.name in self.parameters:
                cause = f"{parameter.name} is assigned twice. Runs set only this last assignment."
                fix = "Remove one of them."
                self.problems.append(
                    Problem("repeated-parameter", cause, fix, block.cell, severity="note")
                )
            self.parameters[parameter.name] = parameter
