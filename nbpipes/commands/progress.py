"""Progress as plain lines, for a log or a notebook that nobody watches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..model import Plan
from ..runner.report import RunReport
from .base import Face
from .forms import task_line


class LineFace(Face):
    """Tells progress through `say` alone."""

    @contextmanager
    def progress(self, label: str) -> Iterator[Callable[[int, int | None], None]]:
        self.say(label)
        yield lambda done, total: None

    @contextmanager
    def follow(self, plan: Plan) -> Iterator[Callable[[RunReport], None]]:
        told: dict[str, str] = {}

        def tell_changes(report: RunReport) -> None:
            for task in report.tasks:
                if task.state not in ("scheduled", "queued", told.get(task.id)):
                    self.say(task_line(task))
                told[task.id] = task.state

        yield tell_changes
