"""A 500 MB frame from one process to the next."""

import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nbpipes.runtime.record import digest_of

from .measure import Bench, Row, as_time, expect, verdict, versus
from .workloads import Workload, cells_of, printed

SIZE = 500_000_000
ROWS = SIZE // 80
ROUNDS = 5
_IMPORTS = "import numpy as np\nimport pandas as pd"
_MAKE = "df = pd.DataFrame(np.arange({rows} * 10.0).reshape(10, -1).T, copy=False)"
_SUM = "print(int(df[0].sum()))"
_TIMED = "import time\nstart = time.perf_counter()\n{}\nprint(time.perf_counter() - start)"


class _HandOver(NamedTuple):
    seconds: float
    check_seconds: float
    peak_bytes: float


def measure(bench: Bench) -> Iterator[Row]:
    idle = _nbpipes(bench, rows=1).peak_bytes
    rounds = [(*_nbpipes(bench, ROWS), _pickle(bench)) for _ in range(ROUNDS)]
    ours, check, peak, theirs = map(statistics.median, zip(*rounds, strict=True))
    yield versus("A 500 MB frame: write, load, sum a column", ours, "`to_pickle`", theirs, 2)
    share = (peak - idle) / SIZE
    yield Row(
        "Its peak memory, above an idle task's",
        f"{(peak - idle) / 1e6:.0f} MB",
        result=f"{share:.2f}× the frame",
        target="at most 1.2×",
        met=verdict(share <= 1.2),
    )
    yield Row("Checking that the reader did not change it", as_time(check))
    yield Row("Its digest, for a remote store", as_time(_digest_seconds()))


def _nbpipes(bench: Bench, rows: int) -> _HandOver:
    # The third task makes the second check what it read.
    tasks = {"make": _MAKE.format(rows=rows), "total": _SUM, "last --after total": "df.shape"}
    notebook = Workload(_IMPORTS, tasks).for_nbpipes(bench.folder / "frame.ipynb")
    ran, (make, total, _) = bench.run_pipeline(notebook)
    expect(printed(total["notebook"]), f"{sum(range(rows))}\n", "nbpipes' sum")
    writer, reader = (
        {
            cell["id"]: cell["metadata"]["papermill"]["duration"]
            for cell in cells_of(task["notebook"])
        }
        for task in (make, total)
    )
    bench.empty_store()
    seconds = writer["nbpipes-publish"] + reader["nbpipes-inputs"] + reader["c3"]
    return _HandOver(seconds, reader["nbpipes-publish"], ran.peak_bytes)


def _pickle(bench: Bench) -> float:
    python, make = Path(sys.executable), _MAKE.format(rows=ROWS)
    write = _TIMED.format("df.to_pickle('frame.pickle')")
    read = _TIMED.format(f"df = pd.read_pickle('frame.pickle')\n{_SUM}")
    written = bench.run(python, "-c", f"{_IMPORTS}\n{make}\n{write}").output
    total, loaded = bench.run(python, "-c", f"{_IMPORTS}\n{read}").output.split()
    expect(int(total), sum(range(ROWS)), "to_pickle's sum")
    (bench.folder / "frame.pickle").unlink()
    return float(written) + float(loaded)


def _digest_seconds() -> float:
    data = b"x" * SIZE
    start = time.perf_counter()
    digest_of(data)
    return time.perf_counter() - start
