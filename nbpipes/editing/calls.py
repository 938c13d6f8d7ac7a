"""Edit the options of one call: `f.override(...)`, or the keywords of `nbpipes.run_file`."""

import ast
from datetime import timedelta
from typing import Any

from ..errors import Refused
from ..model import Problem, Task
from ..reading.literals import is_literal, literal_source, parse_literal
from ..reading.spans import Spans
from ..reading.values import write_duration


def typed_after(task: Task) -> tuple[str, ...]:
    """The names in the call's own `after=`, or the ids that it means if it is not all text."""
    call = _options_call(task, _callee(task)[2]) if task.call and task.call.callee else None
    for keyword in call.keywords if call else ():
        if keyword.arg == "after" and is_literal(keyword.value):
            listed = getattr(keyword.value, "elts", [keyword.value])
            return tuple(str(parse_literal(item)) for item in listed)
    return task.options.after


def set_override(task: Task, name: str, value: Any) -> str:
    start, end, node = _callee(task)
    source = task.cell.source
    text = f"({source[start:end]})"
    spans = Spans(text, ast.parse(text))
    call = _options_call(task, node)
    arguments = [spans.text(argument) for argument in call.args] if call else []
    keywords = {k.arg or spans.text(k): spans.text(k) for k in call.keywords} if call else {}
    written = _keyword(name, value)
    if not written and name not in keywords and getattr(task.options, name, None):
        written = f"{name}={[] if name == 'after' else None}"  # the decorator sets it
    listed = ", ".join(filter(None, [*arguments, *(keywords | {name: written}).values()]))
    if task.kind == "file":
        assert call
        edited = f"{spans.text(call.func)}({listed})"
    else:
        function = call.func.value if call and isinstance(call.func, ast.Attribute) else node
        edited = spans.text(function) + (f".override({listed})" if listed else "")
    return source[:start] + edited + source[end:]


def _callee(task: Task) -> tuple[int, int, ast.expr]:
    if not task.call or not task.call.callee:
        cause = f"{task.id} comes from a loop, whose tasks share one call."
        fix = "Edit the call's override(...) in the cell."
        raise Refused(Problem("cannot-edit", cause, fix, task.cell, task=task.id))
    start, end = task.call.callee
    return start, end, ast.parse(f"({task.cell.source[start:end]})", mode="eval").body


def _options_call(task: Task, node: ast.expr) -> ast.Call | None:
    if not isinstance(node, ast.Call):
        return None
    return node if task.kind == "file" or getattr(node.func, "attr", "") == "override" else None


def _keyword(name: str, value: Any) -> str:
    if value is None or value is False or value == ():
        return ""
    if isinstance(value, timedelta):
        value = write_duration(value)
    return f"{name}={literal_source(list(value) if isinstance(value, tuple) else value)}"
