"""Work in progress on a terminal. All of it goes to stderr, which leaves stdout to the result."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .commands.base import Face
from .commands.progress import LineFace
from .model import Plan
from .runner.report import RunReport


class LogFace(LineFace):
    """For stderr that is a file or a pipe."""

    def say(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)


class TerminalFace(LogFace):
    """For a person: questions, bars, and a status line under the tasks that have ended."""

    def confirm(self, question: str) -> bool:
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.isatty() and sys.stdin.readline().strip().lower() in ("y", "yes")

    @contextmanager
    def progress(self, label: str) -> Iterator[Callable[[int, int | None], None]]:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bars:
            bar = bars.add_task(escape(label), total=None)
            yield lambda done, total: bars.update(bar, completed=done, total=total)

    @contextmanager
    def follow(self, plan: Plan) -> Iterator[Callable[[RunReport], None]]:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        # No refresh thread: a local run forks, which is only safe in a process with one thread.
        status = Live(
            console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        )
        with status, super().follow(plan) as tell_changes:

            def show(report: RunReport) -> None:
                tell_changes(report)
                states = Counter(task.state for task in report.tasks)
                tally = ", ".join(f"{number} {state}" for state, number in states.items())
                status.update(Text(tally, style="dim"), refresh=True)

            yield show


def terminal_face() -> Face:
    return TerminalFace() if sys.stderr.isatty() else LogFace()
