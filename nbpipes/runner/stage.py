"""The part of an export that a local run needs, and the stand-ins for operators' results."""

import ast
from pathlib import Path

from .. import runtime
from ..errors import Refused
from ..export.manifest import copied_path
from ..export.notebooks import task_files
from ..model import Plan, PlannedTask, Problem


def stage_export(plan: Plan, folder: Path) -> None:
    """An export's notebooks and runtime. Files are linked, as each run copies them."""
    links = {copied_path(plan, name): path for name, path in plan.files.items()}
    links["nbpipes_runtime"] = Path(runtime.__file__).parent
    files: dict[str, bytes | Path] = {**task_files(plan), **links}
    for name, content in files.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            target.write_bytes(content)
        else:
            target.symlink_to(content.resolve())


def sample_of(planned: PlannedTask) -> object:
    return ast.literal_eval(planned.task.options.sample or "None")


def refuse_missing_samples(plan: Plan, selected: set[str]) -> None:
    """A local run never fires an operator, so a result that cells read needs a stand-in."""
    problems = []
    sources: dict[str, PlannedTask] = {}
    for planned in plan.tasks:
        options = planned.task.options
        if planned.id in selected:
            takes = {*planned.takes, *(name for replay in planned.replays for name in replay.takes)}
            reads_now = planned.task.kind != "operator" or options.when or options.map
            for name in sorted(takes & sources.keys()) if reads_now else ():
                problems.append(_no_sample(sources.pop(name), name, planned))
        for name in () if options.when else planned.binds:
            sources.pop(name, None)
        if planned.task.kind == "operator" and options.result and options.sample is None:
            sources[options.result] = planned
    if problems:
        raise Refused(*problems)


def _no_sample(operator: PlannedTask, name: str, reader: PlannedTask) -> Problem:
    return Problem(
        "no-sample",
        f"Task {reader.id} reads `{name}`, the result of an operator that no local run fires.",
        "Add `--sample VALUE` to the operator, or run with `--airflow`.",
        operator.task.cell,
        task=operator.id,
    )
