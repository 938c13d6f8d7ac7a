"""Layout, step two: order each layer so that few edges cross and each box stays in one piece."""

from bisect import bisect_right, insort
from collections import defaultdict

from .layers import Box, Slot

MOST_SWEEPS = 16
SWEEP_BUDGET = 150_000  # slots visited: large graphs get fewer sweeps


def order_layers(rows: list[list[Slot]]) -> None:
    """Sweep down and up by barycentres and keep the best order. Ties keep notebook order."""
    size = sum(map(len, rows))
    best, fewest = rows, None
    for sweep in range(max(2, min(MOST_SWEEPS, SWEEP_BUDGET // (size + 1)))):
        downward = sweep % 2 == 0
        previous: list[Slot] = []
        for row in rows if downward else reversed(rows):
            _sort_row(row, previous, downward, swap_ties=sweep % 4 == 2)
            previous = row
        count = crossings(rows)
        if fewest is None or count < fewest:
            best, fewest = [list(row) for row in rows], count
        if not count:
            break
    for row, chosen in zip(rows, best, strict=True):
        row[:] = chosen
        _number(row)


def crossings(rows: list[list[Slot]]) -> int:
    count = 0
    for row in rows:
        seen: list[int] = []
        for slot in row:
            ends = [lower.index for lower in slot.below]
            count += sum(len(seen) - bisect_right(seen, end) for end in ends)
            for end in ends:
                insort(seen, end)
    return count


def _number(row: list[Slot]) -> None:
    for index, slot in enumerate(row):
        slot.index = index


def _sort_row(row: list[Slot], previous: list[Slot], downward: bool, swap_ties: bool) -> None:
    wanted: dict[Slot, tuple[float, float]] = {}
    centre = -1.0
    for index, slot in enumerate(row):
        # A slot with no neighbour on that side stays beside the one before it.
        if neighbours := slot.above if downward else slot.below:
            centre = sum(neighbour.pull for neighbour in neighbours) / len(neighbours)
        wanted[slot] = (centre, -index if swap_ties else index)
    places = _box_places(wanted, previous)
    row.sort(key=lambda slot: (*(places[box] for box in slot.boxes), wanted[slot]))
    _number(row)
    for slot in row:
        # A label passes on the pull of the task beyond it. Its own index would hide ties.
        slot.pull = wanted[slot][0] if slot.layer % 2 else slot.index


def _box_places(
    wanted: dict[Slot, tuple[float, float]], previous: list[Slot]
) -> dict[Box, tuple[float, float]]:
    members: dict[Box, list[tuple[float, float]]] = defaultdict(list)
    for slot, place in wanted.items():
        for box in slot.boxes:
            members[box].append(place)
    # The tie-break is a member's own, so no outsider can sort into the middle of a box.
    places = {
        box: (sum(centre for centre, _ in inside) / len(inside), inside[0][1])
        for box, inside in members.items()
    }
    # Boxes that continue from the previous layer cannot change sides.
    siblings: dict[tuple[Box, ...], dict[Box, None]] = defaultdict(dict)
    for slot in previous:
        for depth, box in enumerate(slot.boxes):
            if box in places:
                siblings[slot.boxes[:depth]][box] = None
    for boxes in siblings.values():
        places.update(zip(boxes, sorted(places[box] for box in boxes), strict=True))
    return places
