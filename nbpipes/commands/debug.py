"""`debug`: load a task's inputs and parameters from a past run."""

import reprlib
import sys
from contextlib import chdir
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any

from ..errors import Refused, did_you_mean
from ..model import Plan, PlannedTask, Problem
from ..remote import connect
from ..remote.debugging import airflow_job
from ..remote.reports import split_instance_id
from ..runner.debugging import inputs_of, local_job
from ..runner.report import RunReport
from ..runtime import api
from ..runtime.job import Job
from ..runtime.record import instance_key
from .base import Command, Option, Request, Result
from .forms import columns
from .histories import AirflowHistory, History, LocalHistory


@dataclass(frozen=True)
class Loaded(Result):
    task: str
    run: RunReport
    values: dict[str, object]
    is_kept: bool = True
    was_shown: bool = False

    def json(self) -> object:
        return {
            "task": self.task,
            "run_id": self.run.run_id,
            "loaded": self.is_kept,
            "variables": dict(self._described()),
            "workdir": self.run.workdir,
        }

    def text(self) -> str:
        if self.was_shown:
            return ""
        if not self.is_kept:
            return "Nothing was replaced. Add --yes to replace them without being asked."
        title = f"Loaded what task {self.task} started from in run {self.run.run_id}:"
        lines = [f"  {line}" for line in columns(self._described())] or ["  no variables"]
        files = [f"The run's files are in {self.run.workdir}"] if self.run.workdir else []
        return "\n".join([title, *lines, *files])

    def _described(self) -> list[tuple[str, str]]:
        return [
            (name, _describe(value))
            for name, value in sorted(self.values.items())
            if _is_data(value)
        ]


def _is_data(value: object) -> bool:
    return not isinstance(value, ModuleType | FunctionType | type)


def _describe(value: object) -> str:
    if any(secret in value for secret in api.revealed_secrets.values() if isinstance(value, str)):
        return "***"
    if isinstance(value, str | int | float | None):
        return reprlib.repr(value)
    shape = getattr(type(value), "shape", None) and getattr(value, "shape", "")
    return f"{type(value).__name__} {shape or ''}".strip()


def debug(request: Request) -> Loaded:
    plan, options = request.plan(), request.options
    task_id, index = split_instance_id(options.task)
    task = _find_task(plan, task_id)
    run, job = _past_run(request, plan)
    job = replace(job, task=task.id, map_index=_item(task, index, run))
    if request.face.namespace is None:
        return _in_terminal(request, plan, task, run, job)
    from IPython.core.getipython import get_ipython

    shell: Any = get_ipython()
    loaded = _load(plan, task, run, job, shell)
    replaced = [n for n, value in loaded.values.items() if shell.user_ns.get(n, value) is not value]
    question = f"Replace {', '.join(sorted(replaced))} with the values of run {run.run_id}?"
    if replaced and not (options.yes or request.face.confirm(question)):
        return replace(loaded, is_kept=False)
    _bind(loaded, job, shell)
    return loaded


def _in_terminal(
    request: Request, plan: Plan, task: PlannedTask, run: RunReport, job: Job
) -> Loaded:
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.terminal.interactiveshell import TerminalInteractiveShell

    has_prompt = sys.stdin.isatty() and not request.options.json
    folder = request.folder.resolve()
    sys.path.insert(0, str(folder))  # as in the notebook's kernel
    with chdir(folder):
        shell: Any = (TerminalInteractiveShell if has_prompt else InteractiveShell).instance()
        loaded = _load(plan, task, run, job, shell)
        if has_prompt:
            _bind(loaded, job, shell)
            request.face.say(loaded.text())
            shell.mainloop()
    return replace(loaded, was_shown=has_prompt)


def _load(plan: Plan, task: PlannedTask, run: RunReport, job: Job, shell: Any) -> Loaded:
    return Loaded(instance_key(task.id, job.map_index), run, inputs_of(plan, task, job, shell))


def _bind(loaded: Loaded, job: Job, shell: Any) -> None:
    shell.user_ns.update(loaded.values)
    api.context.given = job.context


def _past_run(request: Request, plan: Plan) -> tuple[RunReport, Job]:
    options = request.options
    if options.store and not options.airflow:
        raise Refused(Problem("bad-argument", "--store is for Airflow's runs.", "Add --airflow."))
    airflow = connect(options.airflow, request.folder) if options.airflow else None
    history: History = AirflowHistory(plan, airflow) if airflow else LocalHistory(plan)
    run = history.run(options.run or history.newest())
    if airflow:
        return run, airflow_job(airflow, plan, run.run_id, options.store)
    return run, local_job(plan, run.run_id)


def _find_task(plan: Plan, task_id: str) -> PlannedTask:
    tasks = {task.id: task for task in plan.tasks}
    if task_id not in tasks:
        fix = did_you_mean(task_id, tasks) or "`nbpipes graph` lists the tasks."
        raise Refused(Problem("unknown-task", f"There is no task {task_id}.", fix))
    return tasks[task_id]


def _item(task: PlannedTask, index: int, run: RunReport) -> int | None:
    """The item that was named, or else the first that failed, or else the first."""
    items = next((each.items for each in run.tasks if each.id == task.id), ())
    if index >= len(items):
        cause = f"Task {task.id} had no item {index} in run {run.run_id}."
        raise Refused(Problem("unknown-task", cause, "Leave out the index."))
    if index >= 0 or not items:
        return index if items else None
    return next((place for place, item in enumerate(items) if item.state == "failed"), 0)


COMMAND = Command(
    "debug",
    debug,
    options=(
        Option(
            "task",
            metavar="TASK",
            help="The task, or TASK[2] for an item. The default item is the first that failed.",
        ),
        Option("--run", metavar="ID", help="The run. The default is the newest."),
        Option(
            "--airflow",
            metavar="URL_OR_TARGET",
            help="Take the run from this Airflow. Its store must be readable from here.",
        ),
        Option(
            "--store",
            metavar="PATH_OR_URL",
            help="Where that store is from here, if not where its workers have it.",
        ),
        Option("--yes", action="store_true", help="Replace variables without asking."),
    ),
    details=(
        "In a notebook they go into the live kernel, which asks before replacing variables. In a"
        " terminal it opens IPython with them."
    ),
)
