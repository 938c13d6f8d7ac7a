"""The body of an operator cell: `argument = value` lines."""

import ast
import re

from ..model import Argument, Problem
from .python import parse_block
from .spans import Spans

_MAGIC_VALUE = re.compile(r"\s*\w+\s*=\s*[%!]")


def assigned_argument(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), _, ast.expr()):
            return name
    return None


def read_arguments(body: str) -> tuple[tuple[Argument, ...], list[Problem]]:
    """The arguments, and problems that have a line of `body` but no cell."""
    try:
        module = parse_block(body)
    except SyntaxError as error:
        cause = f"Syntax error: {error.msg}."
        fix = "Write one argument = value on each line, with no commas between them."
        return (), [Problem("syntax-error", cause, fix, line=error.lineno)]
    spans, lines, problems = Spans(body, module), body.split("\n"), []
    arguments: dict[str, Argument] = {}
    for statement in module.body:
        name, cause, fix = assigned_argument(statement), "", ""
        is_magic = _MAGIC_VALUE.match(lines[statement.lineno - 1])
        if isinstance(statement, ast.Pass):
            continue
        if name is None or not isinstance(statement, ast.Assign | ast.AnnAssign) or is_magic:
            cause = "An operator cell holds only argument = value lines."
            fix = "Move other code to a cell above."
        elif name in arguments:
            cause, fix = f"{name} is given twice.", "Keep one of them."
        else:
            source = spans.source[slice(*spans.of_value(statement))]
            arguments[name] = Argument(name, _standing_alone(source, statement), statement.lineno)
            if source.endswith(",") and len(getattr(statement.value, "elts", ())) == 1:
                cause = f"The comma at the end makes {name} a tuple."
                fix = "Remove it, or write parentheses if a tuple is meant."
        if cause:
            problems.append(Problem("bad-argument", cause, fix, line=statement.lineno))
    return tuple(arguments.values()), problems


def _standing_alone(source: str, statement: ast.Assign | ast.AnnAssign) -> str:
    """Source that means the same wherever an expression may stand: `1, 2` gets parentheses."""
    if isinstance(statement.value, ast.Tuple):
        call = ast.parse(f"f({source}\n)", mode="eval").body
        if isinstance(call, ast.Call) and ast.dump(call.args[0]) != ast.dump(statement.value):
            return f"({source})"
    return source
