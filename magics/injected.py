"""`%%pipeline_params` under plain `papermill -p`.

papermill knows only the tag `parameters`. With no such tag it injects its values as the very first
cell, where the defaults further down would overwrite them.
"""

import ast
from typing import Any

from IPython.core.getipython import get_ipython

from nbpipes.errors import Refused
from nbpipes.model import Problem
from nbpipes.reading.literals import NOT_PYTHON
from nbpipes.reading.parameters import TYPES, convert_text, declared_type

from .frontend import has_front_end
from .syntax import expression_at, reference

INJECTED_HEADER = "# Parameters\n"


def with_injected_values(body: list[ast.stmt]) -> list[ast.stmt]:
    """The body, with each injected value set right after its default, so later lines see it."""
    waiting = _injected_sources()
    if not waiting:
        return body
    statements = []
    for statement in body:
        statements.append(statement)
        for name in filter(waiting.__contains__, _assigned(statement)):
            declared, _ = declared_type(getattr(statement, "annotation", None))
            type_name = declared and declared.__name__
            source = f"{reference(override)}({name!r}, {waiting.pop(name)}, {type_name!r})"
            statements.append(ast.Expr(expression_at(statement, source)))
    return statements


def override(name: str, value: object, declared: str | None) -> None:
    """Replace the default, keeping its type, which papermill does not know."""
    shell: Any = get_ipython()
    default = shell.user_ns[name]
    kind = TYPES[declared] if declared else type(default)
    if kind in TYPES.values() and isinstance(value, str | int | float):
        try:
            value = convert_text(kind, str(value), default)
        except (ValueError, TypeError, KeyError):
            cause = f"papermill sets {name} to {value!r}, which is no {kind.__name__}."
            raise Refused(
                Problem("bad-parameter", cause, f"Give a value like {default}.")
            ) from None
    shell.user_ns[name] = value
    print(f"{name} is set by papermill.")


def _injected_sources() -> dict[str, str]:
    shell: Any = get_ipython()
    first = next(filter(None, shell.history_manager.input_hist_raw), "")
    if has_front_end(shell) or not first.startswith(INJECTED_HEADER):
        return {}
    try:
        statements = ast.parse(first).body
    except NOT_PYTHON:
        return {}
    sources = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                sources[name] = ast.unparse(value)
            case _:
                return {}  # the user's own cell
    return sources


def _assigned(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Assign(targets):
            nodes = [node for target in targets for node in ast.walk(target)]
        case ast.AnnAssign(target, _, ast.expr()):
            nodes = [target]
        case _:
            nodes = []
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
