"""What must hold in every layout, and how good it is on graphs whose best layout is known."""

import random
from itertools import combinations, pairwise
from pathlib import Path

import pytest

from nbpipes.drawing import layers
from nbpipes.drawing.layout import Rect
from nbpipes.drawing.scene import arrange
from nbpipes.model import (
    Cell,
    Edge,
    Notebook,
    Pipeline,
    Plan,
    PlannedTask,
    Settings,
    Task,
    TaskOptions,
)

GROUPS = ("", "", "a.", "b.", "a.x.", "a.y.", "a.x.deep.", "c.z.")


def graph_plan(graph):
    """A plan with these tasks, each given with the ids of those before it."""
    tasks, edges = [], []
    for number, (task_id, upstream) in enumerate(graph.items(), 1):
        group, _, name = task_id.rpartition(".")
        cell = Cell(task_id, number, "code", "")
        task = Task(name, "cell", cell, (), TaskOptions(group=group or None))
        tasks.append(PlannedTask(task, tuple(upstream)))
        edges += (Edge(each, task_id, "known", (), (each,)) for each in upstream)
    pipeline = Pipeline(Notebook(Path("drawn.ipynb"), ()), Settings("drawn"), (), ())
    return Plan(pipeline, (), tuple(tasks), tuple(edges))


def random_graph(size, seed, reach=10, groups=("",)):
    chance, ids, graph = random.Random(seed), [], {}
    for number in range(size):
        near = ids[-reach:]
        ids.append(f"{chance.choice(groups)}t{number}")
        graph[ids[-1]] = chance.sample(near, min(len(near), chance.randint(0, 3)))
    return graph


def overlap(one, other):
    across = min(one.right, other.right) - max(one.left, other.left)
    down = min(one.bottom, other.bottom) - max(one.top, other.top)
    return across > 0.01 and down > 0.01


def holds(outer, inner):
    return outer[:2] <= inner[:2] and all(
        (outer.top <= inner.top, outer.right >= inner.right, outer.bottom >= inner.bottom)
    )


def middle(rect):
    return pytest.approx((rect.left + rect.right) / 2, abs=0.5)


def crossings(layout):
    def turn(a, b, c):
        return round((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]), 3)

    segments = {segment for route in layout.routes for segment in pairwise(route)}
    return sum(
        turn(a, b, c) * turn(a, b, d) < 0 and turn(c, d, a) * turn(c, d, b) < 0
        for (a, b), (c, d) in combinations(segments, 2)
    )


@pytest.fixture(params=range(24))
def drawn(request):
    seed = request.param
    plan = graph_plan(random_graph(40, seed, reach=3 + seed, groups=GROUPS))
    return plan, arrange(plan, "down" if seed % 2 else "right")


def test_nothing_overlaps_or_leaves_the_picture(drawn):
    _, layout = drawn
    rects = [*layout.nodes, *layout.labels]
    assert not [pair for pair in combinations(rects, 2) if overlap(*pair)]
    picture = Rect(0, 0, layout.width, layout.height)
    assert all(holds(picture, rect) for rect in [*rects, *(box for _, box in layout.boxes)])


def test_a_box_holds_its_group_and_nothing_else(drawn):
    plan, layout = drawn
    for planned, rect in zip(plan.tasks, layout.nodes, strict=True):
        path = tuple(planned.id.split(".")[:-1])
        touched = [(group, holds(box, rect)) for group, box in layout.boxes if overlap(box, rect)]
        assert touched == [(path[: end + 1], True) for end in range(len(path))]
    for (outer_group, outer), (inner_group, inner) in combinations(layout.boxes, 2):
        if overlap(outer, inner):
            assert inner_group[: len(outer_group)] == outer_group != inner_group
            assert holds(outer, inner)


def test_edges_go_forward_and_through_no_task(drawn):
    _, layout = drawn
    along = layout.direction == "down"
    for route in layout.routes:
        for start, end in pairwise(route):
            assert start[along] <= end[along]
            (left, right), (top, bottom) = map(sorted, zip(start, end, strict=True))
            swept = Rect(left - 0.1, top - 0.1, right + 0.1, bottom + 0.1)
            inside = (Rect(n.left + 1, n.top + 1, n.right - 1, n.bottom - 1) for n in layout.nodes)
            assert not any(overlap(swept, node) for node in inside)


def test_a_diamond_is_symmetric_and_its_tail_straight():
    graph = {"read": [], "a": ["read"], "b": ["read"], "merge": ["a", "b"], "end": ["merge"]}
    read, a, b, merge, end = arrange(graph_plan(graph), "down").nodes
    assert a.right < b.left
    assert (a.left + b.right) / 2 == middle(read) == middle(merge).expected == middle(end)


@pytest.mark.parametrize("seed", range(6))
def test_a_tree_in_any_notebook_order_has_no_crossing(seed):
    chance, tree = random.Random(seed), {"t0": []}
    for number in range(1, 50):
        tree[f"t{number}"] = [chance.choice(list(tree))]
    assert crossings(arrange(graph_plan(tree))) == 0


def test_only_the_crossing_that_cannot_be_avoided_remains():
    ladder = {"a": [], "b": [], "c": [], "x": ["c"], "y": ["a", "c"], "z": ["b", "a"]}
    assert crossings(arrange(graph_plan(ladder), "down")) == 0
    square = {"a": [], "b": [], "x": ["a", "b"], "y": ["a", "b"]}
    assert crossings(arrange(graph_plan(square), "down")) == 1


def test_a_wide_graph_turns_sideways():
    fan = {"read": [], **{f"t{number}": ["read"] for number in range(12)}}
    assert arrange(graph_plan(fan)).direction == "right"
    assert arrange(graph_plan({"a": [], "b": ["a"]})).direction == "down"


def test_no_tasks_make_an_empty_picture():
    assert arrange(graph_plan({})).nodes == []


def test_thousands_of_long_edges_stay_within_the_budget():
    count, box = 5000, layers.Node(10, 10)
    links = [layers.Link(number, number + 1, box) for number in range(count - 1)]
    links += [layers.Link(number, count - 1 - number, box) for number in range(count // 2 - 1)]
    nodes = [layers.Node(10, 10, (f"g{number % 2500}",)) for number in range(count)]
    built = layers.build_layers(nodes, links)
    assert sum(map(len, built.rows)) <= count + len(links) + layers.LANE_BUDGET
    assert len(built.routes) == len(links)


def test_five_thousand_tasks_are_all_placed_apart():
    layout = arrange(graph_plan(random_graph(5000, seed=1, groups=GROUPS)))
    assert len({(rect.left, rect.top) for rect in layout.nodes}) == 5000
