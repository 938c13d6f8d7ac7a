"""Runs a pipeline on this machine, with the export's notebooks and runtime and no Airflow."""

import base64
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ..errors import Refused, did_you_mean
from ..model import Plan, Problem
from ..runtime.job import Job, RunContext
from ..runtime.manifest import Manifest
from ..runtime.store import RunStore
from .attempts import Attempts, has_own_environment
from .history import local_store, read_report, runs_of_notebook, save_report
from .report import RunReport, State, TaskReport
from .reuse import Reuse, copy_run, task_facts
from .schedule import Schedule
from .stage import refuse_missing_samples, stage_export
from .warm import WarmProcess, can_fork, modules_to_preload

LATEST = "latest"
_SECONDS_BETWEEN_SAVES = 0.5


@dataclass(frozen=True)
class RunOptions:
    params: Mapping[str, object] = field(default_factory=dict)
    date: datetime | None = None  # the logical date; the default is now
    jobs: int | None = None
    start: str | None = None  # run this task and those below, and reuse the rest
    until: str | None = None
    only: str | None = None
    resume: str | None = None  # a run's id, or LATEST
    changed: bool = False


def stored_inputs(facts: dict[str, Any]) -> tuple[dict[str, Any], RunContext]:
    """The parameters and dates of a local run."""
    params, date = pickle.loads(base64.b64decode(facts["inputs"]))
    return params, RunContext.manual(facts["run_id"], date)


class LocalRun:
    def __init__(self, plan: Plan, options: RunOptions) -> None:
        self._plan = plan
        self._options = options
        self._attempts: Attempts | None = None
        self._is_stopped = False
        self._reasons: dict[str, str] = {}
        self._saved_at = 0.0

    def stop(self) -> None:
        self._is_stopped = True
        if self._attempts:
            self._attempts.stop()

    def execute(self, on_update: Callable[[RunReport], None] = lambda report: None) -> RunReport:
        plan = self._plan
        with ExitStack() as cleanup:
            warm = None
            if can_fork() and not all(has_own_environment(plan, task) for task in plan.tasks):
                warm = cleanup.enter_context(closing(WarmProcess(modules_to_preload(plan))))
            export = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nbpipes-"))
            stage_export(plan, Path(export))
            manifest = Manifest.load(export)
            selected = self._selected(manifest)
            refuse_missing_samples(plan, selected)
            job, settled = self._open_run(export, manifest, selected)
            self._attempts = Attempts(plan, self._run, manifest, warm)
            if self._is_stopped:
                self._attempts.stop()
            self._schedule = Schedule(plan, job, self._attempts, settled)
            try:
                workers = self._options.jobs or max(os.cpu_count() or 1, 4)
                self._schedule.run(workers, lambda: on_update(self._progress()))
            finally:
                report = self._finish(manifest)
        on_update(report)
        return report

    def _selected(self, manifest: Manifest) -> set[str]:
        options = self._options
        for name in filter(None, (options.start, options.until, options.only)):
            if name not in manifest.steps:
                fix = did_you_mean(name, manifest.steps) or "`nbpipes graph` lists the tasks."
                raise Refused(Problem("unknown-task", f"There is no task {name}.", fix))
        if last := options.only or options.until:
            return {last, *(step.id for step in manifest.ancestors(last))}
        return set(manifest.steps)

    def _earlier_run(self) -> tuple[RunStore, dict[str, Any]] | None:
        options = self._options
        if not (options.start or options.only or options.resume or options.changed):
            return None
        runs = [each for each in runs_of_notebook(self._plan) if "report" in each[1]]
        runs = [each for each in runs if read_report(each[1]).state != "running"]
        wanted = [each for each in runs if options.resume in (None, LATEST, each[0].run_id)]
        if wanted and not wanted[0][1].get("pruned"):
            return wanted[0]
        if options.resume:
            cause = "There is no such run to resume, or it is still running."
            raise Refused(Problem("unknown-run", cause, "`nbpipes runs` lists the runs."))
        return None

    def _open_run(
        self, export: str, manifest: Manifest, selected: set[str]
    ) -> tuple[Job, dict[str, TaskReport]]:
        plan, options, earlier = self._plan, self._options, self._earlier_run()
        zone = ZoneInfo(plan.settings.timezone)
        self._started = datetime.now(zone)
        params, date = dict(options.params), options.date or self._started
        run_id = f"local_{self._started:%Y%m%d_%H%M%S_%f}"
        if earlier and not options.changed:  # reused tasks saw that run's parameters and date
            before, context = stored_inputs(earlier[1])
            params, date = before | params, options.date or context.logical_date
            run_id = context.run_id if options.resume else run_id
        date = date if date.tzinfo else date.replace(tzinfo=zone)
        context, storage = RunContext.manual(run_id, date), local_store(plan)
        self._run = run = RunStore(storage, plan.settings.dag_id, run_id)
        facts = task_facts(plan, params)
        notebook = str(plan.pipeline.notebook.path.resolve())
        inputs = base64.b64encode(pickle.dumps((params, date))).decode()
        run.describe(notebook=notebook, state="running", dates=context.dates_as_text())
        settled = self._reuse(earlier, export, facts, date) if earlier else {}
        run.describe(facts=facts, inputs=inputs)
        for task in plan.tasks:
            if task.id not in selected and task.id not in settled:
                settled[task.id] = TaskReport(task.id, "skipped", message="It was not selected.")
        return Job(export, "", context, params, store=storage.locate("")), settled

    def _reuse(
        self,
        earlier: tuple[RunStore, dict[str, Any]],
        export: str,
        facts: dict[str, dict[str, str]],
        date: datetime,
    ) -> dict[str, TaskReport]:
        options, (source, before) = self._options, earlier
        if source.run_id != self._run.run_id:
            copy_run(source, self._run)
        forced = {name: "it was asked for" for name in (options.start, options.only) if name}
        if not options.changed and date != stored_inputs(before)[1].logical_date:
            forced = dict.fromkeys(facts, "the run has another date")
        reuse = Reuse(self._plan, self._run, export, before)
        self._reasons = reuse.reasons_to_run(facts, forced, careful=options.changed)
        return {
            task.id: replace(task, message=f"Reused from run {source.run_id}.", seconds=None)
            for task in read_report(before).tasks
            if task.id in facts and task.id not in self._reasons
        }

    def _report(self, state: State) -> RunReport:
        tasks = tuple(
            replace(task, message=f"Ran because {self._reasons[task.id]}.")
            if task.id in self._reasons and task.state == "success" and not task.message
            else task
            for task in self._schedule.reports.values()
        )
        workdir = self._schedule.workdir or str(self._run.local("work"))
        return RunReport(self._run.dag_id, self._run.run_id, state, tasks, self._started, workdir)

    def _progress(self) -> RunReport:
        report = self._report("running")
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            save_report(self._run, report)
            self._saved_at = time.monotonic()
        return report

    def _finish(self, manifest: Manifest) -> RunReport:
        reports = self._schedule.reports
        for task in reports.values():
            if task.state in ("running", "queued"):
                reports[task.id] = replace(task, state="failed", message="The run was interrupted.")
        succeeded = all(task.state in ("success", "skipped") for task in reports.values())
        report = self._report("success" if succeeded else "failed")
        save_report(self._run, report)
        self._run.finish(succeeded, manifest.keep_runs)
        return report
