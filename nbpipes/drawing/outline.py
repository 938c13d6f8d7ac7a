"""The graph as text: for a terminal, and as a Mermaid flowchart."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from ..model import Edge, Plan, Task
from .legible import legible
from .wording import edge_label, one_line, summary, task_caption, task_kind

LONGEST_CHAIN = 100  # characters
ARROWS = {"known": "-->", "after": "==>", "cautious": "-.->"}
SHAPES = {
    "cell": '("{}")',
    "call": '(["{}"])',
    "file": '[/"{}"/]',
    "operator": '{{{{"{}"}}}}',
    "sensor": '>"{}"]',
}
MAPPED_SHAPE = '[["{}"]]'


def text(plan: Plan) -> str:
    """Each task in notebook order, with the tasks that it follows and why."""
    incoming: dict[str, list[Edge]] = defaultdict(list)
    for edge in plan.edges:
        incoming[edge.downstream].append(edge)
    lines = [f"{plan.settings.dag_id}: {summary(plan)}", *_chain(plan), ""]
    for planned in plan.tasks:
        about = filter(None, (f"cell {planned.task.cell.number}", task_caption(planned.task)))
        lines.append(f"{planned.id}  ({' · '.join(about)})")
        edges = incoming[planned.id]
        width = max((len(edge.upstream) for edge in edges), default=0)
        for edge in edges:
            lead = f"  ← {edge.upstream:<{width}}  "
            first, *others = edge.reasons or (edge_label(edge),)
            lines.append(lead + first + ("  [cautious]" if edge.kind == "cautious" else ""))
            lines += [" " * len(lead) + reason for reason in others]
    return "\n".join(map(one_line, lines)).rstrip()


def _chain(plan: Plan) -> list[str]:
    """The line `a >> [b, c] >> d`, where one short line says the whole graph."""
    stages: dict[frozenset[str], list[str]] = defaultdict(list)
    for planned in plan.tasks:
        stages[frozenset(planned.upstream)].append(planned.id)
    exact = all(set(stages[upper]) == lower for upper, lower in pairwise(stages))
    line = " >> ".join(
        ids[0] if len(ids) == 1 else f"[{', '.join(ids)}]" for ids in stages.values()
    )
    return [line] if exact and plan.edges and len(line) <= LONGEST_CHAIN else []


def mermaid(plan: Plan) -> str:
    # Numbers stand for tasks, since a name such as `end` is a Mermaid keyword.
    keys = {planned.id: f"t{number}" for number, planned in enumerate(plan.tasks)}
    lines = list(_subgraphs([planned.task for planned in plan.tasks], keys, ()))
    for edge in legible(plan).edges:
        label = _quoted(edge_label(edge))
        lines.append(
            f'{keys[edge.upstream]} {ARROWS[edge.kind]}|"{label}"| {keys[edge.downstream]}'
        )
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def group_path(task: Task) -> tuple[str, ...]:
    return tuple(task.options.group.split(".")) if task.options.group else ()


def _subgraphs(tasks: list[Task], keys: dict[str, str], path: tuple[str, ...]) -> Iterator[str]:
    groups: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        if below := group_path(task)[len(path) :]:
            groups[below[0]].append(task)
        else:
            shape = MAPPED_SHAPE if task.options.map else SHAPES[task_kind(task)]
            label = "<br>".join(map(_quoted, filter(None, (task.name, task_caption(task)))))
            yield keys[task.id] + shape.format(label)
    for name, members in groups.items():
        yield f'subgraph g{len(path)}{keys[members[0].id]}["{_quoted(name)}"]'
        yield from (f"  {line}" for line in _subgraphs(members, keys, (*path, name)))
        yield "end"


def _quoted(words: str) -> str:
    """Mermaid reads labels as Markdown and HTML; its numeric entities keep them text."""
    return "".join(c if c.isalnum() or c in " ,·…" else f"#{ord(c)};" for c in one_line(words))
