"""The JSON and text forms that several commands share."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from ..model import Problem

if TYPE_CHECKING:
    from ..runner.report import RunReport, TaskReport


def json_text(document: object) -> str:
    return json.dumps(document, indent=2, default=str)


def problem_json(problem: Problem) -> dict[str, object]:
    return {
        "code": problem.code,
        "severity": problem.severity,
        "cell": problem.cell and problem.cell.number,
        "cell_id": problem.cell and problem.cell.id,
        "line": problem.line,
        "task": problem.task,
        "cause": problem.cause,
        "fix": problem.fix,
    }


def problem_text(problem: Problem) -> str:
    return f"{problem.severity}: {problem}"


def report_json(report: "RunReport") -> dict[str, object]:
    return {**asdict(report), "started": report.started and report.started.isoformat()}


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def task_line(task: "TaskReport") -> str:
    return f"{task.state:<15} {task.id} {duration(task.seconds)}".rstrip()


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row, with the columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
