"""Plan small notebooks, for tests of the analysis."""

from pathlib import Path

from nbpipes.analysis import plan_pipeline
from nbpipes.model import Cell, Notebook, Plan, PlannedTask
from nbpipes.reading import read_pipeline


def plan_cells(folder: Path, *sources: str) -> Plan:
    cells = (Cell(f"c{number}", number, "code", text) for number, text in enumerate(sources, 1))
    return plan_pipeline(read_pipeline(Notebook(folder / "notebook.ipynb", tuple(cells))))


def as_tasks(*bodies: str) -> list[str]:
    """Cells for the tasks t1, t2 and so on. A body that starts with `--` has options."""
    return [
        f"%%pipeline_task t{number}{' ' if body.startswith('--') else chr(10)}{body}"
        for number, body in enumerate(bodies, 1)
    ]


def task(plan: Plan, task_id: str) -> PlannedTask:
    return next(planned for planned in plan.tasks if planned.id == task_id)


def ancestors(plan: Plan, task_id: str) -> set[str]:
    upstream = task(plan, task_id).upstream
    return set(upstream).union(*(ancestors(plan, each) for each in upstream))
