"""What `nbpipes run` shows while it works, and afterwards."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

from support.pipelines import as_tasks, write_cells


def command(folder, *options):
    path = write_cells(folder / "shown.ipynb", as_tasks(["for n in range(500): print('[b]', n)"]))
    return [sys.executable, "-m", "nbpipes", "run", path, *options]


def test_json_stands_alone_and_the_log_has_the_last_lines(tmp_path):
    done = subprocess.run(command(tmp_path, "--json"), capture_output=True, text=True, check=True)
    assert [task["state"] for task in json.loads(done.stdout)["tasks"]] == ["success"]
    assert done.stderr.removeprefix("running         t1\n").startswith("success         t1")
    assert done.stderr.endswith("    [b] 499\n")
    assert "[b] 400" not in done.stderr


def test_a_terminal_gets_a_status_line_and_what_tasks_print(tmp_path):
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(
        command(tmp_path), stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        with suppress(OSError):  # Linux says so when the other end has closed
            while data := os.read(ours, 4096):
                shown += data
        os.close(ours)
        summary = process.communicate()[0].decode()
    assert b"0/1" in shown and b"[b] 499" in shown
    assert b"running  " not in shown
    assert "t1  success" in summary and "Executed notebooks:" in summary
