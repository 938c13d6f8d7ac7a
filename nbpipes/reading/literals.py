"""Python literals, from source and back."""

import ast
import math

# Besides SyntaxError: null bytes, and nesting too deep for the parser.
NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse_literal(source: str | ast.expr) -> object:
    """The value of a literal. Raises ValueError for anything else."""
    try:
        node = ast.parse(source.strip(), mode="eval").body if isinstance(source, str) else source
        value = ast.literal_eval(node)
    except (*NOT_PYTHON, TypeError) as error:
        raise ValueError("not a literal") from error
    if any(isinstance(part, ast.Constant) and part.value is ... for part in ast.walk(node)):
        raise ValueError("a placeholder, not a value")
    return value


def is_literal(node: ast.expr) -> bool:
    try:
        parse_literal(node)
    except ValueError:
        return False
    return True


def literal_source(value: object) -> str:
    """Source for a literal that is the same in every process, unlike the `repr` of a set."""
    match value:
        case float() if math.isinf(value):
            return "1e999" if value > 0 else "-1e999"
        case list():
            return f"[{', '.join(map(literal_source, value))}]"
        case tuple():
            return f"({', '.join(map(literal_source, value))}{',' * (len(value) == 1)})"
        case set() if value:
            return f"{{{', '.join(sorted(map(literal_source, value)))}}}"
        case dict():
            pairs = (f"{literal_source(k)}: {literal_source(v)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
    return repr(value)
