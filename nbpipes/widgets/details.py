"""What the graph's side panel says about tasks, edges and problems."""

from ..drawing.wording import summary, task_caption, task_kind
from ..model import Plan, PlannedTask, Problem, Task, TaskOptions
from ..reading.magic_line import write_option
from ..reading.options import OPERATOR, TASK

_OPTIONS = {option.field: option for option in (*TASK.options, *OPERATOR.options)}


def describe(plan: Plan) -> dict[str, object]:
    by_cell = {planned.task.cell.id: planned.id for planned in plan.tasks}
    by_cell |= {block.cell.id: p.id for p in plan.tasks for block in p.task.blocks}
    parameters = [parameter.name for parameter in plan.pipeline.parameters]
    # Imports and the like reach every task alike, so they say nothing about this one.
    passed = {*parameters, *(name for planned in plan.tasks for name in planned.gives)}
    return {
        "title": plan.settings.dag_id,
        "summary": summary(plan),
        "tasks": [_task(planned, plan.settings.defaults, passed) for planned in plan.tasks],
        "edges": [
            {"from": e.upstream, "to": e.downstream, "kind": e.kind, "reasons": e.reasons}
            for e in plan.edges
        ],
        "problems": [_problem(problem, by_cell) for problem in plan.problems],
        "parameters": parameters,
    }


def _task(planned: PlannedTask, defaults: TaskOptions, passed: set[str]) -> dict[str, object]:
    task = planned.task
    return {
        "id": task.id,
        "kind": task_kind(task),
        "caption": task_caption(task) or "Cell task",
        "cell": task.cell.number,
        "takes": [name for name in planned.takes if name in passed],
        "gives": planned.gives,
        "after": task.options.after,
        "independent": task.options.independent,
        "settings": _settings(task, defaults),
    }


def _settings(task: Task, defaults: TaskOptions) -> list[str]:
    """The task's options as its cell would spell them, then an operator's arguments."""
    options = (
        write_option(option, getattr(task.options, name))
        or write_option(option, getattr(defaults, name))
        for name, option in _OPTIONS.items()
        if name not in ("after", "independent")
    )
    arguments = task.operator.arguments if task.operator else ()
    return [*filter(None, options), *(f"{a.name} = {a.source}" for a in arguments)]


def _problem(problem: Problem, task_by_cell: dict[str, str]) -> dict[str, object]:
    cell = problem.cell
    return {
        "severity": problem.severity,
        "place": problem.place,
        "cause": problem.cause,
        "fix": problem.fix,
        "cell": cell and cell.number,
        "task": problem.task or (cell and task_by_cell.get(cell.id)),
    }
