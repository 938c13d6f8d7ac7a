"""Code that the magics add to a cell."""

import ast
from collections.abc import Callable


def reference(function: Callable[..., object]) -> str:
    """Source for one of our functions, which needs no name in the user's namespace."""
    return f"__import__('sys').modules[{function.__module__!r}].{function.__name__}"


def expression_at(place: ast.stmt, source: str) -> ast.expr:
    """`source` as an expression that a traceback shows at `place`."""
    expression = ast.parse(source, mode="eval").body
    for node in ast.walk(expression):
        ast.copy_location(node, place)
    return expression
