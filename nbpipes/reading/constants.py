"""Names such as `MONTHS = ["jan", "feb"]`, which loops and options may use as literals."""

import ast
import re
from collections import defaultdict
from contextlib import suppress

from ..model import Block
from .spans import python_body, try_parse
from .statements import is_immutable, substitute
from .unseen import unseen_bindings

_UNSET, _VARIES = object(), object()
_ONLY_LOOK = ("enumerate", "len", "list", "print", "reversed", "sorted", "tuple", "zip")
_WORTH_PARSING = re.compile(r"import\s*\*|\b(?:run|store|pylab|exec|globals|locals|vars|user_ns)\b")
_WORD = re.compile(r"\w+")
_COMMENT = re.compile(r"(?m)^\s*#.*|  # .*")


class Constants:
    """A constant is assigned one literal, in a plain cell, and nothing can have changed it."""

    def __init__(self) -> None:
        self._unread: dict[str, list[tuple[Block, bool]]] = defaultdict(list)
        self._values: dict[str, object] = {}
        self._any_call_may_bind = False

    def note(self, block: Block, *, is_plain: bool) -> None:
        source = python_body(block.source)
        module = try_parse(source) if _WORTH_PARSING.search(source) else None
        for statement in module.body if module else ():
            if found := set(unseen_bindings(statement)):
                self._any_call_may_bind |= "when called" in found
                self._forget("\n".join(source.split("\n")[: statement.end_lineno]))
        for word in set(_WORD.findall(block.source)):
            self._unread[word].append((block, is_plain))

    def _forget(self, code_above: str) -> None:
        words = _WORD.findall(_COMMENT.sub("", code_above))
        self._values = dict.fromkeys((*self._values, *self._unread, *words), _VARIES)
        self._unread.clear()

    def inline(self, node: ast.expr) -> ast.expr:
        """The expression with its constants spelled out, for `evaluate`."""
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        values = {name: self._value(name) for name in names}
        known = {name: v for name, v in values.items() if v is not _UNSET and v is not _VARIES}
        return substitute(node, known) if known else node

    def _value(self, name: str) -> object:
        value = _VARIES if self._any_call_may_bind else self._values.get(name, _UNSET)
        for block, is_plain in self._unread.pop(name, ()):
            if value is not _VARIES:
                value = _after(block, name, value, is_plain)
        self._values[name] = value
        return value


def _after(block: Block, name: str, value: object, is_plain: bool) -> object:
    module = try_parse(block.source) or ast.Module([], [])
    uses = [
        (parent, child)
        for parent in ast.walk(module)
        for child in ast.iter_child_nodes(parent)
        if isinstance(child, ast.Name) and child.id == name
    ]
    # Magics, imports and text for `exec` can bind a name without showing it to the tree.
    written = re.findall(rf"\b{re.escape(name)}\b", _COMMENT.sub("", block.cell.source))
    if len(written) > len(uses):
        return _VARIES
    for parent, use in uses:
        is_safe = _looks(parent) or (value is not _UNSET and is_immutable(value))
        if value is _UNSET and is_plain and parent in module.body:
            value = _assigned(parent, use)
        elif not isinstance(use.ctx, ast.Load) or not is_safe:
            return _VARIES
    return value


def _assigned(statement: ast.AST, name: ast.Name) -> object:
    match statement:
        case ast.Assign([target], source) | ast.AnnAssign(target, _, ast.expr() as source):
            with suppress(ValueError, TypeError):
                value = ast.literal_eval(source)
                items = value.items() if isinstance(value, dict) else value
                is_flat = is_immutable(tuple(items) if isinstance(value, list | dict) else value)
                return value if target is name and is_flat else _VARIES
    return _VARIES


def _looks(parent: ast.AST) -> bool:
    """Whether this use of a list or dict can neither change it nor give it another name."""
    match parent:
        case ast.For() | ast.comprehension() | ast.Compare() | ast.FormattedValue():
            return True
        case ast.Subscript(ctx=ast.Load()) | ast.Attribute(attr="items" | "keys" | "values"):
            return True
        case ast.Call(ast.Name(function)):
            return function in _ONLY_LOOK
    return False
