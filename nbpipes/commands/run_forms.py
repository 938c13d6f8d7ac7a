"""Runs as text: one in detail, or several as a grid."""

from collections.abc import Sequence

from ..runner.report import RunReport, State, TaskReport
from ..wording import duration
from .forms import columns

MARKS: dict[State, str] = {
    "success": "ok",
    "failed": "FAILED",
    "upstream_failed": "blocked",
    "skipped": "skipped",
    "running": "running",
    "up_for_retry": "retrying",
    "queued": "queued",
    "scheduled": "waiting",
}


def run_text(report: RunReport) -> str:
    rows = [
        (task.id, task.state, duration(task.seconds), task.notebook or "")
        for task in report.instances()
    ]
    title = f"Run {report.run_id} of {report.dag_id}: {report.state}"
    return "\n".join([title, *(f"  {line}" for line in columns(rows))])


def grid_text(runs: Sequence[RunReport]) -> str:
    """A column for each run, newest first, and a row for each task."""
    numbers = [f"#{number}" for number in range(1, len(runs) + 1)]
    legend = [
        (
            number,
            run.run_id,
            run.state,
            f"{run.started.astimezone():%Y-%m-%d %H:%M}" if run.started else "",
        )
        for number, run in zip(numbers, runs, strict=True)
    ]
    by_run = [{task.id: task for task in run.tasks} for run in runs]
    task_ids = dict.fromkeys(task_id for tasks in by_run for task_id in tasks)
    rows = [(task_id, *(_mark(tasks.get(task_id)) for tasks in by_run)) for task_id in task_ids]
    return "\n".join([*columns(legend), "", *columns([("", *numbers), *rows])])


def _mark(task: TaskReport | None) -> str:
    if task is None:
        return "-"
    done = sum(item.state == "success" for item in task.items)
    share = f"{done}/{len(task.items)}" if task.items else ""
    took = duration(task.seconds) if task.state in ("success", "failed") else ""
    return " ".join(filter(None, [MARKS[task.state], share, took]))
