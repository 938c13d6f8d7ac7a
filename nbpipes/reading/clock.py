"""A scheduled notebook that takes its day from the clock, which no backfill can turn back."""

import ast
import re
from collections.abc import Iterator, Sequence

from ..model import Block, Problem
from .spans import nodes_of

_MENTION = re.compile(r"today\(|now\(")


def days_from_the_clock(blocks: Sequence[Block]) -> Iterator[Problem]:
    """One note at most, and none where the notebook knows of the run's own date."""
    if any(re.search(r"\bnbpipes\b.*\bcontext\b", block.source) for block in blocks):
        return
    for block, node in nodes_of(blocks, _MENTION):
        if _is_a_day(node):
            yield Problem(
                "day-from-clock",
                "This takes the day from the clock, so a backfill or a late rerun works on the "
                "wrong day.",
                "Use nbpipes.context.ds, or nbpipes.context.logical_date.",
                block.cell,
                node.lineno + block.first_line - 1,
                severity="note",
            )
            return


def _is_a_day(node: ast.AST) -> bool:
    """A bare `now()` is more often a time stamp or a stopwatch."""
    match node:
        case ast.Call(ast.Attribute(attr="today")):
            return True
        case ast.Attribute(ast.Call(ast.Attribute(attr="now" | "utcnow")), "date" | "normalize"):
            return True
        case ast.BinOp(ast.Call(ast.Attribute(attr="now" | "utcnow")), ast.Sub(), ast.Call(span)):
            return ast.unparse(span).lower().endswith(("delta", "offset"))
    return False
