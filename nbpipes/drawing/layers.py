"""Layout, step one: put tasks, edge labels and the lanes of long edges into layers.

Tasks take the even layers. Each edge has its label in the odd layer after its source, so labels
are placed like anything else and never overlap.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

# Lanes cost one slot for each layer that an edge passes, which is quadratic at worst. Past this
# many, the longest edges get no lane and may cross tasks.
LANE_BUDGET = 60_000
LANE_BREADTH = 2.0
# A group whose tasks lie further apart than this many layers gets a box for each part.
LONGEST_GAP_IN_BOX = 8


@dataclass(frozen=True)
class Node:
    """Something to place. Breadth runs across the flow, depth along it."""

    breadth: float
    depth: float
    group: tuple[str, ...] = ()


@dataclass(frozen=True)
class Link:
    """An edge from a node to a later one. Links of one style share their lane to a target."""

    source: int
    target: int
    label: Node
    style: str = ""


@dataclass(eq=False)
class Box:
    """The frame around a group, from its first layer to its last."""

    group: tuple[str, ...]
    first: int
    last: int


@dataclass(eq=False)
class Slot:
    """A place in a layer."""

    layer: int
    boxes: tuple[Box, ...]  # outermost first
    breadth: float = LANE_BREADTH
    depth: float = 0
    above: list["Slot"] = field(default_factory=list)
    below: list["Slot"] = field(default_factory=list)
    index: int = 0
    pull: float = 0  # where it draws its neighbours while layers are ordered
    across: float = 0


@dataclass
class Layers:
    rows: list[list[Slot]]
    nodes: list[Slot]
    routes: list[list[Slot]]  # for each link: its source, its label, any lane, its target
    boxes: list[Box]


def layer_numbers(count: int, links: Sequence[Link]) -> list[int]:
    """Each node as early as it can be, then later where that shortens more edges than it
    stretches."""
    sources: list[list[int]] = [[] for _ in range(count)]
    targets: list[list[int]] = [[] for _ in range(count)]
    for link in links:
        sources[link.target].append(link.source)
        targets[link.source].append(link.target)
    numbers: list[int] = []
    for node in range(count):
        numbers.append(max((numbers[source] + 2 for source in sources[node]), default=0))
    for node in reversed(range(count)):
        if len(targets[node]) > len(sources[node]):
            numbers[node] = min(numbers[target] for target in targets[node]) - 2
    return numbers


def build_layers(nodes: Sequence[Node], links: Sequence[Link]) -> Layers:
    numbers = layer_numbers(len(nodes), links)
    boxes, boxes_of = _boxes(nodes, numbers)
    slots = [
        Slot(number, around, node.breadth, node.depth)
        for node, number, around in zip(nodes, numbers, boxes_of, strict=True)
    ]
    routes = list(_routes(slots, links))
    rows: list[list[Slot]] = [[] for _ in range(max(numbers, default=-1) + 1)]
    for slot in dict.fromkeys([*slots, *(slot for route in routes for slot in route)]):
        rows[slot.layer].append(slot)
    _hold_boxes_open(rows, boxes_of)
    return Layers(rows, slots, routes, boxes)


def shared_boxes(one: tuple[Box, ...], other: tuple[Box, ...]) -> tuple[Box, ...]:
    return tuple(box for box, twin in zip(one, other, strict=False) if box is twin)


def _boxes(nodes: Sequence[Node], numbers: list[int]) -> tuple[list[Box], list[tuple[Box, ...]]]:
    parts: dict[tuple[str, ...], list[Box]] = defaultdict(list)
    boxes_of: list[tuple[Box, ...]] = [()] * len(nodes)
    for index in sorted(range(len(nodes)), key=numbers.__getitem__):
        group, layer = nodes[index].group, numbers[index]
        for length in range(1, len(group) + 1):
            boxes = parts[group[:length]]
            if not boxes or layer - boxes[-1].last > LONGEST_GAP_IN_BOX:
                boxes.append(Box(group[:length], layer, layer))
            boxes[-1].last = layer
            boxes_of[index] += (boxes[-1],)
    return [box for boxes in parts.values() for box in boxes], boxes_of


def _longest_lane(spans: list[int]) -> int:
    spent = 0
    for span in sorted(spans):
        spent += span - 2
        if spent > LANE_BUDGET:
            return span - 1
    return max(spans, default=0)


def _routes(slots: list[Slot], links: Sequence[Link]) -> Iterator[list[Slot]]:
    longest = _longest_lane([slots[link.target].layer - slots[link.source].layer for link in links])
    lanes: dict[tuple[object, ...], Slot] = {}
    joined: set[tuple[Slot, Slot]] = set()
    for link in links:
        source, target = slots[link.source], slots[link.target]
        boxes = shared_boxes(source.boxes, target.boxes)
        route = [source, Slot(source.layer + 1, boxes, link.label.breadth, link.label.depth)]
        if target.layer - source.layer <= longest:
            for layer in range(source.layer + 2, target.layer):
                key = (target, link.style, boxes, layer)
                if key not in lanes:
                    lanes[key] = Slot(layer, boxes)
                route.append(lanes[key])
        route.append(target)
        for upper, lower in pairwise(route):
            if lower.layer == upper.layer + 1 and (upper, lower) not in joined:
                joined.add((upper, lower))
                upper.below.append(lower)
                lower.above.append(upper)
        yield route


def _hold_boxes_open(rows: list[list[Slot]], boxes_of: list[tuple[Box, ...]]) -> None:
    """Give a box a slot in each layer that it spans, so that strangers keep out of it."""
    held = {(box, slot.layer) for row in rows for slot in row for box in slot.boxes}
    paths = dict.fromkeys(path[:end] for path in boxes_of for end in range(1, len(path) + 1))
    for path in sorted(paths, key=len, reverse=True):
        for layer in range(path[-1].first, path[-1].last):
            if (path[-1], layer) not in held:
                rows[layer].append(Slot(layer, path))
                held.update((box, layer) for box in path)
