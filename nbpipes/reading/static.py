"""The values of expressions that need none of the user's code: literals, `range(12)`, f-strings."""

import ast
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from . import limits
from .imports import Imports


class NotStatic(Exception):
    """The expression's value is known only when the notebook runs."""


def _short_range(*bounds: int) -> range:
    if len(numbers := range(*bounds)) > limits.MAX_UNROLLED_CALLS:
        raise NotStatic
    return numbers


_FUNCTIONS: dict[str, Any] = {
    "range": _short_range,
    **{function.__name__: function for function in (enumerate, reversed, sorted, zip)},
    **{function.__name__: function for function in (dict, int, len, list, str, tuple)},
}
_METHODS = frozenset(
    [
        "format",
        "items",
        "join",
        "keys",
        "lower",
        "replace",
        "split",
        "strip",
        "upper",
        "values",
        "zfill",
    ]
)
# No sets, whose order differs between processes, and no operator that can fill the memory.
_NODES = (
    *(ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.JoinedStr, ast.FormattedValue, ast.Load),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mod, ast.FloorDiv, ast.Div, ast.UnaryOp, ast.USub),
    *(ast.Subscript, ast.Slice, ast.Call, ast.keyword, ast.IfExp, ast.Compare, ast.cmpop),
)


def evaluate(node: ast.expr, known: Mapping[str, object], imports: Imports) -> Any:
    """The expression's value, given those of the `known` names. Raises NotStatic."""
    if isinstance(node, ast.Call) and imports.origin(node.func) == "datetime.timedelta":
        node = ast.Call(ast.Name("timedelta", ast.Load()), node.args, node.keywords)
        known = {**known, "timedelta": timedelta}
    names = {**_FUNCTIONS, **known}
    if not _is_allowed(node, names):
        raise NotStatic
    try:
        code = compile(ast.fix_missing_locations(ast.Expression(node)), "<option>", "eval")
        return eval(code, {"__builtins__": {}, **names})
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, MemoryError):
        raise NotStatic from None


def _is_allowed(node: ast.AST, names: Mapping[str, object]) -> bool:
    match node:
        case ast.Name(name):
            return name in names
        case ast.Attribute(owner, method):
            return method in _METHODS and _is_allowed(owner, names)
        case ast.BinOp(ast.Constant(int() | float()), ast.Mult(), ast.Constant(int() | float())):
            return True
    children = ast.iter_child_nodes(node)
    return isinstance(node, _NODES) and all(_is_allowed(child, names) for child in children)
