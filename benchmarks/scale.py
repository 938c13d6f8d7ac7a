"""Large and odd inputs, which have no peer to compare with."""

import base64
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .kernel import open_kernel
from .measure import NBPIPES, Bench, as_time, expect
from .workloads import Workload, cells_of, counting, frames, printed, write_notebook

_PYTHON = """
import nbpipes, sys, time
start = time.perf_counter()
nbpipes.load(sys.argv[1]).export()
print(time.perf_counter() - start)
"""


class NotebookRow(NamedTuple):
    notebook: str
    check: str
    graph: str
    export: str
    export_from_a_magic: str
    export_from_python: str
    graph_widget: str


class RunRow(NamedTuple):
    pipeline: str
    run: str
    run_with_nothing_changed: str
    largest_process: str


def fan_out(width: int) -> Workload:
    """The last task prints the width."""
    branches = {f"t{n}": f"x{n} = one * 1" for n in range(width)}
    total = f"print(sum([{', '.join(f'x{n}' for n in range(width))}]))"
    return Workload("", {"first": "one = 1", **branches, "last": total})


def measure_notebooks(bench: Bench) -> Iterator[NotebookRow]:
    notebooks = {
        "10 tasks": frames(10).for_nbpipes(bench.folder / "small.ipynb"),
        "10 tasks, 50 MB of saved outputs": _with_pictures(bench.folder / "heavy.ipynb"),
        "A chain of 500 tasks": frames(500).for_nbpipes(bench.folder / "long.ipynb"),
        "500 tasks side by side": fan_out(500).for_nbpipes(bench.folder / "wide.ipynb"),
    }
    for name, path in notebooks.items():
        times = [bench.run(NBPIPES, verb, path).seconds for verb in ("check", "graph", "export")]
        # From another notebook, as no browser is there to save the open one.
        with open_kernel(bench, path.with_stem("other")) as kernel:
            kernel.run("%load_ext nbpipes")
            times.append(kernel.run(f"%export_dag {path.name}"))
            times.append(float(bench.run(Path(sys.executable), "-c", _PYTHON, path).output))
            times.append(kernel.run(f"%pipeline_graph {path.name}"))
        exported = list(bench.folder.glob(f"dags/{path.stem}/tasks/*"))
        expect(len(exported), len(cells_of(path)) - 2, "The number of exported tasks")
        yield NotebookRow(name, *map(as_time, times))


def _with_pictures(path: Path) -> Path:
    cells = cells_of(frames(10).for_nbpipes(path))
    picture = {"image/png": base64.b64encode(os.urandom(375_000)).decode()}
    for cell in cells[2:]:
        cell["outputs"] = [{"output_type": "display_data", "data": picture, "metadata": {}}] * 10
    return write_notebook(path, cells)


def _runs() -> Iterator[tuple[str, Workload, object]]:
    """Each with the last line that it prints."""
    yield "A chain of 500 tasks", counting(500), 500
    yield "200 tasks side by side", fan_out(200), 200
    mapped = {"each --map n=range(1000)": "square = n * n", "last": "print(len(square))"}
    yield "1,000 mapped items", Workload("", mapped), 1000
    names = [f"v{n}" for n in range(2000)]
    variables = "\n".join(f"{name} = [1]" for name in names)
    yield "2,000 small variables", _handed_on(variables, f"len([{', '.join(names)}])"), 2000
    rows = "rows = [{'id': n, 'tags': [str(n)]} for n in range(200_000)]"
    yield "A list of 200,000 dicts", _handed_on(rows, "len(rows)"), 200_000
    for dtype in ("str", "object"):
        words = f"pd.Series([f'customer {{n}}' for n in range(2_000_000)], dtype={dtype!r})"
        frame = f"import pandas as pd\ndf = {words}.to_frame('name')"
        yield (
            f"A frame of 2 million strings, dtype `{dtype}`",
            _handed_on(frame, "len(df)"),
            2 * 10**6,
        )
    loud = Workload("", {"loud": "for n in range(100_000):\n    print(n + 1)"})
    yield "A cell that prints 100,000 lines", loud, 100_000


def _handed_on(make: str, size: str) -> Workload:
    """One task makes it, and two in a row read it."""
    return Workload(
        "", {"make": make, "read": f"size = {size}", "last": f"print(min(size, {size}))"}
    )


def measure_runs(bench: Bench) -> Iterator[RunRow]:
    for number, (name, workload, answer) in enumerate(_runs()):
        notebook = workload.for_nbpipes(bench.folder / f"run{number}.ipynb")
        ran, _ = bench.run_pipeline(notebook)
        again, tasks = bench.run_pipeline(notebook, "--changed")
        expect(printed(tasks[-1]["notebook"]).split()[-1], str(answer), f"The output of {name}")
        expect({task["message"].split()[0] for task in tasks}, {"Reused"}, "The second run")
        peak = f"{ran.peak_bytes / 1e6:.0f} MB"
        yield RunRow(name, as_time(ran.seconds), as_time(again.seconds), peak)
