"""A retry starts from the original inputs, and a cleared task never mixes old with new."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.by_hand import RunByHand
from support.faults import CHANGED_ONCE, changing_cells
from support.pipelines import failures, plan_of, printed, run, write_cells

from nbpipes.commands.planning import accepted, plan_notebook


def test_a_retry_starts_from_the_original_values_and_files(tmp_path, engine):
    cells = [f"%pipeline {engine}", *changing_cells(tmp_path / "tried")]
    report = run(accepted(plan_notebook(write_cells(tmp_path / "retried.ipynb", cells))))
    assert (failures(report), printed(report)) == ("", CHANGED_ONCE)
    assert (tmp_path / "tried").exists()


@pytest.fixture(params=["{}", "file://{}"], ids=["local", "remote"])
def either_store(request, tmp_path):
    return request.param.format(tmp_path / "store")


def test_results_from_before_a_clear_are_never_mixed_in(tmp_path, either_store):
    (switch := tmp_path / "switch").write_text("1")
    tasks = [
        f"first = int(open({str(switch)!r}).read())",
        "second = first * 10",
        "print(first, second)",
        "%%pipeline_task anyway --trigger-rule all_done\nprint(second)",
    ]
    by_hand = RunByHand(tmp_path, tasks, either_store)
    assert by_hand.succeed("t1", "t2", "t3") == "1 10\n"
    switch.write_text("2")
    by_hand.succeed("t1")
    assert "old and new would mix" in by_hand.fail("t3")
    assert by_hand.succeed("t2", "t3") == "2 20\n"
    switch.write_text("no number")
    by_hand.fail("t1")
    assert "no result of task t1" in by_hand.fail("t3")
    assert "left no result" in by_hand.fail("anyway")


def test_an_operators_new_result_is_not_mixed_with_what_came_of_the_old(tmp_path):
    ask = "%%pipeline_operator ask BashOperator --result word\nbash_command = 'date'"
    by_hand = RunByHand(tmp_path, [ask, "loud = word.upper()", "print(word, loud)"], tmp_path / "s")
    by_hand.results = {"ask": "old"}
    assert by_hand.succeed("t2", "t3") == "old OLD\n"
    by_hand.results = {"ask": "new"}
    assert "old and new would mix" in by_hand.fail("t3")
    assert by_hand.succeed("t2", "t3") == "new NEW\n"


def test_a_cleared_task_does_not_see_the_files_of_those_below(tmp_path, either_store):
    tasks = [
        "import os\nprint('made', file=open('note.txt', 'w'), flush=True)",
        "%%pipeline_task look --after t1\nprint(os.listdir(), open('note.txt').read().split())",
        "%%pipeline_task write --after look\nfor name in ['note.txt', 'late.txt']:\n"
        "    print('late', file=open(name, 'a'), flush=True)",
    ]
    by_hand = RunByHand(tmp_path, tasks, either_store)
    by_hand.succeed("t1", "look", "write")
    assert by_hand.succeed("look") == "['note.txt'] ['made']\n"
    (kept,) = (tmp_path / "store").glob("*/*/*/write/late.txt")
    assert kept.read_text() == "late\n"


def test_a_new_export_renews_the_copied_files_that_no_task_has_changed(tmp_path, store):
    tasks = [
        "open('made' + '.txt', 'w').write('by the run');",
        "%%pipeline_task a --after t1\nprint(int(open('number.txt').read()))",
        "%%pipeline_task b --after t1\nprint(int(open('number.txt').read()))",
        "%%pipeline_task last --after t1\nprint(open('made' + '.txt').read())",
    ]
    (tmp_path / "made.txt").write_text("from an old session")
    (tmp_path / "number.txt").write_text("not a number")
    by_hand = RunByHand(tmp_path, tasks, store, "--include *.txt")
    by_hand.succeed("t1")
    assert all("ValueError" in by_hand.fail(task) for task in "ab")
    (tmp_path / "number.txt").write_text("7")
    by_hand = RunByHand(tmp_path, tasks, store, "--include *.txt")
    assert [by_hand.succeed(task) for task in ("a", "b", "last")] == ["7\n", "7\n", "by the run\n"]


def test_a_list_that_shrinks_leaves_no_files_of_the_old_items(tmp_path, either_store):
    (switch := tmp_path / "switch").write_text("ab")
    tasks = [
        f"import os\nnames = list(open({str(switch)!r}).read())",
        "%%pipeline_task each --map name=names\nsize = open(f'{name}.out', 'w').write(name)",
        "print(size, sorted(os.listdir()))",
    ]
    by_hand = RunByHand(tmp_path, tasks, either_store)
    for text, expected in [("ab", "[1, 1] ['a.out', 'b.out']\n"), ("b", "[1] ['b.out']\n")]:
        switch.write_text(text)
        by_hand.outcomes.clear()
        by_hand.succeed("t1")
        by_hand.succeed("each", list_items=True)
        for index in range(len(text)):
            by_hand.succeed("each", map_index=index)
        assert by_hand.succeed("t3") == expected


def test_runs_at_the_same_time_keep_to_their_own_values_and_files(tmp_path, store):
    tasks = [
        "%%pipeline_params\nseed = 0",
        "%%pipeline_task each --map n=range(3)\n"
        "open(f'{n}.txt', 'w').write(str(seed))\nown = n + seed",
        "print(own, [open(f'{n}.txt').read() for n in range(3)])",
    ]
    plan, seeds = plan_of(tmp_path, tasks), [10, 20, 30, 40]
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda seed: run(plan, params={"seed": seed}), seeds))
    for seed, report in zip(seeds, reports, strict=True):
        assert printed(report) == f"{[seed, seed + 1, seed + 2]} {[str(seed)] * 3}\n"
        assert Path(report.workdir, "2.txt").read_text() == str(seed)
