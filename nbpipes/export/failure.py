"""The code that defines the `--on-failure` function, which must work whichever task has failed."""

import ast
from dataclasses import replace

from ..analysis.syntax import bound_names
from ..model import Block, Plan, PlannedTask, Task
from ..reading.python import parse_block
from ..runtime.manifest import FAILURE_TASK

_DEFINITIONS = (
    ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign,
)  # fmt: skip


def failure_task(plan: Plan, function: str) -> PlannedTask:
    """A task outside the graph, of the last statements that bind the names the function needs."""
    blocks = [
        block
        for part in plan.pipeline.parts
        for block in ((part,) if isinstance(part, Block) else part.blocks)
        if block.role != "skip"
    ]
    statements = [
        (block, statement)
        for block in blocks
        for statement in parse_block(block.source).body
        if isinstance(statement, _DEFINITIONS)
    ]
    last = {
        name: place for place, (_, each) in enumerate(statements) for name in bound_names([each])
    }
    parameters = {parameter.name: parameter for parameter in plan.pipeline.parameters}
    chosen: set[int] = set()
    pending = [function]
    while pending:
        if (place := last.get(pending.pop())) is not None and place not in chosen:
            chosen.add(place)
            nodes = ast.walk(statements[place][1])
            pending += (node.id for node in nodes if isinstance(node, ast.Name))
    needed = []
    for block, statement in map(statements.__getitem__, sorted(chosen)):
        source = ast.unparse(statement)
        for name in bound_names([statement]) & parameters.keys():
            source += f"\n{name} = _nbpipes.param({name!r}, {name})"
        line = block.first_line + statement.lineno - 1
        needed.append(replace(block, source=source, role="code", first_line=line))
    cell = plan.settings.cell or blocks[0].cell
    return PlannedTask(Task(FAILURE_TASK, "operator", cell, tuple(needed)), upstream=())
