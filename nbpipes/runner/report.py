"""What a run looks like from outside, while it goes on and afterwards."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

# Airflow's names.
State = Literal[
    "scheduled", "queued", "running", "up_for_retry", "success", "failed", "skipped",
    "upstream_failed",
]  # fmt: skip


@dataclass(frozen=True)
class TaskReport:
    id: str
    state: State
    notebook: str | None = None  # the executed notebook
    log: str | None = None  # a path or a URL
    seconds: float | None = None
    message: str = ""  # why it failed, was skipped, ran or was reused
    items: tuple["TaskReport", ...] = ()  # the instances of a mapped task


@dataclass(frozen=True)
class RunReport:
    dag_id: str
    run_id: str
    state: State
    tasks: tuple[TaskReport, ...]
    started: datetime | None = None
    workdir: str | None = None
