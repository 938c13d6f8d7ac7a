"""A notebook with every kind of mistake, through the command line."""

import json
import re
import subprocess
import sys

import pytest
from support.reading import save

# Each cell, and the words of each message about it.
CELLS = {
    '%pipeline --schedule "61 * * * *" --start-date 2027-13-01 --include gone.csv --retrys 2': [
        "gone.csv matches no file",
        "bad minute",
        "'2027-13-01' is not a date",
        "Did you mean --retries?",
    ],
    "%%pipeline_task read\ntotal = 1": [],
    "%%pipeline_task read\nprint(totl)": ["already has a task named read", "Did you mean total?"],
    '%%pipeline_task "a b" --after raed': ["not a valid name", "Did you mean read?"],
    "%%pipeline_task early --after late\nprint(made)": ["cycle", "defined only further down"],
    "%%pipeline_task late --after early\nmade = 1": [],
    "%%pipeline_task broken\nvalue = (": ["never closed"],
    "%%pipeline_task last\nprint(value, nowhere)": ["nowhere is not defined anywhere"],
}


def refused(folder, *arguments):
    before = set(folder.rglob("*"))
    command = [sys.executable, "-m", "nbpipes", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode, set(folder.rglob("*"))) == (2, before)
    assert "Traceback" not in done.stdout + done.stderr
    return done


@pytest.mark.parametrize("command", ["check", "graph", "export", "run", "verify"])
def test_every_problem_is_reported_at_once(tmp_path, command):
    save(tmp_path / "bad.ipynb", *CELLS)
    done = refused(tmp_path, command, "bad.ipynb")
    messages = re.split("(?m)^error: ", done.stdout + done.stderr)[1:]
    expected = [(n, words) for n, each in enumerate(CELLS.values(), 1) for words in each]
    assert len(messages) == len(expected)
    for message, (number, words) in zip(messages, expected, strict=True):
        assert message.startswith(f"cell {number}")
        assert words in message
        assert "Fix: " in message


def test_a_file_that_is_no_notebook_is_named(tmp_path):
    (tmp_path / "sales.csv").write_text("a,b\n")
    [problem] = json.loads(refused(tmp_path, "export", "sales.csv", "--json").stdout)["problems"]
    assert problem["cause"] == "sales.csv is not a notebook."
