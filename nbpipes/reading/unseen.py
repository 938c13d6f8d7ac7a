"""Code that may bind any of the notebook's names without spelling it."""

import ast
from collections.abc import Iterator
from typing import Literal

When = Literal["now", "when called"]

_ONLY_READ = ("eval", "len", "list", "print", "sorted")


def unseen_bindings(statement: ast.stmt) -> Iterator[When]:
    pending: list[tuple[ast.AST, When]] = [(statement, "now")]
    while pending:
        node, when = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            when = "when called"
        if _runs_other_code(node, when) or any(_is_namespace(n, when) for n in _changed_by(node)):
            yield when
        pending += ((child, when) for child in ast.iter_child_nodes(node))


def _runs_other_code(node: ast.AST, when: When) -> bool:
    match node:
        case ast.alias("*"):
            return True
        case ast.Call(ast.Name("exec")):
            return when == "now"
        case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant(name), ast.Constant(line)]):
            return name in ("run", "pylab") or (name == "store" and "-r" in str(line).split())
    return False


def _changed_by(node: ast.AST) -> list[ast.expr]:
    """What it changes, or lets other code change."""
    match node:
        case (
            ast.Attribute(value, "update" | "setdefault" | "pop")
            | ast.Subscript(value, _, ast.Store() | ast.Del())
            | ast.Assign(_, value)
        ):
            return [value]
        case ast.Call(function, arguments) if getattr(function, "id", "") not in _ONLY_READ:
            return arguments
    return []


def _is_namespace(node: ast.expr, when: When) -> bool:
    match node:
        case ast.Call(ast.Name("globals")) | ast.Attribute(_, "user_ns"):
            return True
        case ast.Call(ast.Name("locals" | "vars"), []):
            return when == "now"
    return False
