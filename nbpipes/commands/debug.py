"""`debug`: load a task's inputs and parameters from a past run."""

import os
import pickle
import reprlib
import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from types import FunctionType, ModuleType
from typing import Any

from ..errors import Refused, did_you_mean
from ..export.manifest import store_location
from ..export.params import wire
from ..model import Plan, PlannedTask, Problem
from ..remote import connect
from ..remote.airflow import Airflow
from ..remote.reports import split_instance_id
from ..runner.debugging import inputs_of
from ..runner.history import local_store, runs_of_notebook
from ..runner.local import stored_inputs
from ..runner.report import RunReport
from ..runner.stage import sample_of
from ..runtime import api
from ..runtime.airflow.params import overrides
from ..runtime.airflow.settings import XCOM_KEY
from ..runtime.job import Job, RunContext
from ..runtime.store import RunStore, open_store
from .base import Command, Option, Request, Result
from .forms import columns
from .histories import AirflowHistory, History, LocalHistory


@dataclass(frozen=True)
class Loaded(Result):
    task: str
    run: RunReport
    values: dict[str, object]
    is_kept: bool = True

    def json(self) -> object:
        return {"task": self.task, "run_id": self.run.run_id, "variables": dict(self._described())}

    def text(self) -> str:
        if not self.is_kept:
            return "Nothing was replaced. Add --yes to replace them without being asked."
        title = f"Loaded what task {self.task} started from in run {self.run.run_id}:"
        return "\n".join([title, *(f"  {line}" for line in columns(self._described()))])

    def _described(self) -> list[tuple[str, str]]:
        return [(name, _describe(value)) for name, value in self.values.items() if _is_data(value)]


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
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.terminal.interactiveshell import TerminalInteractiveShell

    plan, options = request.plan(), request.options
    task, index = _find_task(plan, options.task)
    airflow = connect(options.airflow, request.folder) if options.airflow else None
    history = AirflowHistory(plan, airflow) if airflow else LocalHistory(plan)
    run = history.run(options.run or _newest(history))
    job = _airflow_job(plan, run, airflow) if airflow else _local_job(plan, run)
    job = replace(job, task=task.id, map_index=index)
    is_terminal = request.face.namespace is None
    has_prompt = is_terminal and sys.stdin.isatty() and not options.json
    shell: Any = (TerminalInteractiveShell if has_prompt else InteractiveShell).instance()
    loaded = Loaded(options.task, run, inputs_of(plan, task, job, shell))
    replaced = [
        name for name, value in loaded.values.items() if shell.user_ns.get(name, value) is not value
    ]
    question = f"Replace {', '.join(replaced)} with the values of run {run.run_id}?"
    if replaced and not (is_terminal or options.yes or request.face.confirm(question)):
        return replace(loaded, is_kept=False)
    shell.user_ns.update(loaded.values)
    api.context.given = job.context
    if has_prompt:
        request.face.say(loaded.text())
        shell.mainloop()
    return loaded


def _find_task(plan: Plan, name: str) -> tuple[PlannedTask, int | None]:
    task_id, index = split_instance_id(name)
    tasks = {task.id: task for task in plan.tasks}
    if task_id not in tasks:
        fix = did_you_mean(task_id, tasks) or "`nbpipes graph` lists the tasks."
        raise Refused(Problem("unknown-task", f"There is no task {task_id}.", fix))
    return tasks[task_id], None if index < 0 else index


def _newest(history: History) -> str:
    if runs := history.runs(1):
        return runs[0].run_id
    raise Refused(Problem("unknown-run", f"{history.dag_id} has no runs yet.", "Run it first."))


def _local_job(plan: Plan, run: RunReport) -> Job:
    facts = next(facts for each, facts in runs_of_notebook(plan) if each.run_id == run.run_id)
    params, context = stored_inputs(facts)
    samples = {t.id: pickle.dumps(sample_of(t)) for t in plan.tasks if t.task.options.sample}
    return Job("", "", context, params, samples, store=local_store(plan).locate(""))


def _airflow_job(plan: Plan, run: RunReport, airflow: Airflow) -> Job:
    wires = {parameter.name: wire(parameter) for parameter in plan.pipeline.parameters}
    given = {name: each.default for name, each in wires.items()}
    params = overrides(given | airflow.conf(run.dag_id, run.run_id), wires)
    operators = {task.id for task in plan.tasks if task.task.options.result}
    store = store_location(plan) or os.environ.get("NBPIPES_STORE")
    results, digests = {}, {}
    for task in run.tasks:
        ended = [each for each in task.items or (task,) if each.state in ("success", "skipped")]
        places = [split_instance_id(each.id) for each in ended]
        if task.id in operators and task.state == "success":
            values = [airflow.xcom(run.dag_id, run.run_id, t, "return_value", i) for t, i in places]
            results[task.id] = pickle.dumps(values if task.items else values[0])
        left = [airflow.xcom(run.dag_id, run.run_id, t, XCOM_KEY, i) for t, i in places]
        digests[task.id] = [each["digest"] for each in left if each and each["digest"]]
    dates = RunStore(open_store(store), run.dag_id, run.run_id).description().get("dates")
    context = RunContext.from_text(run.run_id, dates or [datetime.now(UTC).isoformat()] * 3)
    return Job("", "", context, params, results, store, digests=dict(digests))


COMMAND = Command(
    "debug",
    debug,
    options=(
        Option("task", metavar="TASK", help="The task, or TASK[2] for one item of a mapped task."),
        Option("--run", metavar="ID", help="The run. The default is the newest."),
        Option(
            "--airflow",
            metavar="URL_OR_TARGET",
            help="Take the run from this Airflow. Its store must be readable from here.",
        ),
        Option("--yes", action="store_true", help="Replace variables without asking."),
    ),
    details=(
        "In a notebook they go into the live kernel, which asks before replacing variables. In a"
        " terminal it opens IPython with them."
    ),
)
