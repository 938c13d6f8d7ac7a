"""What a user is told about mapped items, conditions and branches."""

import pytest
from support.airflow_notebooks import plan_of, write_notebook
from support.pipelines import failures, run
from support.plans import as_tasks, plan_cells

from nbpipes.commands.run import Ran


def test_a_run_says_which_item_or_option_failed_and_why_a_task_was_skipped(tmp_path):
    plan = plan_of(
        write_notebook(
            tmp_path / "n.ipynb",
            "import nbpipes\n@nbpipes.task.branch\ndef choose():\n    return 'taken'",
            "%%pipeline_task each --map n, text=[(1, 'a'), (0, 'b' * 300)]\n1 / n",
            "%%pipeline_task uneven --map a, b=[(1, 2, 3)]\npass",
            "%%pipeline_task no_list --map n=0.5\npass",
            "choose()",
            "%%pipeline_task taken --after choose --when 1 > 2\npass",
            "%%pipeline_task other --after choose --when 1 / 0\npass",
        )
    )
    report = run(plan)
    told = failures(report)
    assert "Its item: n = 0, text = <str>" in told
    assert "into a, b, but this one has 3" in told
    assert "It comes from `0.5`, in the task's --map." in told
    assert [task.message for task in report.tasks[-2:]] == [
        "--when 1 > 2 is false",
        "Its branch did not choose it.",
    ]
    assert "1 of 2 items failed." in Ran(plan, report).text()


@pytest.mark.parametrize(
    ("tasks", "said"),
    [
        (["--map n in [1]\nprint(n)"], "Write n=[1]."),
        (["--map n=[1] --when n > 0\npass"], "filter the list in --map"),
        (["--map k, n=[(1, 2)]\npass", "print(n)"], "only in the body of task t1"),
        (["d = {'a': []}", "--map k, v=d.items()\nv.append(k)", "print(d)"], "Change a copy"),
    ],
)
def test_a_mistake_with_an_item_gets_one_message(tmp_path, tasks, said):
    (problem,) = plan_cells(tmp_path, *as_tasks(*tasks)).problems
    assert said in str(problem)
