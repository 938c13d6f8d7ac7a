"""The history of runs as a grid of runs and tasks."""

from collections.abc import Callable, Sequence

import traitlets

from ..runner.report import RunReport
from .base import Latest, Widget, in_background, script, styles
from .evidence import FindNotebook, ReadLog, evidence, is_finished, task_state

Rerun = Callable[[RunReport, Callable[[RunReport], None]], object]


class RunsGrid(Widget):
    _esm = script("runs.js")
    _css = styles("runs.css")

    grid = traitlets.Dict().tag(sync=True)
    can_rerun = traitlets.Bool(False).tag(sync=True)
    running = traitlets.Bool(False).tag(sync=True)

    def __init__(
        self,
        runs: Sequence[RunReport],
        rerun: Rerun | None,
        read_log: ReadLog | None,
        find_notebook: FindNotebook | None,
    ) -> None:
        super().__init__(can_rerun=rerun is not None)
        self._runs = {run.run_id: run for run in reversed(runs)}  # oldest first
        self._rerun = rerun
        self._read_log = read_log
        self._find_notebook = find_notebook
        self._reports = Latest(self._take)
        self._draw()

    def _take(self, run: RunReport) -> None:
        self._runs[run.run_id] = run
        self._draw()

    def _draw(self) -> None:
        runs = list(self._runs.values())
        self.grid = {
            "title": runs[-1].dag_id,
            # The newest run gives the order. Tasks that only older runs had come last.
            "tasks": list(dict.fromkeys(task.id for run in reversed(runs) for task in run.tasks)),
            "runs": [_column(run, self._find_notebook is not None) for run in runs],
        }

    def do_evidence(self, run: str, task: str, item: int | None, what: str, ticket: int) -> None:
        found = evidence(self._runs[run], task, item, what, self._read_log, self._find_notebook)
        self.send({"action": "evidence", "ticket": ticket, **found})

    def do_rerun(self, run: str) -> None:
        if not (rerun := self._rerun) or self.running:
            return
        self.running = True

        def on_update(report: RunReport) -> None:
            self._reports.put(report, now=is_finished(report))

        def work() -> None:
            try:
                if isinstance(last := rerun(self._runs[run], on_update), RunReport):
                    on_update(last)
            finally:
                self.running = False

        in_background(work, self.complain)


def _column(run: RunReport, can_find_notebook: bool) -> dict[str, object]:
    date = run.logical_date or run.started
    return {
        "id": run.run_id,
        "state": run.state,
        # The runs of a backfill all start at once, and differ in the date that they are for.
        "date": date and date.isoformat(),
        "isLogical": bool(run.logical_date),
        "workdir": run.workdir,
        "tasks": [(task.id, task_state(task, can_find_notebook)) for task in run.tasks],
    }
