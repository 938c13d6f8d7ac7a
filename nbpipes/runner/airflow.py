"""Run an export under a real scheduler, in an Airflow home made for that one run."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from ..export import write_export
from ..export.params import run_conf
from ..model import Plan
from ..runtime.airflow.settings import XCOM_KEY, settings_of
from ..runtime.store import RunStore, open_store
from .report import RunReport, State, TaskReport
from .scratch import ScratchAirflow, find_airflow

ENDED = ("success", "failed", "skipped")
# Among a mapped task's instances, the first of these that one has is the state of the whole.
PRECEDENCE: tuple[State, ...] = (
    "running", "up_for_retry", "queued", "scheduled", "failed", "upstream_failed", "success",
    "skipped",
)  # fmt: skip


def run_on_airflow(
    plan: Plan, params: Mapping[str, object], on_update: Callable[[RunReport], None]
) -> RunReport:
    """Run the pipeline once on the installed Airflow. Its operators really fire."""
    conf = run_conf(plan.pipeline.parameters, params)
    program, started = find_airflow(), datetime.now(UTC)
    waiting = tuple(TaskReport(task.id, "scheduled") for task in plan.tasks)
    report = RunReport(
        plan.settings.dag_id, f"airflow_{started:%Y%m%dT%H%M%S_%f}", "queued", waiting, started
    )
    on_update(report)
    with tempfile.TemporaryDirectory(prefix="nbpipes-airflow-", ignore_cleanup_errors=True) as home:
        airflow = ScratchAirflow(program, Path(home))
        # Unpausing the DAG must start no run but ours.
        airflow.environment["AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE"] = "False"
        # Airflow runs no task of a run whose date lies outside the DAG's first and last.
        settings = replace(plan.settings, start_date=None, end_date=None, catchup=False)
        undated = replace(plan, pipeline=replace(plan.pipeline, settings=settings))
        export = write_export(undated, airflow.dags)
        with airflow:
            airflow.wait_until_parsed(export)
            airflow.trigger(report.dag_id, report.run_id, conf)
            watcher = _Watcher(airflow, export, report, on_update)
            return airflow.wait_for("the run", watcher.look, seconds=float("inf"))


class _Watcher:
    def __init__(
        self,
        airflow: ScratchAirflow,
        export: Path,
        report: RunReport,
        on_update: Callable[[RunReport], None],
    ) -> None:
        self._airflow = airflow
        self._counters = settings_of(export).counters
        self._report = report
        self._on_update = on_update
        self._run = (report.dag_id, report.run_id)
        self._workdir: str | None = None
        self._ended: dict[tuple[str, int], TaskReport] = {}
        # The scratch home goes away, so logs are kept in the local store.
        self._store = RunStore(open_store(None), *self._run)

    def look(self) -> RunReport | None:
        """Report what changed, and return the report once the run has ended."""
        dag_id, run_id = self._run
        state = self._airflow.api("GET", "dags", dag_id, "dagRuns", run_id)["state"]
        by_task = defaultdict(list)
        for instance in sorted(self._airflow.instances(*self._run), key=lambda i: i["map_index"]):
            by_task[instance["task_id"]].append(instance)
        tasks = tuple(self._task(task.id, by_task) for task in self._report.tasks)
        report = replace(self._report, state=state, tasks=tasks, workdir=self._workdir)
        if report != self._report:
            self._report = report
            self._on_update(report)
        return report if state in ENDED else None

    def _task(self, task_id: str, by_task: Mapping[str, list[dict[str, Any]]]) -> TaskReport:
        reports = [self._instance(instance) for instance in by_task[task_id]]
        if task_id not in self._counters:
            return reports[0] if reports else TaskReport(task_id, "scheduled")
        counting = self._task(self._counters[task_id], by_task)
        if counting.state != "success":
            return replace(counting, id=task_id)
        items = tuple(report for report in reports if report.id != task_id)
        states = {report.state for report in reports}
        state: State = next((each for each in PRECEDENCE if each in states), "scheduled")
        telling = next((item for item in items if item.state == state), counting)
        return replace(telling, id=task_id, state=state, items=items)

    def _instance(self, instance: dict[str, Any]) -> TaskReport:
        task_id, index, state = instance["task_id"], instance["map_index"], instance["state"]
        name = task_id if index < 0 else f"{task_id}[{index}]"
        if state not in get_args(State):
            state = "running" if state else "scheduled"  # deferred, or a sensor between pokes
        if state not in ENDED:
            return TaskReport(name, state)
        if (task_id, index) not in self._ended:
            left = self._airflow.xcom(*self._run, task_id, XCOM_KEY, index) or {}
            self._workdir = left.get("workdir") or self._workdir
            text, log = self._airflow.read_log(instance), self._store.path("logs", name) + ".log"
            self._store.storage.write(log, text.encode())
            self._ended[task_id, index] = TaskReport(
                name,
                state,
                notebook=left.get("notebook"),
                log=self._store.storage.locate(log),
                seconds=instance["duration"],
                message=left.get("message") or (text[-2000:] if state == "failed" else ""),
            )
        return self._ended[task_id, index]
