"""`verify`: does the pipeline give what Run All gives?"""

import difflib
from dataclasses import dataclass

from ..model import Plan
from ..runner.verify import Verdict, verify
from ..wording import count, listed
from .base import Command, Request, Result
from .forms import report_json
from .histories import LocalHistory

LINES_SHOWN = 40


@dataclass(frozen=True)
class Verified(Result):
    plan: Plan
    verdict: Verdict

    def json(self) -> object:
        verdict = self.verdict
        return {
            "same": self.failure is None,
            "differences": [
                {
                    "cell": each.cell.number,
                    "cell_id": each.cell.id,
                    "notebook": each.notebook,
                    "pipeline": each.pipeline,
                }
                for each in verdict.differences
            ],
            "unstable": [cell.number for cell in verdict.unstable],
            "run": report_json(verdict.run),
        }

    def text(self) -> str:
        verdict = self.verdict
        lines = []
        if verdict.differences:
            first = verdict.differences[0]
            diff = difflib.unified_diff(
                first.notebook, first.pipeline, "Run All", "pipeline", lineterm=""
            )
            lines += [f"Cell {first.cell.number}:", *list(diff)[:LINES_SHOWN]]
        elif verdict.run.state == "success":
            lines.append(
                f"The pipeline gives what Run All gives, in {count(verdict.compared, 'cell')}."
            )
        if verdict.unstable:
            numbers = [str(cell.number) for cell in verdict.unstable]
            cells = f"cell{'s' if len(numbers) > 1 else ''} {listed(numbers)}"
            lines.append(f"Output that differs between any two runs was left out, in {cells}.")
        return "\n".join(lines)

    @property
    def failure(self) -> str | None:
        if not (differences := self.verdict.differences):
            return LocalHistory(self.plan).failure(self.verdict.run)
        return (
            f"The pipeline differs from Run All in {count(len(differences), 'cell')}, "
            f"first in cell {differences[0].cell.number}."
        )


def work(request: Request) -> Verified:
    plan = request.plan()
    return Verified(plan, verify(plan, request.face.say, request.face.progress))


COMMAND = Command(
    "verify",
    work,
    details=(
        "Each runs in a scratch copy, but effects on databases and services happen more than once."
        " It shows the first cell whose output differs, and leaves out what differs between any"
        " two runs."
    ),
)
