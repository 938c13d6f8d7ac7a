"""A layered layout of a graph with nested groups, in pixels. It knows nothing of tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from .layers import Box, Layers, Link, Node, Slot, build_layers
from .ordering import order_layers
from .spacing import space_layers

Direction = Literal["down", "right"]
Point = tuple[float, float]

MARGIN = 20.0
BOX_PADDING = 12.0
BOX_HEADER = 30.0
SHORTEST_BEND = 17.0
LONGEST_BEND = 110.0


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


@dataclass(frozen=True)
class Layout:
    direction: Direction
    width: float
    height: float
    nodes: list[Rect]
    labels: list[Rect]
    routes: list[list[Point]]  # where each link starts, begins and ends each bend, and ends
    boxes: list[tuple[tuple[str, ...], Rect]]  # outer ones first


def lay_out(nodes: Sequence[Node], links: Sequence[Link], direction: Direction) -> Layout:
    layers = build_layers(nodes, links)
    order_layers(layers.rows)
    # A box has its title on top, which is along the flow in one direction and across in the other.
    lead, opening = (BOX_HEADER, BOX_PADDING) if direction == "down" else (BOX_PADDING, BOX_HEADER)
    space_layers(layers.rows, opening, BOX_PADDING)
    _start_at_margin(layers, opening)
    frame = _Frame(direction, _bands(layers, lead))
    placed = [frame.rect(slot) for slot in layers.nodes]
    labels = [frame.rect(route[1]) for route in layers.routes]
    routes = [frame.route(route) for route in layers.routes]
    boxes = _box_rects(layers, frame)
    rects = [*placed, *labels, *(rect for _, rect in boxes)]
    corners = [*((r.right, r.bottom) for r in rects), *(p for route in routes for p in route)]
    width = max((x for x, _ in corners), default=0) + MARGIN
    height = max((y for _, y in corners), default=0) + MARGIN
    return Layout(direction, width, height, placed, labels, routes, boxes)


def _start_at_margin(layers: Layers, opening: float) -> None:
    slots = [slot for row in layers.rows for slot in row]
    starts = (slot.across - slot.breadth / 2 - opening * len(slot.boxes) for slot in slots)
    shift = MARGIN - min(starts, default=0)
    for slot in slots:
        slot.across += shift


def _bands(layers: Layers, lead: float) -> list[tuple[float, float]]:
    """Where each layer starts and ends along the flow."""
    bands = []
    at = MARGIN
    for number, row in enumerate(layers.rows):
        at += lead * max((sum(b.first == number for b in slot.boxes) for slot in row), default=0)
        depth = max((slot.depth for slot in row), default=0)
        bands.append((at, at + depth))
        closed = max((sum(b.last == number for b in slot.boxes) for slot in row), default=0)
        shifts = (abs(slot.across - lower.across) for slot in row for lower in slot.below)
        bend = round(min(SHORTEST_BEND + max(shifts, default=0) * 0.16, LONGEST_BEND))
        at += depth + BOX_PADDING * closed + bend
    return bands


@dataclass(frozen=True)
class _Frame:
    """Turns places across and along the flow into x and y."""

    direction: Direction
    bands: list[tuple[float, float]]

    def point(self, across: float, along: float) -> Point:
        return (across, along) if self.direction == "down" else (along, across)

    def extent(self, slot: Slot) -> tuple[float, float]:
        middle = sum(self.bands[slot.layer]) / 2
        return middle - slot.depth / 2, middle + slot.depth / 2

    def rect(self, slot: Slot) -> Rect:
        start, end = self.extent(slot)
        half = slot.breadth / 2
        return Rect(*self.point(slot.across - half, start), *self.point(slot.across + half, end))

    def route(self, slots: list[Slot]) -> list[Point]:
        """Edges bend only between layers, where there is nothing to hit."""
        points = [self.point(slots[0].across, self.extent(slots[0])[1])]
        for upper, lower in pairwise(slots):
            if abs(upper.across - lower.across) > 0.01:
                points.append(self.point(upper.across, self.bands[upper.layer][1]))
                points.append(self.point(lower.across, self.bands[lower.layer][0]))
        points.append(self.point(slots[-1].across, self.extent(slots[-1])[0]))
        return points


def _box_rects(layers: Layers, frame: _Frame) -> list[tuple[tuple[str, ...], Rect]]:
    contents: dict[Box, list[Rect]] = {box: [] for box in layers.boxes}
    parents: dict[Box, Box] = {}
    for row in layers.rows:
        for slot in row:
            if slot.boxes and (slot.depth or slot.above):
                contents[slot.boxes[-1]].append(frame.rect(slot))
                parents.update(zip(slot.boxes[1:], slot.boxes, strict=False))
    rects = []
    for box in sorted(layers.boxes, key=lambda box: -len(box.group)):
        lefts, tops, rights, bottoms = zip(*contents[box], strict=True)
        rect = Rect(
            min(lefts) - BOX_PADDING,
            min(tops) - BOX_HEADER,
            max(rights) + BOX_PADDING,
            max(bottoms) + BOX_PADDING,
        )
        rects.append((box.group, rect))
        if box in parents:
            contents[parents[box]].append(rect)
    return rects[::-1]
