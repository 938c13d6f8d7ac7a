"""`%%pipeline_params` under plain `papermill -p`.

papermill knows only the tag `parameters`. With no such tag it injects its values as the very first
cell, where the defaults further down would overwrite them.
"""

import ast
from datetime import date, datetime
from typing import Any

from IPython.core.getipython import get_ipython

from nbpipes.errors import Refused
from nbpipes.model import Problem
from nbpipes.reading.literals import NOT_PYTHON
from nbpipes.reading.parameters import convert_text

from .frontend import has_front_end
from .syntax import expression_at, reference

INJECTED_HEADER = "# Parameters\n"
# By the type that papermill guessed for a value, the types of default that it may be meant for.
CONVERTED: dict[type, tuple[type, ...]] = {
    str: (bool, date, datetime, list, tuple, set, dict),
    int: (str, float),
    float: (str,),
}


def with_injected_values(body: list[ast.stmt]) -> list[ast.stmt]:
    """The body, with each injected value set right after its default, so later lines see it."""
    waiting = _injected_sources()
    if not waiting:
        return body
    statements = []
    for statement in body:
        statements.append(statement)
        for name in filter(waiting.__contains__, _assigned(statement)):
            source = f"{reference(override)}({name!r}, {waiting.pop(name)})"
            statements.append(ast.Expr(expression_at(statement, source)))
    return statements


def override(name: str, value: object) -> None:
    """Replace the default, keeping its type, which papermill does not know."""
    shell: Any = get_ipython()
    default = shell.user_ns[name]
    if type(default) in CONVERTED.get(type(value), ()):
        try:
            value = convert_text(type(default), str(value), default)
        except (ValueError, TypeError, KeyError):
            cause = f"papermill sets {name} to {value!r}, which is no {type(default).__name__}."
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
