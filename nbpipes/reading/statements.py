"""A cell's top-level statements as pieces of source, and pieces put together as blocks."""

import ast
import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from ..model import Block
from . import limits
from .functions import bound_names
from .imports import Imports
from .literals import literal_source
from .spans import Spans
from .static import NotStatic, evaluate


@dataclass(frozen=True)
class Piece:
    text: str
    line: int  # of the block that it comes from
    is_simple: bool = True  # it may share a line with another
    shows: bool = False  # an expression, which IPython displays if it comes last


def piece_of(statement: ast.stmt) -> Piece:
    """A statement that was rewritten."""
    text = ast.unparse(ast.fix_missing_locations(statement))
    return Piece(text, statement.lineno, "\n" not in text, isinstance(statement, ast.Expr))


def typed_pieces(spans: Spans, statements: Sequence[ast.stmt]) -> Iterator[Piece]:
    """Each statement as it was typed, magics and comments included."""
    lines = [line.removeprefix(spans.indent) for line in spans.source.split("\n")]
    starts = [
        min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        for statement in statements
    ]
    for place, (statement, start) in enumerate(zip(statements, starts, strict=True)):
        end = statement.end_lineno or start
        following = starts[place + 1] if place + 1 < len(starts) else len(lines) + 1
        if end == following or (place and statements[place - 1].end_lineno == start):
            yield piece_of(statement)
            continue
        while end + 1 < following and lines[end - 1].endswith("\\"):  # a magic that goes on
            end += 1
        yield Piece(
            "\n".join(lines[start - 1 : end]), start, False, isinstance(statement, ast.Expr)
        )


def assemble(whole: Block, pieces: Sequence[Piece], *, shows: bool = False) -> Block:
    """A block in which each piece stands on its own line of the cell, where that can be."""
    first = pieces[0].line
    lines: list[str] = []
    for before, piece in zip([None, *pieces], pieces, strict=False):
        if before and before.is_simple and piece.is_simple and before.line == piece.line:
            lines[-1] += f"; {piece.text}"
        else:
            lines += [""] * (piece.line - first - len(lines)) + piece.text.split("\n")
    if pieces[-1].shows and not shows:
        lines.append("pass")
    source = "\n".join(lines)
    return replace(whole, source=source, first_line=whole.first_line + first - 1, is_part=True)


def rounds(
    target: ast.expr, items: ast.expr, known: Mapping[str, object], imports: Imports
) -> list[dict[str, object]]:
    """What a loop's variables hold in each round. Raises NotStatic."""
    if any(not is_immutable(known.get(getattr(node, "id", ""))) for node in ast.walk(items)):
        raise NotStatic  # the code before this may have changed that list or dict
    try:
        values = list(islice(evaluate(items, known, imports), limits.MAX_UNROLLED_CALLS + 1))
        if not 0 < len(values) <= limits.MAX_UNROLLED_CALLS:
            raise NotStatic
        found = [_unpack(target, value) for value in values]
        if ast.literal_eval(literal_source(found)) != found:
            raise NotStatic
    except (TypeError, ValueError, SyntaxError):
        raise NotStatic from None
    return found


def constant(
    statement: ast.stmt, known: Mapping[str, object], imports: Imports
) -> dict[str, object]:
    """What `name = f"month_{n}"` binds. Nothing for any other kind of statement."""
    match statement:
        case ast.Assign([ast.Name() as target], value):
            with suppress(NotStatic):
                (bound,) = rounds(target, ast.List([value], ast.Load()), known, imports)
                return bound if is_immutable(bound[target.id]) else {}
    return {}


def can_unroll(loop: ast.For) -> bool:
    inner = [node for statement in loop.body for node in ast.walk(statement)]
    rebound = {name for statement in loop.body for name in bound_names(statement)}
    return (
        not loop.orelse
        and not any(isinstance(node, ast.Break | ast.Continue) for node in inner)
        and rebound.isdisjoint(bound_names(loop.target))
    )


def is_immutable(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(is_immutable, value))
    return not isinstance(value, list | dict | set)


def substitute(node: ast.expr, values: Mapping[str, object]) -> ast.expr:
    """A copy of an expression that has no scopes inside, with values in place of names."""

    class Substitute(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.AST:
            if name.id not in values:
                return name
            return ast.parse(literal_source(values[name.id]), mode="eval").body

    result: ast.expr = Substitute().visit(copy.deepcopy(node))
    return result


def _unpack(target: ast.expr, value: object) -> dict[str, object]:
    match target, value:
        case ast.Name(name), _:
            return {name: value}
        case ast.Tuple(targets) | ast.List(targets), list() | tuple():
            pairs = zip(targets, value, strict=True)
            return {name: part for pair in pairs for name, part in _unpack(*pair).items()}
    raise NotStatic
