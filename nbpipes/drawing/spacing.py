"""Layout, step three: place the ordered slots across the flow.

Slots that should line up, and each side of a box, become one column. Columns are drawn towards
their neighbours and pushed apart again, a fixed number of times, so the work is linear.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import median

from .layers import Box, Slot, shared_boxes

GAP = 20.0
GRAVITY = 0.5
MOST_ROUNDS = 20
ROUND_BUDGET = 150_000  # columns visited: large graphs get fewer rounds


@dataclass(eq=False)
class Column:
    at: float = 0
    pulls: list["Column"] = field(default_factory=list)
    # The columns on each side, with the least distance to them.
    before: dict["Column", float] = field(default_factory=dict)
    after: dict["Column", float] = field(default_factory=dict)


Side = tuple[Box, bool]  # True for the side where the box opens


def space_layers(rows: list[list[Slot]], opening: float, closing: float) -> None:
    """Set each slot's `across`, leaving a margin of `opening` and `closing` inside boxes."""
    lines = [list(_with_sides(row)) for row in rows]
    column_of = _columns(lines)
    for line in lines:
        for left, right in pairwise(line):
            one, other = column_of[left], column_of[right]
            distance = max(_distance(left, right, opening, closing), one.after.get(other, 0))
            one.after[other] = other.before[one] = distance
    slots = [slot for row in rows for slot in row]
    for slot in slots:
        column = column_of[slot]
        neighbours = (column_of[neighbour] for neighbour in (*slot.above, *slot.below))
        column.pulls += [neighbour for neighbour in neighbours if neighbour is not column]
    sides = {column: item[1] for item, column in column_of.items() if isinstance(item, tuple)}
    _settle(list(dict.fromkeys(column_of.values())), sides)
    for slot in slots:
        slot.across = column_of[slot].at


def _with_sides(row: list[Slot]) -> Iterator[Slot | Side]:
    inside: tuple[Box, ...] = ()
    for slot in row:
        kept = len(shared_boxes(inside, slot.boxes))
        yield from ((box, False) for box in reversed(inside[kept:]))
        yield from ((box, True) for box in slot.boxes[kept:])
        yield slot
        inside = slot.boxes
    yield from ((box, False) for box in reversed(inside))


def _distance(left: Slot | Side, right: Slot | Side, opening: float, closing: float) -> float:
    halves = sum(item.breadth / 2 for item in (left, right) if isinstance(item, Slot))
    if isinstance(left, tuple) and left[1]:
        return halves + opening
    if isinstance(right, tuple) and not right[1]:
        return halves + closing
    return halves + GAP


def _columns(lines: list[list[Slot | Side]]) -> dict[Slot | Side, Column]:
    """Line a slot up with its only neighbour above, unless that would cross another column."""
    column_of: dict[Slot | Side, Column] = {}
    for upper, lower in pairwise([[], *lines]):
        index_above = {item: index for index, item in enumerate(upper)}
        walls = [index_above[item] for item in reversed(lower) if item in index_above]
        reached = -1
        for item in lower:
            if item in index_above:
                reached = walls.pop()
                continue
            partner = _partner(item) if isinstance(item, Slot) else None
            if partner and reached < index_above[partner] < (walls[-1] if walls else len(upper)):
                reached = index_above[partner]
                column_of[item] = column_of[partner]
            else:
                column_of[item] = Column()
    return column_of


def _partner(slot: Slot) -> Slot | None:
    # Where labels join a lane, the lane is what goes straight on.
    joins_lane = not slot.depth and len(slot.above) > 1
    above = [upper for upper in slot.above if not (joins_lane and upper.depth)]
    return above[0] if len(above) == 1 and len(above[0].below) == 1 else None


def _settle(columns: list[Column], sides: dict[Column, bool]) -> None:
    order = list(TopologicalSorter({column: column.before for column in columns}).static_order())
    pulled = [column for column in columns if column.pulls]
    _push_apart(order)
    rounds = max(4, min(MOST_ROUNDS, ROUND_BUDGET // (len(columns) + 1)))
    for round_ in range(rounds):
        for column in reversed(pulled) if round_ % 2 else pulled:
            column.at = sum(other.at for other in column.pulls) / len(column.pulls)
        # A pull to the middle, which fades, keeps loosely joined parts from drifting apart.
        for column in columns:
            column.at *= 1 - GRAVITY * (1 - (round_ + 1) / rounds)
        _hug_contents(order, sides)
        _push_apart(order)
    # Means balance a drawing, but medians straighten its edges.
    for sweep in (order, order[::-1]) * 2:
        for column in sweep:
            wanted = median(other.at for other in column.pulls) if column.pulls else column.at
            column.at = min(max(wanted, _lowest(column)), _highest(column))


def _lowest(column: Column) -> float:
    return max((other.at + gap for other, gap in column.before.items()), default=float("-inf"))


def _highest(column: Column) -> float:
    return min((other.at - gap for other, gap in column.after.items()), default=float("inf"))


def _hug_contents(order: list[Column], sides: dict[Column, bool]) -> None:
    for column in reversed(order):
        if sides.get(column) is True:
            column.at = _highest(column)
    for column in order:
        if sides.get(column) is False:
            column.at = _lowest(column)


def _push_apart(order: list[Column]) -> None:
    """Pushing either way clears all overlaps, and so does the mean of both, which is centred."""
    wanted = [column.at for column in order]
    for column in order:
        column.at = max(column.at, _lowest(column))
    forward = [column.at for column in order]
    for column, at in zip(reversed(order), reversed(wanted), strict=True):
        column.at = min(at, _highest(column))
    for column, at in zip(order, forward, strict=True):
        column.at = (column.at + at) / 2
