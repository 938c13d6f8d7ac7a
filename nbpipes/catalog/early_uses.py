"""Finds the arguments that an `__init__` works with, rather than just keeps.

Airflow fills in a templated argument long after `__init__`, which sees only a placeholder.
"""

import ast
from collections.abc import Iterator

from .modules import last_name

_CONVERSIONS = {
    *("Path", "dict", "dumps", "float", "format", "int", "join", "len", "list", "repr", "set"),
    *("sorted", "str", "tuple"),
}


def early_uses(function: ast.FunctionDef) -> set[str]:
    return {name for statement in function.body for name in _uses(statement)}


def _uses(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name() | ast.Constant() | ast.Assign(value=ast.Name(), targets=[ast.Attribute()]):
            return
        case ast.Expr(ast.Call(_, [], keywords)) if all(
            type(k.value) is ast.Name for k in keywords
        ):
            return  # with the case above, most of every constructor
        case ast.Raise() | ast.FunctionDef() | ast.Lambda():
            return
        case ast.If(test) | ast.IfExp(test) if checked := set(_type_checked(test)):
            # A placeholder is of none of the types that it asks about.
            yield from filter(None, checked if _refuses_other_types(node) else ())
            children = ast.iter_child_nodes(node)
            yield from (name for child in children for name in _uses(child) if name not in checked)
            return
    yield from filter(None, map(_argument, _operands(node)))
    for child in ast.iter_child_nodes(node):
        yield from _uses(child)


def _refuses_other_types(node: ast.AST) -> bool:
    match node:
        case ast.If(
            ast.UnaryOp(ast.Not(), call) | ast.BoolOp(ast.And(), [_, ast.UnaryOp(ast.Not(), call)]),
            [*_, ast.Raise()],
        ):
            return last_name(call) == "isinstance"
        case ast.If(ast.Call(), _, [otherwise]):
            return isinstance(otherwise, ast.Raise) or _refuses_other_types(otherwise)
    return False


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Attribute(value) | ast.Subscript(value) | ast.FormattedValue(value):
            return [value]
        case ast.Starred(value) | ast.For(iter=value) | ast.comprehension(iter=value):
            return [value]
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.Compare(left, _, [right]) if getattr(right, "value", True):  # not None or ""
            return [left, right]
        case ast.Call(function, arguments) if last_name(function) in _CONVERSIONS:
            return arguments
    return []


def _type_checked(test: ast.expr) -> Iterator[str | None]:
    calls = (part for part in ast.walk(test) if isinstance(part, ast.Call) and part.args)
    return (_argument(call.args[0]) for call in calls if last_name(call) == "isinstance")


def _argument(node: ast.expr) -> str | None:
    match node:
        case ast.Name(name) | ast.Attribute(ast.Name("self"), name):
            return name
    return None
